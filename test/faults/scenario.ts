import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type Client, formatRef } from "../../src/index.ts";
import { TestApp } from "../support/app.ts";
import { account, configMap, deployment, hook, inWave, job, secret, task, withMetadata } from "../support/objects.ts";
import type { FaultProxy, ProxiedRequest } from "../support/proxy.ts";
import { RECORD, recordOf } from "../support/record.ts";

export interface Scenario {
  /** What is synced before the run under test. */
  readonly before: object[];
  run(app: TestApp, client: Client): Promise<{ outcome: string; message?: string } | undefined>;
  /** The start of each hook's name. */
  readonly hooks: string[];
}

const generated = (target) => withMetadata({ name: undefined, generateName: `${target.metadata.name}-` }, target);

export const UPGRADE: Scenario = {
  before: [configMap("settings", { version: "1" }), configMap("old")],
  hooks: ["backup", "migrate", "smoke"],
  run: (app, client) =>
    app.trySync(
      [
        hook("PreSync", task("backup"), "HookSucceeded"),
        hook("PreSync", job("migrate", {}, { ttlSecondsAfterFinished: 0 })),
        configMap("settings", { version: "2" }),
        inWave(1, deployment("web")),
        hook("PostSync", generated(task("smoke"))),
      ],
      { client, prune: true },
    ),
};

export const DELETION: Scenario = {
  before: [
    hook("PreDelete", task("drain")),
    inWave(1, configMap("settings")),
    secret("token"),
    account("tidier"),
    hook("PostDelete", generated(task("tidy", { serviceAccountName: "tidier" }))),
  ],
  hooks: ["drain", "tidy"],
  // A run that was killed as it released its lock leaves no app for the next to delete.
  run: async (app, client) => (await app.delete({ client })) ?? { outcome: "succeeded" },
};

/** A lock's renewals are left out: they come by the clock, so they would shift the count. */
export function isWrite({ method, path, query, body }: ProxiedRequest) {
  const isRenewal = method === "PUT" && path.includes("/leases/");
  return method !== "GET" && !isRenewal && !query.has("dryRun") && !body.includes('"dryRun"');
}

/** Without what differs between two runs: the namespace, and generated suffixes. */
function general(app: TestApp, value: unknown) {
  return JSON.parse(
    JSON.stringify(value)
      .replaceAll(app.namespace, "NAMESPACE")
      .replace(/-[0-9a-f]{7}-([a-z]+)-\d{10}/g, "-$1"),
  );
}

/** The app's objects and record, and how often each hook was created. */
async function stateOf(app: TestApp, { hooks }: Scenario, proxy: FaultProxy) {
  const kinds = ["ConfigMap", "Secret", "ServiceAccount", "Deployment", "Pod", "Lease"];
  const live = (await Promise.all(kinds.map((kind) => app.list(kind)))).flat();
  // The Job and the pods of others come and go by Kubernetes' own pace.
  const objects = live.filter(({ metadata }) => !metadata.ownerReferences && metadata.name !== "kube-root-ca.crt");
  const record = (await app.get(RECORD)) && (await recordOf(app));
  const uids = new Map(objects.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, metadata.uid]));
  const created = proxy.requests.filter((request) => isWrite(request) && request.answer?.status === 201);
  return general(app, {
    objects: objects.map(({ kind, metadata: { name, labels, generation, deletionTimestamp }, data }) => ({
      ...{ kind, name, labels, generation, deletionTimestamp },
      data: kind === "ConfigMap" ? data : undefined,
    })),
    record: record && {
      revision: record.revision,
      outcome: record.operation.outcome,
      history: record.history.map(({ revision, outcome }) => [revision, outcome]),
      // A hook that removes itself may or may not be listed still.
      inventory: record.inventory
        .filter(({ ref }) => ref.kind !== "Job")
        .map(({ ref, uid, wave, left }) => ({
          id: formatRef(ref),
          wave,
          left,
          hasLiveUid: uid === uids.get(formatRef(ref)),
        }))
        .sort((a, b) => a.id.localeCompare(b.id)),
    },
    starts: hooks.map((name) => [name, created.filter(({ path }) => path.split("/").at(-1).startsWith(name)).length]),
  });
}

export interface Stage {
  readonly app: TestApp;
  readonly proxy: FaultProxy;
  readonly client: Client;
}

/** Plays a scenario in a namespace of its own. `disturb` must leave it finished. */
export async function play(app: TestApp, scenario: Scenario, disturb: (stage: Stage) => Promise<unknown>) {
  await app.open();
  try {
    await app.sync(scenario.before);
    // Events are dated to the second, so they cannot tell two operations of one second apart.
    const [{ proxy, client }] = await Promise.all([app.proxied(), scenario === UPGRADE && sleep(1000)]);
    await disturb({ app, proxy, client });
    return { state: await stateOf(app, scenario, proxy), writes: proxy.requests.filter(isWrite).length };
  } finally {
    await app.close();
  }
}

export async function finish(scenario: Scenario, { app, client }: Omit<Stage, "proxy">) {
  const result = await scenario.run(app, client);
  expect(result?.outcome, result?.message).toBe("succeeded");
}

const undisturbedRuns = new Map<Scenario, ReturnType<typeof play>>();

export function undisturbed(admin: TestApp["admin"], scenario: Scenario) {
  const run = undisturbedRuns.get(scenario) ?? play(new TestApp(admin), scenario, (stage) => finish(scenario, stage));
  undisturbedRuns.set(scenario, run);
  return run;
}

/** A linear congruential generator, so that a seed always gives the same numbers in [0, 1). */
export function randomFrom(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}
