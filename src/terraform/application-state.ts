import type { Application, ApplicationSpec } from "../index.ts";
import { type ApplicationFacts, ownOf } from "../provision/application.ts";
import { at, type Fields, fieldsAt, listAt } from "../resource/json.ts";
import type { Labels } from "../resource/object.ts";
import { METADATA, SPEC, STATUS } from "./application-schema.ts";
import { fromFields, toFields } from "./fields.ts";
import { isSame } from "./plugin/value.ts";

/* Between an Application and its state in Terraform. */

/** One `source` block is `spec.source`, and several are `spec.sources`. */
export function specOf(state: Fields): ApplicationSpec {
  const { sources, ...rest } = toFields(SPEC, at(state, "spec", 0));
  const [source, second] = listAt(sources);
  return { ...rest, ...(second ? { sources } : { source }) } as unknown as ApplicationSpec;
}

/** The same for two specs that mean the same, whatever empty blocks they have. */
function blockOf(spec: ApplicationSpec): Fields {
  const sources = listAt(spec, "sources").length > 0 ? listAt(spec, "sources") : [spec.source ?? []].flat();
  // No path is the repository's root, except in a source that only lends files.
  const explicit = sources.map((each) => ({
    ...fieldsAt(each),
    path: at(each, "path") || (at(each, "ref") ? "" : "."),
  }));
  return fromFields(SPEC, toFields(SPEC, fromFields(SPEC, { ...spec, sources: explicit })));
}

export function hasSpecOf(state: Fields, { spec }: Application): boolean {
  return listAt(state, "spec").length > 0 && isSame(blockOf(specOf(state)), blockOf(spec));
}

export function declaredIn(state: Fields): { labels?: Labels; annotations?: Labels } {
  const { labels, annotations } = toFields(METADATA, at(state, "metadata", 0));
  return { labels: labels as Labels | undefined, annotations: annotations as Labels | undefined };
}

/** What only the cluster can say, over a state that keeps what its configuration said. */
export function withFacts(state: Fields, { application, outcome }: ApplicationFacts): Fields {
  const { name, namespace, generation, resource_version, uid } = fromFields(METADATA, application.metadata);
  // Expressions such as `status[0].health[0].status` must not fail before the controller has reported.
  const status = { health: {}, sync: {}, summary: {}, ...application.status };
  return {
    ...state,
    id: typeof state.id === "string" ? state.id : `${name}:${namespace}`,
    metadata: [{ ...fieldsAt(state, "metadata", 0), name, namespace, generation, resource_version, uid }],
    status: [fromFields(STATUS, status)],
    outcome: outcome ?? null,
  };
}

/** The cluster's truth throughout. */
export function refreshed(state: Fields, facts: ApplicationFacts): Fields {
  const { application } = facts;
  const declared = declaredIn(state);
  const { labels, annotations } = application.metadata;
  const own = { labels: ownOf(labels, declared.labels), annotations: ownOf(annotations, declared.annotations) };
  const live = fromFields(METADATA, own);
  const metadata = [isSame(live, fromFields(METADATA, declared)) ? (at(state, "metadata", 0) ?? live) : live];
  const spec = hasSpecOf(state, application) ? state.spec : [blockOf(application.spec)];
  return withFacts({ ...state, metadata, spec }, facts);
}
