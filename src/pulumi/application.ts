import type { dynamic } from "@pulumi/pulumi";
import { type Application, type Client, FairleadError } from "../index.ts";
import type { ApplicationFacts, ApplicationWish } from "../provision/application.ts";
import {
  createApplication,
  DEFAULT_NAMESPACE,
  DEFAULT_TIMEOUT,
  deleteApplication,
  hasSpec,
  instanceOf,
  ownOf,
  readApplication,
  updateApplication,
} from "../provision/application.ts";
import { type Attempt, type Creation, isUnfinished } from "../provision/attempt.ts";
import { isFields, toJson, withField } from "../resource/json.ts";
import {
  changedAmong,
  checkNames,
  concluded,
  connected,
  failuresOf,
  isWhollyKnown,
  plain,
  timeoutIn,
} from "./hosting.ts";
import type { ApplicationInputs, ApplicationOutputs, Labelled } from "./options.ts";

type Inputs = ApplicationInputs & Labelled;
type Step = Parameters<typeof timeoutIn>[1];
type Outputs = ApplicationOutputs & Labelled;

/** By this, a create that is repeated knows its own Application, even if the spec has been mended since. */
const CREATOR = "fairlead.dev/creator";
const OPTIONS = ["wait", "sync", "cascade", "failedPhaseRetryLimit"];
const SETTINGS = [...OPTIONS, "kubeconfig", "context", "timeouts", "__provider"];

/** What is left to its default stays as it is, so that renaming the resource does not replace the Application. */
function metadataOf({ metadata, resourceName }: Inputs, olds: Outputs | undefined): Outputs["metadata"] {
  const { name = resourceName, namespace = DEFAULT_NAMESPACE } = olds?.metadata ?? {};
  return { name, namespace, ...metadata };
}

function limitOf(inputs: Inputs, step: Step): number {
  return timeoutIn(inputs, step) ?? DEFAULT_TIMEOUT;
}

function wishOf(inputs: Inputs, olds: Outputs | undefined, step: Step): ApplicationWish {
  const { spec, wait, sync, failedPhaseRetryLimit, creator = "" } = inputs;
  const metadata = metadataOf(inputs, olds);
  return {
    ...{ ...metadata, wait, sync, failedPhaseRetryLimit, spec: { project: "default", ...spec } },
    annotations: { ...metadata.annotations, [CREATOR]: creator },
    instance: olds?.instance,
    timeout: limitOf(inputs, step),
  };
}

/** Without the parts that repeat the sources, whose values may be secrets. */
function statusOf({ status }: Application): Outputs["status"] {
  const { sync, health, resources, conditions, summary, reconciledAt, operationState: state } = status ?? {};
  const operationState = state && { ...state, operation: undefined, syncResult: undefined };
  return {
    health,
    resources,
    conditions,
    summary,
    reconciledAt,
    operationState,
    sync: sync && { ...sync, comparedTo: undefined },
  };
}

function needsWrite(olds: Outputs, news: Inputs): boolean {
  const declared = { spec: news.spec, metadata: metadataOf(news, olds) };
  return isUnfinished(olds.outcome) || changedAmong(["spec", "metadata"], olds, declared).length > 0;
}

async function attempt(
  inputs: Inputs,
  olds: Outputs | undefined,
  client: Client,
  occasion: Creation,
): Promise<Attempt<ApplicationFacts>> {
  const wish = wishOf(inputs, olds, olds ? "update" : "create");
  const present = olds && (await readApplication(client, wish, olds.outcome, occasion.signal));
  // One with another mark is another resource's, or in another cluster.
  if (olds && present && (instanceOf(present.application) ?? olds.instance) === olds.instance) {
    const isDone = !needsWrite(olds, inputs) && hasSpec(present.application, wish.spec);
    return isDone ? { facts: present } : updateApplication(client, wish, occasion);
  }
  const mayTake = (found: Application): boolean =>
    found.metadata.annotations?.[CREATOR] === inputs.creator || hasSpec(found, wish.spec);
  const otherwise = "To manage it, give this resource the spec that it has, and change that afterwards.";
  return createApplication(client, wish, { ...occasion, mayTake, otherwise });
}

async function deploy(inputs: Inputs, olds: Outputs | undefined): Promise<{ id: string; outs: Outputs }> {
  const { facts, problem } = await connected(
    inputs,
    limitOf(inputs, olds ? "update" : "create"),
    async (client, occasion) => attempt(inputs, olds, await client(), occasion),
  );
  const metadata = metadataOf(inputs, olds);
  const outputs = facts && {
    ...{ ...inputs, metadata, outcome: facts.outcome ?? "applied" },
    ...{ status: statusOf(facts.application), instance: instanceOf(facts.application) },
  };
  return concluded(`${metadata.name}:${metadata.namespace}`, { facts: outputs, problem });
}

/** The state's own spelling of the spec and metadata, unless the cluster's mean something else. */
function refreshed(olds: Outputs, { application, outcome = olds.outcome }: ApplicationFacts): Outputs {
  const { labels = {}, annotations = {} } = olds.metadata;
  const live = {
    labels: ownOf(application.metadata.labels, labels),
    annotations: withField(ownOf(application.metadata.annotations, annotations), [CREATOR], undefined),
  };
  const metadata = toJson(live) === toJson({ labels, annotations }) ? olds.metadata : { ...olds.metadata, ...live };
  const spec = hasSpec(application, wishOf(olds, olds, "update").spec) ? olds.spec : application.spec;
  return { ...olds, metadata, spec, outcome, status: statusOf(application) };
}

export const applicationProvider: dynamic.ResourceProvider<Inputs, Outputs> = {
  check: async (_, news) =>
    failuresOf(() => {
      checkNames(news, ["metadata", "spec", ...OPTIONS]);
      if (!isWhollyKnown(news)) return;
      if (!isFields(news.spec)) throw new FairleadError("input", "An Application needs a spec.");
      if (!Number.isInteger(news.failedPhaseRetryLimit ?? 0)) {
        throw new FairleadError("input", "failedPhaseRetryLimit must be a whole number.");
      }
      for (const step of ["create", "update", "delete"] as const) timeoutIn(news, step);
    }),

  async diff(_, olds, news) {
    // Metadata that is unknown as a whole is one text, and says nothing of the name.
    const named = isFields(news.metadata) ? metadataOf(news, olds) : olds.metadata;
    const isMoved = changedAmong(["name", "namespace"], olds.metadata, named).length > 0;
    const changes = !isWhollyKnown(news) || changedAmong(SETTINGS, olds, news).length > 0 || needsWrite(olds, news);
    return { changes, replaces: isMoved ? ["metadata"] : [], deleteBeforeReplace: true };
  },

  create: (inputs) => deploy(inputs, undefined),
  update: (_, olds, news) => deploy(news, olds),

  async read(id, olds) {
    if (!olds) return {};
    const facts = await connected(olds, limitOf(olds, "update"), async (client, { signal }) =>
      readApplication(await client(), olds.metadata, olds.outcome, signal),
    );
    return facts ? { id, props: plain(refreshed(olds, facts)) } : { id: "" };
  },

  delete: (_, olds) =>
    connected(olds, limitOf(olds, "delete"), async (client, occasion) => {
      const { name, namespace, wait, timeout, instance } = wishOf(olds, olds, "delete");
      await deleteApplication(
        await client(),
        { name, namespace, wait, timeout, instance, cascade: olds.cascade },
        occasion,
      );
    }),
};
