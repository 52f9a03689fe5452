import type { dynamic } from "@pulumi/pulumi";
import { isFields, toJson, withField } from "../../core/json.ts";
import { type Application, FairleadError } from "../../index.ts";
import {
  createApplication,
  DEFAULT_NAMESPACE,
  DEFAULT_TIMEOUT,
  type DesiredApplication,
  destroyApplication,
  hasSpec,
  type ObservedApplication,
  refreshApplication,
  updateApplication,
} from "../iac/application.ts";
import { isUnfinished, type LifecycleStep, type ProviderContext, STEPS } from "../iac/lifecycle.ts";
import { selectOwnMetadata } from "../iac/metadata.ts";
import { getInstance } from "../iac/object.ts";
import {
  checkInputs,
  findChanged,
  isWhollyKnown,
  parseTimeout,
  toProviderResult,
  withConnection,
  withoutUndefined,
} from "./host.ts";
import type { ApplicationInputs, ApplicationOutputs, ResourceIdentity } from "./state.ts";

type Inputs = ApplicationInputs & ResourceIdentity;
type Outputs = ApplicationOutputs & ResourceIdentity;

/** The annotation by which a repeated create knows its own Application, even if the spec has been mended since. */
const CREATOR = "fairlead.dev/creator";
const OPTIONS = ["wait", "sync", "cascade", "failedPhaseRetryLimit"];
const SETTINGS = [...OPTIONS, "kubeconfig", "context", "timeouts", "__provider"];

/** The metadata with its defaults. They stay as they are, so renaming the resource replaces nothing. */
function resolveMetadata({ metadata, resourceName }: Inputs, olds: Outputs | undefined): Outputs["metadata"] {
  const { name = resourceName, namespace = DEFAULT_NAMESPACE } = olds?.metadata ?? {};
  return { name, namespace, ...metadata };
}

function resolveTimeout(inputs: Inputs, step: LifecycleStep): number {
  return parseTimeout(inputs, step) ?? DEFAULT_TIMEOUT;
}

function toDesired(inputs: Inputs, olds: Outputs | undefined, step: LifecycleStep): DesiredApplication {
  const { spec, wait, sync, failedPhaseRetryLimit, creator = "" } = inputs;
  const metadata = resolveMetadata(inputs, olds);
  return {
    ...metadata,
    wait,
    sync,
    failedPhaseRetryLimit,
    spec: { project: "default", ...spec },
    annotations: { ...metadata.annotations, [CREATOR]: creator },
    instance: olds?.instance,
    previous: olds?.metadata,
    timeout: resolveTimeout(inputs, step),
  };
}

/** The status without the parts that repeat the sources, whose values may be secrets. */
function toStatusOutput({ status }: Application): Outputs["status"] {
  const { sync, health, resources, conditions, summary, reconciledAt, operationState: state } = status ?? {};
  const operationState = state && { ...state, operation: undefined, syncResult: undefined };
  const comparison = sync && { ...sync, comparedTo: undefined };
  return { health, resources, conditions, summary, reconciledAt, operationState, sync: comparison };
}

function needsWrite(olds: Outputs, news: Inputs): boolean {
  const declared = { spec: news.spec, metadata: resolveMetadata(news, olds) };
  return isUnfinished(olds.outcome) || findChanged(["spec", "metadata"], olds, declared).length > 0;
}

async function createOrUpdate(inputs: Inputs, olds: Outputs | undefined, call: ProviderContext) {
  const desired = toDesired(inputs, olds, olds ? "update" : "create");
  const present = olds && (await refreshApplication(desired, olds.outcome, call));
  // One with another mark is another resource's, or in another cluster.
  if (olds && present && (getInstance(present.application) ?? olds.instance) === olds.instance) {
    const isDone = !needsWrite(olds, inputs) && hasSpec(present.application, desired.spec);
    return isDone ? { observed: present, problem: undefined } : updateApplication(desired, call);
  }
  const mayTake = (found: Application): boolean =>
    found.metadata.annotations?.[CREATOR] === inputs.creator || hasSpec(found, desired.spec);
  const remedy = "To manage it, give this resource the spec that it has, and change that afterwards.";
  return createApplication(desired, { ...call, mayTake, remedy });
}

async function deploy(inputs: Inputs, olds: Outputs | undefined): Promise<{ id: string; outs: Outputs }> {
  const timeout = resolveTimeout(inputs, olds ? "update" : "create");
  const { observed, problem } = await withConnection(inputs, timeout, (call) => createOrUpdate(inputs, olds, call));
  const metadata = resolveMetadata(inputs, olds);
  const outputs = observed && {
    ...inputs,
    metadata,
    outcome: observed.outcome ?? "applied",
    status: toStatusOutput(observed.application),
    instance: getInstance(observed.application),
  };
  return toProviderResult(`${metadata.name}:${metadata.namespace}`, { observed: outputs, problem });
}

/** The state's own spelling of the spec and metadata, unless the cluster's mean something else. */
function toRefreshedOutputs(olds: Outputs, { application, outcome = olds.outcome }: ObservedApplication): Outputs {
  const { labels = {}, annotations = {} } = olds.metadata;
  const authored = withField(application.metadata, ["annotations", CREATOR], undefined);
  const live = selectOwnMetadata(authored, { labels, annotations });
  const metadata = toJson(live) === toJson({ labels, annotations }) ? olds.metadata : { ...olds.metadata, ...live };
  const spec = hasSpec(application, toDesired(olds, olds, "update").spec) ? olds.spec : application.spec;
  return { ...olds, metadata, spec, outcome, status: toStatusOutput(application) };
}

export const applicationProvider: dynamic.ResourceProvider<Inputs, Outputs> = {
  check: async (_, news) =>
    checkInputs(news, ["metadata", "spec", ...OPTIONS], () => {
      if (!isFields(news.spec)) throw new FairleadError("input", "An Application needs a spec.");
      if (!Number.isInteger(news.failedPhaseRetryLimit ?? 0)) {
        throw new FairleadError("input", "failedPhaseRetryLimit must be a whole number.");
      }
      for (const step of STEPS) parseTimeout(news, step);
    }),

  async diff(_, olds, news) {
    // Metadata that is unknown as a whole is one text, and says nothing of the name.
    const named = isFields(news.metadata) ? resolveMetadata(news, olds) : olds.metadata;
    const isMoved = findChanged(["name", "namespace"], olds.metadata, named).length > 0;
    const changes = !isWhollyKnown(news) || findChanged(SETTINGS, olds, news).length > 0 || needsWrite(olds, news);
    return { changes, replaces: isMoved ? ["metadata"] : [], deleteBeforeReplace: true };
  },

  create: (inputs) => deploy(inputs, undefined),
  update: (_, olds, news) => deploy(news, olds),

  async read(id, olds) {
    if (!olds) return {};
    const observed = await withConnection(olds, resolveTimeout(olds, "update"), (call) =>
      refreshApplication(olds.metadata, olds.outcome, call),
    );
    return observed ? { id, props: withoutUndefined(toRefreshedOutputs(olds, observed)) } : { id: "" };
  },

  delete: (_, olds) =>
    withConnection(olds, resolveTimeout(olds, "delete"), (call) => {
      const { name, namespace, wait, timeout, instance } = toDesired(olds, olds, "delete");
      return destroyApplication({ name, namespace, wait, timeout, instance, cascade: olds.cascade }, call);
    }),
};
