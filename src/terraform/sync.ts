import { isUnfinished, millisecondsOf } from "../provision/attempt.ts";
import { contentsOf } from "../provision/ledger.ts";
import { previewChart } from "../provision/preview.ts";
import { checkSource, type Rendering, renderingOf } from "../provision/rendering.ts";
import {
  createSync,
  deleteSync,
  readSync,
  type SyncFacts,
  type SyncWish,
  settingFor,
  updateSync,
} from "../provision/sync.ts";
import { type Fields, textAt } from "../resource/json.ts";
import { IGNORE_RULE } from "./application-schema.ts";
import { snakeCase, toFields } from "./fields.ts";
import { type Attribute, type Block, mapMembers } from "./plugin/schema.ts";
import { filled, isSame, isUnknown, isWhollyKnown, UNKNOWN } from "./plugin/value.ts";
import type { Applied, Context, Planned, Resource } from "./resource.ts";
import { checkTimeouts, parseId, TIMEOUTS, timeoutIn } from "./resource.ts";

const text: Attribute = { type: "string" };
const flag: Attribute = { type: "bool" };
const texts: Attribute = { type: ["list", "string"] };

/** A change to one of these is synced. */
const INPUTS: Block = {
  name: { type: "string", required: true },
  namespace: { type: "string", fallback: null },
  ...{ path: text, repo_url: text, target_revision: text, chart: text, recursive: flag, value_files: texts },
  values: { ...text, sensitive: true },
  set: { type: ["map", "string"], sensitive: true },
  patches: { ...text, sensitive: true },
  manifests: { ...texts, sensitive: true },
  ...{ reuse_values: flag, reset_values: flag, config: text, prune: flag, sync_options: texts },
  ignore_difference: { nesting: "list", field: "ignoreDifferences", block: IGNORE_RULE },
};

/** These only say how the next sync or deletion may go. */
const SETTINGS: Block = {
  ...{ create_namespace: flag, adopt: flag, recreate: flag, rollback_on_failure: flag, grace: text },
  ...{ prune_protected: flag, allow_empty: flag, confirm_deletion: flag },
};

const SYNC: Block = {
  ...INPUTS,
  ...SETTINGS,
  timeouts: TIMEOUTS,
  id: { type: "string", computed: true },
  instance: { type: "string", computed: true },
  revision: { type: "number", computed: true },
  outcome: { type: "string", computed: true },
  objects: { type: ["map", "string"], computed: true },
  digest: { type: "string", computed: true, sensitive: true },
};

const UNKNOWN_FACTS = { objects: UNKNOWN, digest: UNKNOWN, revision: UNKNOWN, outcome: UNKNOWN };

const inputsOf = (state: Fields): Fields => mapMembers(INPUTS, (_, name) => state[name]);
const settingsOf = (state: Fields): Fields => mapMembers({ ...SETTINGS, timeouts: TIMEOUTS }, (_, name) => state[name]);

function wishOf(state: Fields, timeout?: number): SyncWish {
  const grace = millisecondsOf("grace", textAt(state, "grace"));
  return {
    ...(toFields({ ...INPUTS, ...SETTINGS }, state) as unknown as SyncWish),
    grace,
    timeout,
    instance: textAt(state, "instance"),
  };
}

function factsOf({ objects, digest, revision, outcome, instance }: Fields): SyncFacts {
  return { objects, digest, revision, outcome, instance } as SyncFacts;
}

/** Whether only a change of its contents would call for a sync. */
function isSettled(prior: Fields, next: Fields): boolean {
  return !isUnfinished(prior.outcome) && isSame(inputsOf(prior), inputsOf(next));
}

/** A chart that is new may need APIs that this same apply installs, so a plan does not depend on its render. */
async function foresee(wish: SyncWish, isNew: boolean, context: Context) {
  checkSource(wish, snakeCase);
  let isChart = false;
  const onDetect = (type: string): void => {
    isChart = type === "Helm";
    if (isChart && isNew) throw new Error("It is not rendered yet.");
  };
  const setting = { ...settingFor(context.connection.client, wish, context), onDetect };
  const rendering: Rendering | undefined = await renderingOf(wish, setting).catch((error) => {
    if (isChart && isNew) return undefined;
    throw error;
  });
  return { rendering, isChart };
}

/** While some inputs are unknown, the state's stand in for them. */
async function previewUnknown(given: Fields, kept: Fields, context: Context): Promise<void> {
  const unknown = Object.keys(INPUTS).filter((name) => !isWhollyKnown(given[name]));
  const assumed = mapMembers(SYNC, (_, name) => (isWhollyKnown(given[name]) ? given : kept)[name]);
  await previewChart(context.connection.client, wishOf(assumed), { ...context, unknown });
}

/**
 * Terraform plans again as it applies, and refuses a known value that has changed. By then the same apply may have
 * changed what a chart looks up, or the APIs that it asks about. So nothing of a chart's update is planned as known.
 */
async function planFacts(given: Fields, kept: Fields | undefined, context: Context): Promise<Fields> {
  if (!context.connection.isKnown) return UNKNOWN_FACTS;
  if (!isWhollyKnown(inputsOf(given))) {
    if (kept) await previewUnknown(given, kept, context);
    return UNKNOWN_FACTS;
  }
  const wish = wishOf(given);
  const { rendering, isChart } = await foresee(wish, !kept, context);
  const contents = rendering && contentsOf(rendering, wish.namespace);
  const isIdle = kept && isSettled(kept, given) && isSame(contents, { objects: kept.objects, digest: kept.digest });
  if (isIdle && (!isChart || isSame(settingsOf(given), settingsOf(kept)))) return { ...factsOf(kept) };
  if (!isChart) return { ...UNKNOWN_FACTS, ...contents };
  await previewChart(context.connection.client, wish, { ...context, rendering, listsChanges: Boolean(kept) });
  return UNKNOWN_FACTS;
}

async function plan(prior: Fields | undefined, config: Fields, context: Context): Promise<Planned> {
  const { connection } = context;
  const namespace =
    config.namespace ?? prior?.namespace ?? (connection.isKnown ? (await connection.client()).namespace : UNKNOWN);
  const given: Fields = { ...config, namespace };
  const moved = ["name", "namespace"].filter((key) => prior && !isSame(given[key], prior[key]));
  const kept = moved.length === 0 ? prior : undefined;
  const { id = UNKNOWN, instance = UNKNOWN } = kept ?? {};
  const state = { ...given, ...(await planFacts(given, kept, context)), id, instance };
  return { state, replacing: moved.map((key) => [key]) };
}

async function apply(prior: Fields | undefined, planned: Fields, context: Context): Promise<Applied> {
  if (!isUnknown(planned.outcome)) return { state: planned };
  const wish = wishOf(planned, timeoutIn(planned, prior ? "update" : "create"));
  const client = await context.connection.client();
  const { facts, problem } = await (prior
    ? updateSync(client, wish, context, isSettled(prior, planned) ? factsOf(prior) : undefined)
    : createSync(client, wish, { ...context, taints: true }));
  const state = facts && filled(planned, { ...facts, id: `${wish.name}:${wish.namespace}` });
  return { state: (state as Fields | undefined) ?? prior, problem };
}

async function read(stored: Fields, context: Context): Promise<Fields | undefined> {
  const client = await context.connection.client();
  const { name, namespace = client.namespace } = parseId(stored);
  const state = { ...stored, name, namespace };
  const facts = await readSync(client, wishOf(state), stored.digest ? factsOf(stored) : undefined, context);
  return facts && { ...state, ...facts };
}

export const syncResource: Resource = {
  version: 0,
  block: SYNC,
  validate(config) {
    checkTimeouts(config);
    millisecondsOf("grace", textAt(config, "grace"));
    if (isWhollyKnown(inputsOf(config))) checkSource(wishOf(config), snakeCase);
  },
  plan,
  apply,
  read,
  delete: async (state, context) =>
    deleteSync(await context.connection.client(), wishOf(state, timeoutIn(state, "delete")), context),
};
