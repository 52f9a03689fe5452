/** The resources `argocd_application` and `fairlead_application`: the mapping between an Application and its state. */

import { type FieldPath, type Fields, getFields, getIn, getList, getNumber, getText } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { type App, type Application, type ApplicationSpec, FairleadError } from "../../index.ts";
import {
  createApplication,
  DEFAULT_TIMEOUT,
  type DesiredApplication,
  destroyApplication,
  getInstance,
  type ObservedApplication,
  refreshApplication,
  updateApplication,
  withoutForeignKeys,
} from "../iac/application.ts";
import { isUnfinished } from "../iac/lifecycle.ts";
import { APPLICATION, METADATA, SPEC, STATUS } from "./application-schema.ts";
import { isSame, isUnknown, UNKNOWN } from "./plugin/schema.ts";
import {
  checkTimeouts,
  fromFields,
  type PlannedChange,
  type ProviderConnection,
  parseId,
  parseTimeout,
  type ResourceContext,
  type TerraformResource,
  toFields,
} from "./resource.ts";

/** The spec that a state declares. One `source` block is `spec.source`, and several are `spec.sources`. */
export function toSpec(state: Fields): ApplicationSpec {
  const { sources, ...rest } = toFields(SPEC, getIn(state, "spec", 0));
  const [source, second] = getList(sources);
  return { ...rest, ...(second ? { sources } : { source }) } as unknown as ApplicationSpec;
}

/** A spec as a block, which is the same for two specs that mean the same, whatever empty blocks they have. */
function toSpecBlock(spec: ApplicationSpec): Fields {
  const sources = getList(spec, "sources").length > 0 ? getList(spec, "sources") : [spec.source ?? []].flat();
  // No path is the repository's root, except in a source that only lends files.
  const explicit = sources.map((each) => ({
    ...getFields(each),
    path: getIn(each, "path") || (getIn(each, "ref") ? "" : "."),
  }));
  return fromFields(SPEC, toFields(SPEC, fromFields(SPEC, { ...spec, sources: explicit })));
}

export function hasSpecOf(state: Fields, { spec }: Application): boolean {
  return getList(state, "spec").length > 0 && isSame(toSpecBlock(toSpec(state)), toSpecBlock(spec));
}

function getDeclaredMetadata(state: Fields): { labels?: Labels; annotations?: Labels } {
  const { labels, annotations } = toFields(METADATA, getIn(state, "metadata", 0));
  return { labels: labels as Labels | undefined, annotations: annotations as Labels | undefined };
}

/** What only the cluster can say, over a state that keeps what its configuration said. */
function withObserved(state: Fields, { application, outcome }: ObservedApplication): Fields {
  const { name, namespace, generation, resource_version, uid } = fromFields(METADATA, application.metadata);
  // Expressions such as `status[0].health[0].status` must not fail before the controller has reported.
  const status = { health: {}, sync: {}, summary: {}, ...application.status };
  return {
    ...state,
    id: typeof state.id === "string" ? state.id : `${name}:${namespace}`,
    metadata: [{ ...getFields(state, "metadata", 0), name, namespace, generation, resource_version, uid }],
    status: [fromFields(STATUS, status)],
    outcome: outcome ?? null,
  };
}

/** The state after a refresh, with the cluster's spec and metadata wherever they differ. */
export function toRefreshedState(state: Fields, observed: ObservedApplication): Fields {
  const { application } = observed;
  const declared = getDeclaredMetadata(state);
  const { labels, annotations } = application.metadata;
  const own = {
    labels: withoutForeignKeys(labels, declared.labels),
    annotations: withoutForeignKeys(annotations, declared.annotations),
  };
  const live = fromFields(METADATA, own);
  const metadata = [isSame(live, fromFields(METADATA, declared)) ? (getIn(state, "metadata", 0) ?? live) : live];
  const spec = hasSpecOf(state, application) ? state.spec : [toSpecBlock(application.spec)];
  return withObserved({ ...state, metadata, spec }, observed);
}

const RETRY: FieldPath = ["spec", 0, "sync_policy", 0, "retry", 0];
const WHOLE_NUMBERS: readonly FieldPath[] = [
  ["failed_phase_retry_limit"],
  ["spec", 0, "revision_history_limit"],
  [...RETRY, "limit"],
  [...RETRY, "backoff", 0, "factor"],
];

function validate(config: Fields): void {
  checkTimeouts(config);
  if (getIn(config, "metadata", 0, "name") === null) throw new FairleadError("input", "metadata needs a name.");
  for (const path of WHOLE_NUMBERS) {
    const value = getIn(config, ...path);
    if (value === undefined || isUnknown(value) || Number.isSafeInteger(Number(value))) continue;
    throw new FairleadError("input", `${path.at(-1)} must be a whole number, and is ${JSON.stringify(value)}.`);
  }
}

function resolveName(state: Fields, { applicationNamespace }: ProviderConnection): App {
  const name = getText(state, "metadata", 0, "name");
  const found = name ? { name, namespace: getText(state, "metadata", 0, "namespace") } : parseId(state);
  return { name: found.name, namespace: found.namespace || applicationNamespace };
}

export function planApplication(
  prior: Fields | undefined,
  config: Fields,
  { isKnown, applicationNamespace }: ProviderConnection,
): PlannedChange {
  // With `ignore_changes = all`, Terraform clears each attribute that the provider may compute. Only then is there no name.
  if (prior && getIn(config, "metadata", 0, "name") === null) return { state: prior };
  const before = getFields(prior, "metadata", 0);
  const given = getFields(config, "metadata", 0);
  const namespace = given.namespace ?? before.namespace ?? (isKnown ? applicationNamespace : UNKNOWN);
  const withMetadata = (computed: Fields): Fields => {
    const { generation = UNKNOWN, resource_version = UNKNOWN, uid = UNKNOWN } = computed;
    const metadata = [{ ...given, namespace, generation, resource_version, uid }];
    return getList(config, "metadata").length > 0 ? { ...config, metadata } : config;
  };
  const { id, instance, status, outcome } = prior ?? {};
  const still: Fields = { ...withMetadata(before), id, instance, status, outcome };
  const isUnchanged = prior && isSame([still.metadata, still.spec], [prior.metadata, prior.spec]);
  if (isUnchanged && !isUnfinished(prior.outcome)) return { state: still };
  const moved = Object.entries({ name: given.name, namespace }).filter(([key, value]) => !isSame(value, before[key]));
  const kept = moved.length === 0 ? prior : undefined;
  return {
    state: {
      ...withMetadata(kept && outcome !== "deleted" ? { uid: before.uid } : {}),
      ...(kept ? { id, instance } : { id: UNKNOWN, instance: UNKNOWN }),
      status: UNKNOWN,
      outcome: UNKNOWN,
    },
    replacing: prior && moved.map(([key]) => ["metadata", 0, key]),
  };
}

async function apply(prior: Fields | undefined, planned: Fields, context: ResourceContext) {
  const desired: DesiredApplication = {
    ...resolveName(planned, context),
    ...getDeclaredMetadata(planned),
    spec: toSpec(planned),
    wait: planned.wait === true,
    sync: planned.sync === true,
    instance: getText(planned, "instance"),
    failedPhaseRetryLimit: getNumber(planned, "failed_phase_retry_limit"),
    timeout: parseTimeout(planned, prior ? "update" : "create") ?? DEFAULT_TIMEOUT,
  };
  const mayTake = (found: Application): boolean => hasSpecOf(planned, found);
  const remedy = `To manage it, import it with the id ${desired.name}:${desired.namespace}. To replace it, do not use create_before_destroy.`;
  const { observed, problem } = await (prior
    ? updateApplication(desired, context)
    : createApplication(desired, { ...context, mayTake, remedy }));
  if (!observed) return { problem };
  const instance = prior ? planned.instance : (getInstance(observed.application) ?? null);
  return { observed: { ...withObserved(planned, observed), instance }, problem };
}

export const applicationResource: TerraformResource = {
  // That of terraform-provider-argocd. A later one of our own must start at 100, so as not to be taken for its next.
  version: 4,
  block: APPLICATION,
  timeout: DEFAULT_TIMEOUT,
  validate,
  async plan(prior, config, context) {
    const isInVain = config.wait === false && config.failed_phase_retry_limit !== null;
    if (isInVain) context.onWarning("failed_phase_retry_limit has no effect without wait = true.");
    return planApplication(prior, config, context);
  },
  apply,
  async read(state, context) {
    const observed = await refreshApplication(resolveName(state, context), getText(state, "outcome"), context);
    return observed && toRefreshedState(state, observed);
  },
  async delete(state, context) {
    const deletion = {
      ...resolveName(state, context),
      cascade: state.cascade === true,
      wait: state.wait === true,
      instance: getText(state, "instance"),
      timeout: parseTimeout(state, "delete") ?? DEFAULT_TIMEOUT,
    };
    await destroyApplication(deletion, context);
  },
};
