import { type Attribute, type Block, type Nest, typeOf } from "./plugin/schema.ts";
import { TIMEOUTS } from "./resource.ts";

/*
 * The schema of terraform-provider-argocd's `argocd_application`, at its version 4. That provider stores a zero value for
 * what is not set, and so does this one. Its states then open as they are, and its users' expressions keep their values.
 */

const text: Attribute = { type: "string", fallback: "" };
const numeric: Attribute = { ...text, numeric: true };
const flag: Attribute = { type: "bool", fallback: false };
const texts: Attribute = { type: ["list", "string"], fallback: [] };
const textSet: Attribute = { type: ["set", "string"], fallback: [] };
const textMap: Attribute = { type: ["map", "string"], fallback: {} };
const required: Attribute = { type: "string", required: true };

const one = (block: Block, more: Partial<Nest> = {}): Nest => ({ nesting: "list", most: 1, block, ...more });
const list = (field: string, block: Block): Nest => ({ nesting: "list", field, block });
const set = (field: string, block: Block): Nest => ({ nesting: "set", field, block });

/** Argo CD's CRD demands both, even where they are empty. */
const NAMED: Block = { name: { ...text, countsWhenEmpty: true }, value: { ...text, countsWhenEmpty: true } };
const IDENTITY = { group: text, kind: text, name: text, namespace: text };

const HELM: Block = {
  ...{ release_name: text, version: text, value_files: texts, values: text },
  ...{ ignore_missing_value_files: flag, skip_crds: flag, skip_schema_validation: flag, pass_credentials: flag },
  parameter: set("parameters", { ...NAMED, force_string: flag }),
  file_parameter: set("fileParameters", { name: required, path: required }),
};

const KUSTOMIZE: Block = {
  ...{ name_prefix: text, name_suffix: text, version: text, images: textSet },
  ...{ common_labels: textMap, common_annotations: textMap },
  patches: list("patches", {
    target: one({ ...IDENTITY, version: text, label_selector: text, annotation_selector: text }, { least: 1 }),
    ...{ patch: text, path: text },
    options: { type: ["map", "bool"], fallback: {} },
  }),
};

const VARIABLE = { ...NAMED, code: flag };

const SOURCE: Block = {
  repo_url: { ...required, field: "repoURL" },
  path: { type: "string", fallback: "." },
  ...{ target_revision: text, ref: text, name: text, chart: text },
  helm: one(HELM),
  kustomize: one(KUSTOMIZE),
  directory: one({
    ...{ recurse: flag, exclude: text, include: text },
    jsonnet: one({ ext_var: list("extVars", VARIABLE), tla: set("tlas", VARIABLE), libs: texts }),
  }),
  plugin: one({ name: text, env: set("env", NAMED) }, { countsWhenEmpty: true }),
};

const SYNC_POLICY: Block = {
  automated: one({ prune: flag, self_heal: flag, allow_empty: flag }, { nesting: "set", countsWhenEmpty: true }),
  sync_options: texts,
  retry: one({
    limit: numeric,
    backoff: one({ duration: text, factor: numeric, max_duration: text }, { nesting: "set" }),
  }),
  managed_namespace_metadata: one({ annotations: textMap, labels: textMap }),
};

export const IGNORE_RULE: Block = {
  ...IDENTITY,
  ...{ json_pointers: textSet, jq_path_expressions: textSet, managed_fields_managers: textSet },
};

export const SPEC: Block = {
  project: { type: "string", fallback: "default" },
  destination: one({ server: text, namespace: text, name: text }, { nesting: "set", least: 1, countsWhenEmpty: true }),
  source: { ...list("sources", SOURCE), least: 1 },
  sync_policy: one(SYNC_POLICY),
  ignore_difference: list("ignoreDifferences", IGNORE_RULE),
  info: set("info", NAMED),
  revision_history_limit: { type: "number", fallback: 10 },
};

export const METADATA: Block = {
  name: { type: "string", fallback: null },
  namespace: { type: "string", fallback: null },
  ...{ labels: textMap, annotations: textMap },
  generation: { type: "number", computed: true },
  resource_version: { type: "string", computed: true },
  uid: { type: "string", computed: true },
};

const HEALTH = one({ message: text, status: text });
const count: Attribute = { type: "string", fallback: "0" };

export const STATUS: Block = {
  conditions: list("conditions", { type: text, message: text, last_transition_time: text }),
  health: HEALTH,
  operation_state: one({ phase: text, message: text, retry_count: count, started_at: text, finished_at: text }),
  reconciled_at: text,
  resources: list("resources", {
    ...{ ...IDENTITY, version: text, status: text, health: HEALTH },
    ...{ hook: flag, requires_pruning: flag, sync_wave: count },
  }),
  summary: one({ external_urls: { ...texts, field: "externalURLs" }, images: texts }),
  sync: one({ status: text, revision: text, revisions: texts }),
};

export const APPLICATION: Block = {
  id: { type: "string", computed: true },
  metadata: one(METADATA, { least: 1 }),
  spec: one(SPEC, { least: 1 }),
  wait: flag,
  sync: flag,
  cascade: { type: "bool", fallback: true },
  validate: { type: "bool", fallback: true },
  failed_phase_retry_limit: { type: "number" },
  timeouts: TIMEOUTS,
  status: { type: ["list", typeOf(STATUS)], computed: true },
  outcome: { type: "string", computed: true },
  instance: { type: "string", computed: true },
};
