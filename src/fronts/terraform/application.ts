/** The resources `argocd_application` and `fairlead_application`: the mapping between an Application and its state. */

import { type FieldPath, type Fields, getIn, getList, getNumber, getText } from "../../core/json.ts";
import { type Application, type ApplicationSpec, FairleadError } from "../../index.ts";
import {
  createApplication,
  DEFAULT_TIMEOUT,
  type DesiredApplication,
  destroyApplication,
  type ObservedApplication,
  refreshApplication,
  updateApplication,
} from "../iac/application.ts";
import { getInstance } from "../iac/object.ts";
import { APPLICATION, SPEC, STATUS } from "./application-schema.ts";
import { fromFields, isDeclaredBy, toCanonicalBlock, toFields } from "./fields.ts";
import { mergeAndWarn } from "./merge.ts";
import {
  checkName,
  getDeclaredMetadata,
  planObject,
  refreshMetadata,
  resolveName,
  warnIfOnlyMoved,
  withObservedMetadata,
} from "./metadata.ts";
import { isUnknown } from "./plugin/schema.ts";
import {
  checkTimeouts,
  type PlannedChange,
  type ProviderConnection,
  parseTimeout,
  type ResourceContext,
  type TerraformResource,
} from "./resource.ts";

/** The spec that a state declares, over the fields of a live one that the schema lacks. */
export function toSpec(state: Fields, live?: ApplicationSpec, onWarning = (_: string): void => {}): ApplicationSpec {
  return mergeAndWarn(SPEC, live, toFields(SPEC, getIn(state, "spec", 0)), onWarning) as unknown as ApplicationSpec;
}

export function hasSpecOf(state: Fields, { spec }: Application): boolean {
  return getList(state, "spec").length > 0 && isDeclaredBy(SPEC, getIn(state, "spec", 0), spec);
}

/** What only the cluster can say, over a state that keeps what its configuration said. */
function withObserved(state: Fields, { application, outcome }: ObservedApplication): Fields {
  const { name, namespace } = application.metadata;
  // Expressions such as `status[0].health[0].status` must not fail before the controller has reported.
  const status = { health: {}, sync: {}, summary: {}, ...application.status };
  return {
    ...withObservedMetadata(state, application.metadata),
    id: typeof state.id === "string" ? state.id : `${name}:${namespace}`,
    status: [fromFields(STATUS, status)],
    outcome: outcome ?? null,
  };
}

/** The state after a refresh, with the cluster's spec and metadata wherever they differ. */
export function toRefreshedState(state: Fields, observed: ObservedApplication): Fields {
  const { application } = observed;
  const metadata = refreshMetadata(state, application.metadata);
  const spec = hasSpecOf(state, application) ? state.spec : [toCanonicalBlock(SPEC, application.spec)];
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
  checkName(config);
  for (const path of WHOLE_NUMBERS) {
    const value = getIn(config, ...path);
    if (value === undefined || isUnknown(value) || Number.isSafeInteger(Number(value))) continue;
    throw new FairleadError("input", `${path.at(-1)} must be a whole number, and is ${JSON.stringify(value)}.`);
  }
}

export function planApplication(
  prior: Fields | undefined,
  config: Fields,
  connection: ProviderConnection,
): PlannedChange {
  return planObject(prior, config, connection, ["status", "outcome"]);
}

async function apply(prior: Fields | undefined, planned: Fields, context: ResourceContext) {
  const desired: DesiredApplication = {
    ...resolveName(planned, context),
    ...getDeclaredMetadata(planned),
    previous: getDeclaredMetadata(prior),
    spec: toSpec(planned),
    mergeSpec: (live) => toSpec(planned, live, context.onWarning),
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
    const planned = planApplication(prior, config, context);
    if (prior?.cascade === true) warnIfOnlyMoved(planned, context.onWarning);
    return planned;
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
