/** The resource `argocd_application_set`, with the schema of terraform-provider-argocd at its version 1. */
import { APPLICATION_SETS } from "../iac/object.ts";
import { SPEC as APPLICATION_SPEC } from "./application-schema.ts";
import { GENERATORS, MATCH_EXPRESSIONS, TEMPLATE_METADATA } from "./generator-schema.ts";
import { flag, nestList, nestMarker, nestOne, required, text, textSet } from "./members.ts";
import { METADATA } from "./metadata.ts";
import type { ObjectDefinition } from "./object-resource.ts";
import type { SchemaBlock } from "./plugin/schema.ts";

const STEP: SchemaBlock = {
  match_expressions: MATCH_EXPRESSIONS,
  max_update: {
    ...text,
    format: [/^\d+%?$/, "a whole number or a percentage"],
    toField: (limit) => (String(limit).endsWith("%") ? limit : Number(limit)),
  },
};

const TEMPLATE: SchemaBlock = {
  metadata: nestMarker({ ...TEMPLATE_METADATA, name: required }, { least: 1 }),
  spec: nestMarker(APPLICATION_SPEC, { least: 1 }),
};

const SPEC: SchemaBlock = {
  generator: GENERATORS,
  template: nestMarker(TEMPLATE, { least: 1 }),
  template_patch: text,
  go_template: flag,
  go_template_options: textSet,
  strategy: nestOne({ type: required, rolling_sync: nestOne({ step: nestList("steps", STEP, { least: 1 }) }) }),
  sync_policy: nestOne({
    preserve_resources_on_deletion: flag,
    applications_sync: {
      ...text,
      format: [/^(sync|create-(only|update|delete))$/, "sync, create-only, create-update or create-delete"],
    },
  }),
  ignore_application_differences: nestList("ignoreApplicationDifferences", {
    name: text,
    json_pointers: textSet,
    jq_path_expressions: textSet,
  }),
};

export const APPLICATION_SET: ObjectDefinition = {
  version: 1,
  // It differs only in its id, which lacks the namespace that `metadata` has.
  oldestVersion: 0,
  api: APPLICATION_SETS,
  isAdoptable: true,
  metadata: METADATA,
  spec: SPEC,
  formatId: ({ name, namespace }) => `${name}:${namespace}`,
};
