import type { Application } from "../application/application.ts";
import { ANNOTATIONS, APPLICATIONS, RESOURCES_FINALIZER } from "../application/names.ts";
import { groupBy } from "../resource/group.ts";
import { apiVersionOf } from "../resource/identity.ts";
import { at, type Fields, fieldsAt, isFields, mergePatch, type Path, textsAt, withField } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { withoutNulls } from "../source/validation.ts";
import type { Row } from "./generators/combining.ts";
import { checkCount, checkGenerators, Expansion } from "./generators/expansion.ts";
import { isObjectName } from "./names.ts";
import { SetError } from "./problem.ts";
import { checked, checkSetSpec, generatorsIn, METADATA, type SetSpec } from "./spec.ts";
import { Templates } from "./template/templates.ts";
import { filled } from "./template/values.ts";
import type { World } from "./world.ts";

const TEMPLATE: Path = ["spec", "template"];
const FINALIZERS: Path = ["metadata", "finalizers"];
const PATCH: Path = ["spec", "templatePatch"];

/** An Application that cannot be written. */
export interface Misfit {
  readonly name: string;
  readonly message: string;
}

/** What a set stands for at one moment. */
export interface Generation {
  readonly spec: SetSpec;
  /** Their specs are as rendered, and not checked. */
  readonly applications: readonly Application[];
  readonly misfits: readonly Misfit[];
  /** The field of each generator that gave nothing, by its id, and the ids of those that gave something. */
  readonly barren: ReadonlyMap<string, string>;
  readonly fruitful: ReadonlySet<string>;
}

/**
 * The field of a generator that gave nothing, and may be the one that made this Application. That is any such generator
 * if its own is no longer known: it was edited or moved, or Argo CD ran it.
 */
export function barrenBehind({ metadata }: Application, { barren, fruitful }: Generation): string | undefined {
  const lineage = metadata.annotations?.[ANNOTATIONS.generatedBy]?.split(" ");
  const own = lineage?.findLast((id) => barren.has(id));
  if (own !== undefined) return barren.get(own);
  return lineage?.every((id) => fruitful.has(id)) ? undefined : [...barren.values()][0];
}

/** Rejects with a `SetError` if any generator or template fails, since a part must never pass for the whole. */
export async function generate(set: KubeObject, world: World): Promise<Generation> {
  const spec = checkSetSpec(set.spec);
  const templates = new Templates(spec);
  for (const [index, item] of spec.generators.entries()) checkGenerators(item, ["spec", "generators", index]);
  templates.check(spec.template, TEMPLATE);
  templates.check(spec.templatePatch, PATCH);

  const expansion = new Expansion(world, templates);
  const all: Application[] = [];
  for (const [index, item] of spec.generators.entries()) {
    const path = ["spec", "generators", index];
    for (const generator of generatorsIn(item, path)) {
      const template = filled(generator.options.template ?? {}, spec.template);
      for (const row of await expansion.rowsOf(generator, item, { path })) {
        all.push(applicationOf(draftOf(template, row, spec, templates), row, set.metadata.namespace ?? ""));
        checkCount(all.length, ["spec", "generators"]);
      }
    }
  }
  const named = [...groupBy(all, ({ metadata }) => metadata.name)];
  const misfits = named.flatMap(([name, { length }]) => misfitOf(name, length));
  const unfit = new Set(misfits.map(({ name }) => name));
  const applications = all.filter(({ metadata }) => !unfit.has(metadata.name));
  return { spec, applications, misfits, barren: expansion.barren, fruitful: expansion.fruitful };
}

function draftOf(template: Fields, { params }: Row, spec: SetSpec, templates: Templates): unknown {
  const { templatePatch, syncPolicy } = spec;
  const draft = templates.fill(template, params, TEMPLATE);
  const patch = templatePatch === undefined ? {} : (templates.yaml(templatePatch, params, PATCH) ?? {});
  const wrong = isFields(patch) && ["metadata", "spec"].find((key) => !isFields(patch[key] ?? {}));
  if (!isFields(patch) || wrong) {
    const remedy = "A value stays text there, so write one that is YAML with nindent or toJson";
    throw new SetError(PATCH, `${wrong ? `its ${wrong}` : "it"} must be a mapping. ${remedy}`);
  }
  const stray = Object.keys(patch).find((key) => !["apiVersion", "kind", "metadata", "spec"].includes(key));
  if (stray) throw new SetError(PATCH, `it can change metadata and spec, and not ${stray}`);
  const own = textsAt(draft, ...FINALIZERS);
  const given = own.length > 0 || syncPolicy?.preserveResourcesOnDeletion ? own : [RESOURCES_FINALIZER];
  // This one list is merged, as Kubernetes merges it.
  const finalizers = at(patch, ...FINALIZERS) === null ? [] : new Set([...given, ...textsAt(patch, ...FINALIZERS)]);
  const patched = withField(mergePatch(draft, patch), FINALIZERS, [...finalizers]);
  checked(METADATA, at(patched, "metadata"), [...PATCH, "metadata"]);
  // As in Argo CD: the project is what limits an Application, so a patch may not choose it.
  return withField(patched, ["spec", "project"], at(draft, "spec", "project"));
}

function applicationOf(draft: unknown, { lineage }: Row, namespace: string): Application {
  const { name = "", labels, annotations, finalizers = [] } = checked(METADATA, at(draft, "metadata"), TEMPLATE);
  const metadata = {
    ...{ name, namespace, labels },
    annotations: { ...annotations, [ANNOTATIONS.generatedBy]: lineage.join(" ") },
    finalizers: finalizers.length > 0 ? finalizers : undefined,
  };
  const spec = fieldsAt(draft, "spec");
  return withoutNulls({
    apiVersion: apiVersionOf(APPLICATIONS),
    kind: APPLICATIONS.kind,
    metadata,
    spec,
  }) as Application;
}

function misfitOf(name: string, uses: number): Misfit[] {
  if (isObjectName(name)) {
    return uses === 1 ? [] : [{ name, message: `${uses} Applications would have the name ${name}.` }];
  }
  const remedy = /\{\{|<no value>/.test(name)
    ? "The template names a parameter that the generator does not give."
    : "It may hold lower-case letters, digits, - and dots: see normalize and path.basenameNormalized.";
  return [{ name, message: `${JSON.stringify(name.slice(0, 300))} is not a valid name for an Application. ${remedy}` }];
}
