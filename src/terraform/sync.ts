import { isUnfinished, millisecondsOf } from "../provision/attempt.ts";
import { type Contents, contentsOf, withoutRemarks } from "../provision/ledger.ts";
import { checkSource, renderingOf } from "../provision/rendering.ts";
import {
  createSync,
  deleteSync,
  previewSecrets,
  readSync,
  type SyncFacts,
  type SyncWish,
  settingFor,
  updateSync,
} from "../provision/sync.ts";
import { type Fields, fieldsAt, textAt } from "../resource/json.ts";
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

const UNKNOWN_CONTENTS = { objects: UNKNOWN, digest: UNKNOWN };

const inputsOf = (state: Fields): Fields => mapMembers(INPUTS, (_, name) => state[name]);

function wishOf(state: Fields, timeout?: number): SyncWish {
  const grace = millisecondsOf("grace", textAt(state, "grace"));
  return {
    ...(toFields({ ...INPUTS, ...SETTINGS }, state) as unknown as SyncWish),
    grace,
    timeout,
    instance: textAt(state, "instance"),
  };
}

/** Terraform plans again as it applies, and refuses a known value that has changed, as one in a chart may. */
function loosened({ objects, digest }: Contents, kept: Fields): Fields {
  if (digest === kept.digest) return { objects, digest };
  const before = withoutRemarks(fieldsAt(kept, "objects") as Contents["objects"]);
  const lines = Object.entries(objects).map(([name, line]) => [name, line === before[name] ? line : UNKNOWN]);
  return { objects: Object.fromEntries(lines), digest: UNKNOWN };
}

/** A chart that is new may need APIs that this same apply installs, so it is first rendered then. */
async function foresee(state: Fields, kept: Fields | undefined, context: Context): Promise<Fields> {
  if (!isWhollyKnown(inputsOf(state)) || !context.connection.isKnown) return UNKNOWN_CONTENTS;
  const wish = wishOf(state);
  checkSource(wish, snakeCase);
  let isChart = false;
  const onDetect = (type: string): void => {
    isChart = type === "Helm";
    if (isChart && !kept) throw new Error("It is not rendered yet.");
  };
  try {
    const rendering = await renderingOf(wish, { ...settingFor(context.connection.client, wish, context), onDetect });
    const contents = contentsOf(rendering, wish.namespace);
    if (contents.digest !== kept?.digest) await previewSecrets(context.connection.client, wish, rendering, context);
    return isChart && kept ? loosened(contents, kept) : { ...contents };
  } catch (error) {
    if (!isChart || kept) throw error;
    await previewSecrets(context.connection.client, wish, undefined, context);
    return UNKNOWN_CONTENTS;
  }
}

async function plan(prior: Fields | undefined, config: Fields, context: Context): Promise<Planned> {
  const { connection } = context;
  const namespace =
    config.namespace ?? prior?.namespace ?? (connection.isKnown ? (await connection.client()).namespace : UNKNOWN);
  const given: Fields = { ...config, namespace };
  const moved = ["name", "namespace"].filter((key) => prior && !isSame(given[key], prior[key]));
  const kept = moved.length === 0 ? prior : undefined;
  const { id = UNKNOWN, instance = UNKNOWN } = kept ?? {};
  const state = {
    ...given,
    ...(await foresee(given, kept, context)),
    id,
    instance,
    revision: UNKNOWN,
    outcome: UNKNOWN,
  };
  const essenceOf = (each: Fields): unknown => [inputsOf(each), each.objects, each.digest];
  if (!kept || isUnfinished(kept.outcome) || !isSame(essenceOf(state), essenceOf(kept))) {
    return { state, replacing: moved.map((key) => [key]) };
  }
  return { state: { ...state, revision: kept.revision, outcome: kept.outcome } };
}

async function apply(prior: Fields | undefined, planned: Fields, context: Context): Promise<Applied> {
  if (!isUnknown(planned.outcome)) return { state: planned };
  const wish = wishOf(planned, timeoutIn(planned, prior ? "update" : "create"));
  const client = await context.connection.client();
  const { facts, problem } = await (prior
    ? updateSync(client, wish, context)
    : createSync(client, wish, { ...context, taints: true }));
  const state = facts && filled(planned, { ...facts, id: `${wish.name}:${wish.namespace}` });
  return { state: (state as Fields | undefined) ?? prior, problem };
}

async function read(stored: Fields, context: Context): Promise<Fields | undefined> {
  const client = await context.connection.client();
  const { name, namespace = client.namespace } = parseId(stored);
  const state = { ...stored, name, namespace };
  const facts = await readSync(
    client,
    wishOf(state),
    stored.digest ? (stored as unknown as SyncFacts) : undefined,
    context,
  );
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
