/** Plays one history in a namespace of its own, and checks each step. */
import { inspect } from "node:util";
import { inject } from "vitest";
import { type Client, manifestsOf } from "../../src/index.ts";
import { TestApp } from "../support/app.ts";
import { type FaultProxy, startProxy } from "../support/proxy.ts";
import { LOCK } from "../support/record.ts";
import { actByHand } from "./by-hand.ts";
import { callDisturbed, type Ending } from "./faults.ts";
import { checkObjects } from "./fresh-install.ts";
import { buildManifests, FAILING, INVALID, PASSWORD } from "./manifests.ts";
import { Model, type Run } from "./model.ts";
import { isHandStep, type RunStep, type Step } from "./steps.ts";
import { ensure, Violation } from "./violation.ts";
import { readWrite } from "./writes.ts";

export interface Failure {
  readonly rule: string;
  readonly message: string;
  /** The index of the step. */
  readonly step: number;
}

/** Counts what histories have done, such as `sync succeeded` or `kill-after`. */
export type Tally = Record<string, number>;

class Player {
  readonly #app: TestApp;
  readonly #tally: Tally;
  readonly #model = new Model();
  /** All that the engine has said during this step. */
  readonly #output: unknown[] = [];
  #last: Run | undefined;
  #proxy: FaultProxy | undefined;

  constructor(app: TestApp, tally: Tally) {
    this.#app = app;
    this.#tally = tally;
  }

  get #home() {
    return { name: this.#app.name, namespace: this.#app.namespace };
  }

  async play(step: Step) {
    if (isHandStep(step)) {
      await actByHand(this.#app, this.#model, step);
      this.#count(`${step.type} by hand`);
    } else await this.#run(step);
    this.#output.push(await this.#app.status());
    this.#checkOutput();
  }

  async #run(step: RunStep) {
    const run = this.#resolve(step);
    if (!run) return;
    this.#last = run;
    if (run.step.type === "sync") await this.#diff(run.step);
    this.#proxy ??= await this.#startProxy();
    const ending = await callDisturbed({
      // What a disturbed run sends late must not pass for another run's.
      proxy: step.fault ? await this.#startProxy() : this.#proxy,
      fault: step.fault,
      start: (client) => this.#start(client, run),
      onWarning: (message) => this.#output.push(message),
      onWrites: (requests) => {
        for (const write of requests.map(readWrite).filter(Boolean)) this.#model.observe(run, write);
      },
      onPause: async () => {
        if (step.fault.meanwhile) await this.#expireLock().then(() => this.#run(step.fault.meanwhile));
        return run.hasHeldLock;
      },
    });
    this.#output.push(ending);
    if (ending.met) this.#count(run.hasLostLock ? "lost lock" : ending.met);
    if (ending.met?.startsWith("kill")) await this.#expireLock();
    else if (!run.hasLostLock) await this.#checkEnding(run, ending, this.#last !== run);
  }

  async #startProxy() {
    const proxy = await startProxy(inject("kubeconfig"));
    this.#app.afterwards(() => proxy.close());
    return proxy;
  }

  /** Undefined for a `repeat` of nothing. */
  #resolve(step: RunStep): Run | undefined {
    if (step.type === "repeat") return this.#last && { step: this.#last.step, revision: this.#last.revision };
    const { revisions } = this.#model;
    return { step, revision: step.back && revisions[Math.max(revisions.length - 1 - step.back, 0)]?.number };
  }

  #start(client: Client, { step, revision }: Run) {
    const { type, objects = {}, prune, rollbackOnFailure, keepAdopted } = step;
    const options = { ...this.#home, settle: 0, timeout: 120_000, onEvent: (event) => this.#output.push(event) };
    if (type === "delete") return client.delete({ ...options, keepAdopted });
    if (type === "rollback") return client.rollback({ ...options, prune, revision });
    const manifests = manifestsOf(buildManifests(objects));
    return client.sync({ ...options, manifests, prune, rollbackOnFailure, allowEmpty: true });
  }

  async #diff({ objects = {}, prune }: RunStep) {
    const diff = async () =>
      this.#app.client.diff({
        ...this.#home,
        manifests: manifestsOf(buildManifests(objects)),
        prune,
        allowEmpty: true,
      });
    this.#output.push(await diff().catch((error) => error));
  }

  /** It stands for the 15 s in which the lock would expire. */
  async #expireLock() {
    if (await this.#app.get(LOCK)) await this.#app.patch(LOCK, { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });
  }

  async #checkEnding(run: Run, { result, error, met }: Ending, isOvertaken: boolean) {
    const { type, objects = {} } = run.step;
    const outcome = result?.outcome ?? (error ? "refused" : "found no app");
    const said = `${type} ${outcome}: ${result?.message ?? error?.stack ?? ""}`;
    this.#count(`${type} ${outcome}`);
    // A rollback chooses its target before it has the lock, and must give way to a run that came between.
    if (type === "rollback" && isOvertaken && error?.code === "locked" && !run.operation) return;
    const target = run.hasHeldLock ? run.target : this.#model.findTarget(run);
    const declared = { sync: objects, rollback: target?.objects, delete: {} }[type];
    let expected = "succeeded";
    // An app with no live object has no dry run, so it learns of an invalid one only by applying it.
    if (!declared || (INVALID in declared && !run.operation)) expected = "refused";
    else if (FAILING in declared || INVALID in declared || met === "reject") expected = "failed";
    if (type !== "sync" && !this.#model.hasRecord && !run.operation) expected = "found no app";
    ensure(outcome === expected, `should have ended as "${expected}"`, said);

    if (result?.rollback) this.#count(`rollback on failure ${result.rollback.outcome}`);
    if ((result?.rollback ?? result)?.outcome !== "succeeded") return;
    this.#model.checkSuccess(run);
    if (type !== "delete") await checkObjects(this.#app, this.#model, run.objects);
  }

  #checkOutput() {
    const describe = (_key: string, value: unknown) =>
      value instanceof Error ? inspect(value, { depth: null }) : value;
    const text = JSON.stringify(this.#output.splice(0), describe);
    for (const form of [PASSWORD, btoa(PASSWORD)]) {
      const index = text.indexOf(form);
      ensure(index < 0, "showed a password", text.slice(Math.max(index - 300, 0), index + 100));
    }
  }

  #count(what: string) {
    this.#tally[what] = (this.#tally[what] ?? 0) + 1;
  }
}

/** Services use up addresses, and pods keep the node busy. The rest costs less to leave than to delete. */
async function tidy(app: TestApp, history: Step[]) {
  const text = JSON.stringify(history);
  for (const id of ["Service/web", "Deployment/web"]) if (text.includes(id)) await app.remove(id);
  await app.close();
}

/** Undefined if the history broke no rule. */
export async function playHistory(admin: TestApp["admin"], history: Step[], tally: Tally = {}) {
  const app = new TestApp(admin);
  await app.open();
  const player = new Player(app, tally);
  try {
    for (const [index, step] of history.entries()) {
      try {
        await player.play(step);
      } catch (error) {
        const known = error instanceof Violation ? error : { rule: "threw", message: inspect(error) };
        return { rule: known.rule, message: known.message, step: index } satisfies Failure;
      }
    }
    return undefined;
  } finally {
    await tidy(app, history);
  }
}
