/** Carries out the plan of a move. Each write is conditional, and one that meets another's leads to a new plan. */
import type { Adoption, AdoptionStep } from "../../argo/adoption/adoption.ts";
import { buildCopy, holdOriginal, pickDeclared, releaseCopy } from "../../argo/adoption/copies.ts";
import { hasSeenHold } from "../../argo/adoption/holds.ts";
import { type AdoptionState, findMoves, formatSubject, type Move } from "../../argo/adoption/moves.ts";
import { planAdoption } from "../../argo/adoption/plan.ts";
import type { FleetObject } from "../../argo/handover/member.ts";
import { sleep } from "../../core/abort.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatDuration, MINUTE } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { POLL_INTERVAL, toApplicationAddress } from "../../query/applications.ts";
import { getEndpoint, readObjects, surveyAdoption } from "../../query/inspect/adoption/survey.ts";
import type { UserConnection } from "../../query/inspect/destinations.ts";
import type { AdoptApplicationOptions } from "./options.ts";
import { REQUEST_MANAGER } from "./writes.ts";

/** How many plans in a row may come no nearer to the end. */
const MAX_REPLANS = 30;

type Options = AdoptApplicationOptions & { readonly signal: AbortSignal };

function toAddress(move: Move, namespace: string) {
  return { api: getEndpoint(move), namespace, name: move.name };
}

/** Takes the steps of one plan, and keeps each move's two objects as the server last gave them. */
class StepRunner {
  readonly #cluster: Cluster;
  readonly #state: AdoptionState;
  readonly #options: Options;
  readonly #moves: Map<string, Move>;

  constructor(cluster: Cluster, state: AdoptionState, options: Options) {
    this.#cluster = cluster;
    this.#state = state;
    this.#options = options;
    this.#moves = new Map(findMoves(state).map((each) => [formatSubject(each), each]));
  }

  /** False if someone else has written first. */
  async run(step: AdoptionStep): Promise<boolean> {
    const move = this.#moves.get(formatSubject(step));
    try {
      const written = move && (await this.#take(step.action, move));
      if (written) this.#moves.set(formatSubject(step), { ...move, ...written });
      return written !== undefined;
    } catch (error) {
      if (hasStatus(error, 404, 409)) return false;
      throw error;
    }
  }

  async #take(action: AdoptionStep["action"], move: Move): Promise<Pick<Move, "original" | "copy"> | undefined> {
    const { original, copy } = move;
    const [state, { signal }] = [this.#state, this.#options];
    if (action === "release") return copy && { copy: await this.#replace(move, copy, releaseCopy(copy)) };
    if (!original) return undefined;
    switch (action) {
      case "create": {
        const declared = pickDeclared(buildCopy(move, original, state), original);
        return { copy: (await this.#cluster.create(getEndpoint(move), declared, { signal })) as FleetObject };
      }
      case "hold":
        return { original: await this.#replace(move, original, holdOriginal(original, state), REQUEST_MANAGER) };
      case "await":
        return { original: await this.#awaitHold(move, original) };
      case "update":
        return copy && { copy: await this.#replace(move, copy, buildCopy(move, original, state), REQUEST_MANAGER) };
      case "delete": {
        const { uid, resourceVersion } = original.metadata;
        await this.#cluster.delete(toAddress(move, state.from), {
          uid,
          resourceVersion,
          propagation: "Background",
          signal,
        });
        return { original: undefined };
      }
    }
  }

  /** Writes `wanted` over this very version of an object. */
  async #replace(move: Move, live: FleetObject, wanted: FleetObject, fieldManager?: string): Promise<FleetObject> {
    const { labels, annotations, finalizers, ownerReferences } = wanted.metadata;
    const metadata = { ...live.metadata, labels, annotations, finalizers, ownerReferences };
    // The server warns of the names of Argo CD's finalizers, which nobody can change.
    const options = { fieldManager, onWarning: () => {}, signal: this.#options.signal };
    return (await this.#cluster.update(getEndpoint(move), { ...wanted, metadata }, options)) as FleetObject;
  }

  async #awaitHold(move: Move, held: FleetObject): Promise<FleetObject> {
    const { signal, force, timeout = MINUTE } = this.#options;
    const start = performance.now();
    for (;;) {
      const set = (await this.#cluster.get(toAddress(move, this.#state.from), { signal })) as FleetObject | undefined;
      const isLate = timeout > 0 && performance.now() - start >= timeout;
      if (!set || hasSeenHold(set) || (isLate && force)) return set ?? held;
      if (isLate) {
        const sentence = `No controller has seen the hold on ApplicationSet ${this.#state.from}/${move.name} in ${formatDuration(timeout)}.`;
        const advice = "Run this again once it does. If its controller has been stopped for good, pass --force.";
        throw new FairleadError("timed-out", `${sentence} ${advice}`);
      }
      await sleep(POLL_INTERVAL, signal);
    }
  }
}

export async function adoptApplication(user: UserConnection, options: Options): Promise<Adoption> {
  const { kind = "Application", from, dryRun, force, signal } = options;
  const { name, namespace = "" } = toApplicationAddress(options);
  validateApp({ name: "any", namespace: from });
  if (kind !== "Application" && kind !== "ApplicationSet")
    throw new FairleadError("input", "kind must be Application or ApplicationSet.");
  if (from === namespace)
    throw new FairleadError("input", `It cannot move from ${from} to ${namespace}. Name two namespaces.`);

  const request = { root: { kind, name }, from, namespace, signal };
  const { state: first, survey } = await surveyAdoption(user, request);
  const checked = planAdoption(first, survey, force);
  const result = { kind, name, from, namespace, controller: first.controller, ...checked };
  if (checked.problems.length > 0) return { outcome: "refused", ...result };
  if (dryRun) return { outcome: "planned", ...result };

  const taken = new Map<string, AdoptionStep>();
  const toId = (step: AdoptionStep): string => `${step.action} ${formatSubject(step)}`;
  /** False if the objects must be read again. A set may have written its Applications until it saw its hold. */
  const runSteps = async (state: AdoptionState, steps: readonly AdoptionStep[]): Promise<boolean> => {
    const runner = new StepRunner(user.cluster, state, options);
    for (const step of steps) {
      if (step.action === "await" && taken.has(toId(step))) continue;
      if (!(await runner.run(step))) return false;
      if (!taken.has(toId(step))) options.onStep?.(step);
      taken.set(toId(step), step);
      if (step.action === "await") return false;
    }
    return true;
  };
  for (let replans = 0; replans < MAX_REPLANS; replans++) {
    const state = { ...first, ...(await readObjects(user.cluster, request)) };
    const { steps, problems, edits } = planAdoption(state, survey, force);
    if (problems.length > 0) return { outcome: "refused", ...result, problems, edits, steps: [...taken.values()] };
    const before = taken.size;
    if (await runSteps(state, steps)) {
      return { outcome: edits.length > 0 ? "suspended" : "succeeded", ...result, edits, steps: [...taken.values()] };
    }
    if (taken.size > before) replans = 0;
  }
  throw new FairleadError(
    "failed",
    `Something keeps changing ${kind} ${name} or those below it. Run this again to finish the move.`,
  );
}
