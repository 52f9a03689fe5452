/**
 * The schema of terraform-provider-argocd's `argocd_application`, at its version 4. That provider stores a zero value for
 * what is not set, and so does this one. Its states then open as they are, and its users' expressions keep their values.
 */
import { type Fields, getFields, getIn } from "../../core/json.ts";
import {
  computed,
  flag,
  keptText,
  nestList,
  nestMarker,
  nestOne,
  nestSet,
  numeric,
  required,
  text,
  textMap,
  textSet,
  texts,
} from "./members.ts";
import { METADATA } from "./metadata.ts";
import { type Attribute, type SchemaBlock, toObjectType } from "./plugin/schema.ts";
import { TIMEOUTS } from "./resource.ts";

const NAMED: SchemaBlock = { name: keptText, value: keptText };
const IDENTITY = { group: text, kind: text, name: text, namespace: text };

const HELM: SchemaBlock = {
  release_name: text,
  version: text,
  value_files: texts,
  values: text,
  ignore_missing_value_files: flag,
  skip_crds: flag,
  skip_schema_validation: flag,
  pass_credentials: flag,
  parameter: nestSet("parameters", { ...NAMED, force_string: flag }),
  file_parameter: nestSet("fileParameters", { name: required, path: required }),
};

const KUSTOMIZE: SchemaBlock = {
  name_prefix: text,
  name_suffix: text,
  version: text,
  images: textSet,
  common_labels: textMap,
  common_annotations: textMap,
  patches: nestList("patches", {
    target: nestOne({ ...IDENTITY, version: text, label_selector: text, annotation_selector: text }, { least: 1 }),
    patch: text,
    path: text,
    options: { type: ["map", "bool"], fallback: {} },
  }),
};

const VARIABLE = { ...NAMED, code: flag };

/** A source can have the options of only one tool. */
const TOOL = { excludes: ["helm", "kustomize", "directory", "plugin"] };

const SOURCE: SchemaBlock = {
  repo_url: { ...required, field: "repoURL" },
  path: { type: "string", fallback: "." },
  target_revision: text,
  tag_prefix: text,
  ref: text,
  name: text,
  chart: text,
  helm: nestOne(HELM, TOOL),
  kustomize: nestOne(KUSTOMIZE, TOOL),
  directory: nestOne(
    {
      recurse: flag,
      exclude: text,
      include: text,
      jsonnet: nestOne({ ext_var: nestList("extVars", VARIABLE), tla: nestSet("tlas", VARIABLE), libs: texts }),
    },
    TOOL,
  ),
  plugin: nestMarker({ name: text, env: nestSet("env", NAMED) }),
};

function identifySource({ name, ref, repoURL, chart, path, helm }: Fields): unknown[] {
  const location = [repoURL, chart || path];
  return [name, [location, getIn(helm, "releaseName") || ""], location, ref];
}

export const SOURCES = nestList("sources", SOURCE, {
  least: 1,
  singular: "source",
  identify: identifySource,
  // No path is the repository's root, except in a source that only lends files.
  fromField: (source) => ({ ...getFields(source), path: getIn(source, "path") || (getIn(source, "ref") ? "" : ".") }),
});

export const DESTINATION = nestMarker({ server: text, namespace: text, name: text }, { nesting: "set", least: 1 });

const SYNC_POLICY: SchemaBlock = {
  automated: nestMarker({ prune: flag, self_heal: flag, allow_empty: flag }, { nesting: "set" }),
  sync_options: texts,
  retry: nestOne({
    limit: numeric,
    backoff: nestOne({ duration: text, factor: numeric, max_duration: text }, { nesting: "set" }),
  }),
  managed_namespace_metadata: nestOne({ annotations: textMap, labels: textMap }),
};

export const IGNORE_RULE: SchemaBlock = {
  ...IDENTITY,
  json_pointers: textSet,
  jq_path_expressions: textSet,
  managed_fields_managers: textSet,
};

export const SPEC: SchemaBlock = {
  project: { type: "string", fallback: "default" },
  destination: DESTINATION,
  source: SOURCES,
  sync_policy: nestOne(SYNC_POLICY),
  ignore_difference: nestList("ignoreDifferences", IGNORE_RULE),
  info: nestSet("info", NAMED),
  revision_history_limit: { type: "number", fallback: 10 },
};

const HEALTH = nestOne({ message: text, status: text });
const count: Attribute = { type: "string", fallback: "0" };

export const STATUS: SchemaBlock = {
  conditions: nestList("conditions", { type: text, message: text, last_transition_time: text }),
  health: HEALTH,
  operation_state: nestOne({ phase: text, message: text, retry_count: count, started_at: text, finished_at: text }),
  reconciled_at: text,
  resources: nestList("resources", {
    ...IDENTITY,
    version: text,
    status: text,
    health: HEALTH,
    hook: flag,
    requires_pruning: flag,
    sync_wave: count,
  }),
  summary: nestOne({ external_urls: { ...texts, field: "externalURLs" }, images: texts }),
  sync: nestOne({ status: text, revision: text, revisions: texts }),
};

export const APPLICATION: SchemaBlock = {
  id: computed,
  metadata: nestOne(METADATA, { least: 1 }),
  spec: nestOne(SPEC, { least: 1 }),
  wait: flag,
  sync: flag,
  cascade: { type: "bool", fallback: true },
  validate: { type: "bool", fallback: true },
  failed_phase_retry_limit: { type: "number" },
  timeouts: TIMEOUTS,
  status: { type: ["list", toObjectType(STATUS)], computed: true },
  outcome: computed,
  instance: computed,
};
