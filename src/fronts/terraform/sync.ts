import { type Fields, getText } from "../../core/json.ts";
import { checkSource, digestContents, renderSync } from "../iac/contents.ts";
import { isUnfinished, parseDurationOption } from "../iac/lifecycle.ts";
import { previewChart } from "../iac/preview.ts";
import { createSync, type DesiredSync, destroySync, type ObservedSync, refreshSync, updateSync } from "../iac/sync.ts";
import { IGNORE_RULE } from "./application-schema.ts";
import { toFields, toSnakeCase } from "./fields.ts";
import {
  type Attribute,
  fillUnknowns,
  isSame,
  isWhollyKnown,
  mapMembers,
  type SchemaBlock,
  UNKNOWN,
} from "./plugin/schema.ts";
import {
  checkTimeouts,
  type PlannedChange,
  parseId,
  parseTimeout,
  type ResourceContext,
  type TerraformResource,
  TIMEOUTS,
} from "./resource.ts";

const text: Attribute = { type: "string" };
const flag: Attribute = { type: "bool" };
const texts: Attribute = { type: ["list", "string"] };

/** The inputs whose change calls for a sync. */
const INPUTS: SchemaBlock = {
  name: { type: "string", required: true },
  namespace: { type: "string", fallback: null },
  path: text,
  repo_url: text,
  target_revision: text,
  chart: text,
  recursive: flag,
  value_files: texts,
  values: { ...text, sensitive: true },
  set: { type: ["map", "string"], sensitive: true },
  patches: { ...text, sensitive: true },
  manifests: { ...texts, sensitive: true },
  reuse_values: flag,
  reset_values: flag,
  config: text,
  prune: flag,
  sync_options: texts,
  ignore_difference: { nesting: "list", field: "ignoreDifferences", block: IGNORE_RULE },
};

/** The inputs that only say how the next sync or deletion may go. */
const SETTINGS: SchemaBlock = {
  create_namespace: flag,
  adopt: flag,
  recreate: flag,
  rollback_on_failure: flag,
  grace: text,
  prune_protected: flag,
  allow_empty: flag,
  confirm_deletion: flag,
};

const SYNC: SchemaBlock = {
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

const UNKNOWN_OUTPUTS = { objects: UNKNOWN, digest: UNKNOWN, revision: UNKNOWN, outcome: UNKNOWN };

const pickInputs = (state: Fields): Fields => mapMembers(INPUTS, (_, name) => state[name]);
const pickSettings = (state: Fields): Fields =>
  mapMembers({ ...SETTINGS, timeouts: TIMEOUTS }, (_, name) => state[name]);

function toDesired(state: Fields, timeout?: number): DesiredSync {
  const grace = parseDurationOption("grace", getText(state, "grace"));
  const fields = toFields({ ...INPUTS, ...SETTINGS }, state) as unknown as DesiredSync;
  return { ...fields, grace, timeout, instance: getText(state, "instance") };
}

function toObserved({ objects, digest, revision, outcome, instance }: Fields): ObservedSync {
  return { objects, digest, revision, outcome, instance } as ObservedSync;
}

/** Whether only a change of its contents would call for a sync. */
function isSettled(prior: Fields, next: Fields): boolean {
  return !isUnfinished(prior.outcome) && isSame(pickInputs(prior), pickInputs(next));
}

/** Renders for a plan, but not a new chart, which may need APIs that this same apply installs. */
async function renderForPlan(desired: DesiredSync, isNew: boolean, context: ResourceContext) {
  checkSource(desired, toSnakeCase);
  let isChart = false;
  const onDetect = (type: string): void => {
    isChart = type === "Helm";
    if (isChart && isNew) throw new Error("It is not rendered yet.");
  };
  const rendered = await renderSync(desired, context, { onDetect }).catch((error) => {
    if (isChart && isNew) return undefined;
    throw error;
  });
  return { rendered, isChart };
}

/** Previews a chart's update. While some inputs are unknown, the state's stand in for them. */
async function previewUnknown(given: Fields, kept: Fields, context: ResourceContext): Promise<void> {
  const unknown = Object.keys(INPUTS).filter((name) => !isWhollyKnown(given[name]));
  const assumed = mapMembers(SYNC, (_, name) => (isWhollyKnown(given[name]) ? given : kept)[name]);
  await previewChart(toDesired(assumed), { ...context, unknown });
}

/**
 * Plans the computed attributes. Terraform plans again as it applies, and refuses a known value that has changed. By
 * then the same apply may have changed what a chart looks up, or the APIs that it asks about. So nothing of a chart's
 * update is planned as known.
 */
async function planOutputs(given: Fields, kept: Fields | undefined, context: ResourceContext): Promise<Fields> {
  if (!context.isKnown) return UNKNOWN_OUTPUTS;
  if (!isWhollyKnown(pickInputs(given))) {
    if (kept) await previewUnknown(given, kept, context);
    return UNKNOWN_OUTPUTS;
  }
  const desired = toDesired(given);
  const { rendered, isChart } = await renderForPlan(desired, !kept, context);
  const contents = rendered && digestContents(rendered, desired.namespace);
  const isIdle = kept && isSettled(kept, given) && isSame(contents, { objects: kept.objects, digest: kept.digest });
  if (isIdle && (!isChart || isSame(pickSettings(given), pickSettings(kept)))) return { ...toObserved(kept) };
  if (!isChart) return { ...UNKNOWN_OUTPUTS, ...contents };
  await previewChart(desired, { ...context, rendered, listsChanges: Boolean(kept) });
  return UNKNOWN_OUTPUTS;
}

async function plan(prior: Fields | undefined, config: Fields, context: ResourceContext): Promise<PlannedChange> {
  const namespace =
    config.namespace ?? prior?.namespace ?? (context.isKnown ? (await context.connect()).namespace : UNKNOWN);
  const given: Fields = { ...config, namespace };
  const moved = ["name", "namespace"].filter((key) => prior && !isSame(given[key], prior[key]));
  const kept = moved.length === 0 ? prior : undefined;
  const { id = UNKNOWN, instance = UNKNOWN } = kept ?? {};
  const state = { ...given, ...(await planOutputs(given, kept, context)), id, instance };
  return { state, replacing: moved.map((key) => [key]) };
}

async function apply(prior: Fields | undefined, planned: Fields, context: ResourceContext) {
  const desired = toDesired(planned, parseTimeout(planned, prior ? "update" : "create"));
  const { observed, problem } = await (prior
    ? updateSync(desired, context, isSettled(prior, planned) ? toObserved(prior) : undefined)
    : createSync(desired, context));
  const state = observed && fillUnknowns(planned, { ...observed, id: `${desired.name}:${desired.namespace}` });
  return { observed: state as Fields | undefined, problem };
}

async function read(stored: Fields, context: ResourceContext): Promise<Fields | undefined> {
  const client = await context.connect();
  const { name, namespace = client.namespace } = parseId(stored);
  const state = { ...stored, name, namespace };
  const observed = await refreshSync(toDesired(state), stored.digest ? toObserved(stored) : undefined, context);
  return observed && { ...state, ...observed };
}

export const syncResource: TerraformResource = {
  version: 0,
  block: SYNC,
  validate(config) {
    checkTimeouts(config);
    parseDurationOption("grace", getText(config, "grace"));
    if (isWhollyKnown(pickInputs(config))) checkSource(toDesired(config), toSnakeCase);
  },
  plan,
  apply,
  read,
  delete: (state, context) => destroySync(toDesired(state, parseTimeout(state, "delete")), context),
};
