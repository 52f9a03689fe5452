/** Generates the Applications that an ApplicationSet stands for. */
import { groupBy } from "../../core/collections.ts";
import { toApiVersion } from "../../core/identity.ts";
import {
  type FieldPath,
  type Fields,
  getFields,
  getIn,
  getTexts,
  isFields,
  mergePatch,
  withField,
} from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { withoutNulls } from "../../source/parse/fields.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS, APPLICATIONS, RESOURCES_FINALIZER } from "../api/names.ts";
import { isObjectName } from "../template/functions/strings.ts";
import { fillEmpty } from "../template/values.ts";
import type { GeneratorIds } from "./generators/lineage.ts";
import type { GeneratorInputs, ParamsRow } from "./generators/params.ts";
import { checkCount, checkGenerators, GeneratorRun } from "./generators/run.ts";
import { withStep } from "./rolling-sync.ts";
import { AppSetError, type AppSetSpec, checkSetSpec, METADATA, parseGenerators, parseSetField } from "./spec.ts";
import { TemplateRenderer } from "./templates.ts";

const TEMPLATE: FieldPath = ["spec", "template"];
const FINALIZERS: FieldPath = ["metadata", "finalizers"];
const PATCH: FieldPath = ["spec", "templatePatch"];

/** An Application that cannot be written. */
export interface InvalidApplication {
  readonly name: string;
  readonly message: string;
}

/** What a set stands for at one moment. */
export interface GeneratedSet extends GeneratorIds {
  readonly spec: AppSetSpec;
  /** The valid Applications. Their specs are as rendered, and not checked. */
  readonly applications: readonly Application[];
  readonly invalid: readonly InvalidApplication[];
}

/**
 * Generates a set's Applications. It rejects with an `AppSetError` if any generator or template fails, since a part
 * must never pass for the whole.
 */
export async function generateSet(set: KubeObject, inputs: GeneratorInputs): Promise<GeneratedSet> {
  const spec = checkSetSpec(set.spec);
  const templates = new TemplateRenderer(spec);
  for (const [index, item] of spec.generators.entries()) checkGenerators(item, ["spec", "generators", index]);
  templates.check(spec.template, TEMPLATE);
  templates.check(spec.templatePatch, PATCH);

  const expansion = new GeneratorRun(inputs, templates);
  const all: Application[] = [];
  for (const [index, item] of spec.generators.entries()) {
    const path = ["spec", "generators", index];
    for (const generator of parseGenerators(item, path)) {
      const template = fillEmpty(generator.options.template ?? {}, spec.template);
      for (const row of await expansion.generateRows(generator, item, { path })) {
        await templates.budget.pause();
        const draft = renderTemplate(template, row, spec, templates);
        all.push(withStep(toApplication(draft, row, set.metadata.namespace ?? ""), set));
        checkCount(all.length, ["spec", "generators"]);
      }
    }
  }
  const named = [...groupBy(all, ({ metadata }) => metadata.name)];
  const invalid = named.flatMap(([name, { length }]) => checkName(name, length));
  const invalidNames = new Set(invalid.map(({ name }) => name));
  const applications = all.filter(({ metadata }) => !invalidNames.has(metadata.name));
  const { emptyGenerators, knownIds, hasListedPullRequests } = expansion;
  return { spec, applications, invalid, emptyGenerators, knownIds, hasListedPullRequests };
}

function renderTemplate(
  template: Fields,
  { params }: ParamsRow,
  spec: AppSetSpec,
  templates: TemplateRenderer,
): unknown {
  const { templatePatch, syncPolicy } = spec;
  const draft = templates.fill(template, params, TEMPLATE);
  const patch = templatePatch === undefined ? {} : (templates.renderYaml(templatePatch, params, PATCH) ?? {});
  const wrong = isFields(patch) && ["metadata", "spec"].find((key) => !isFields(patch[key] ?? {}));
  if (!isFields(patch) || wrong) {
    const remedy = "A value stays text there, so write one that is YAML with nindent or toJson";
    throw new AppSetError(PATCH, `${wrong ? `its ${wrong}` : "it"} must be a mapping. ${remedy}`);
  }
  const stray = Object.keys(patch).find((key) => !["apiVersion", "kind", "metadata", "spec"].includes(key));
  if (stray) throw new AppSetError(PATCH, `it can change metadata and spec, and not ${stray}`);
  const own = getTexts(draft, ...FINALIZERS);
  const given = own.length > 0 || syncPolicy?.preserveResourcesOnDeletion ? own : [RESOURCES_FINALIZER];
  // This one list is merged, as Kubernetes merges it.
  const finalizers = getIn(patch, ...FINALIZERS) === null ? [] : new Set([...given, ...getTexts(patch, ...FINALIZERS)]);
  const patched = withField(mergePatch(draft, patch), FINALIZERS, [...finalizers]);
  parseSetField(METADATA, getIn(patched, "metadata"), [...PATCH, "metadata"]);
  // As in Argo CD: the project is what limits an Application, so a patch may not choose it.
  return withField(patched, ["spec", "project"], getIn(draft, "spec", "project"));
}

function toApplication(draft: unknown, { lineage }: ParamsRow, namespace: string): Application {
  const {
    name = "",
    labels,
    annotations,
    finalizers = [],
  } = parseSetField(METADATA, getIn(draft, "metadata"), TEMPLATE);
  const metadata = {
    name,
    namespace,
    labels,
    annotations: { ...annotations, [ANNOTATIONS.generatedBy]: lineage.join(" ") },
    finalizers: finalizers.length > 0 ? finalizers : undefined,
  };
  const spec = getFields(draft, "spec");
  return withoutNulls({
    apiVersion: toApiVersion(APPLICATIONS),
    kind: APPLICATIONS.kind,
    metadata,
    spec,
  }) as Application;
}

function checkName(name: string, uses: number): InvalidApplication[] {
  if (isObjectName(name)) {
    return uses === 1 ? [] : [{ name, message: `${uses} Applications would have the name ${name}.` }];
  }
  const remedy = /\{\{|<no value>/.test(name)
    ? "The template names a parameter that the generator does not give."
    : "It may hold lower-case letters, digits, - and dots: see normalize and path.basenameNormalized.";
  return [{ name, message: `${JSON.stringify(name.slice(0, 300))} is not a valid name for an Application. ${remedy}` }];
}
