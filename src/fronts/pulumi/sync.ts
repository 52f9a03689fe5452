import type { dynamic } from "@pulumi/pulumi";
import { getIn } from "../../core/json.ts";
import { checkSource, digestContents, isDeployed, renderSync } from "../iac/contents.ts";
import {
  isUnfinished,
  type LifecycleStep,
  type ProviderContext,
  parseDurationOption,
  STEPS,
} from "../iac/lifecycle.ts";
import { previewChart } from "../iac/preview.ts";
import { createSync, type DesiredSync, destroySync, readAppStatus, refreshSync, updateSync } from "../iac/sync.ts";
import {
  checkInputs,
  findChanged,
  isWhollyKnown,
  parseTimeout,
  toProviderResult,
  withConnection,
  withoutUndefined,
} from "./host.ts";
import type { ResourceIdentity, SyncInputs, SyncOutputs } from "./state.ts";

type Inputs = SyncInputs & ResourceIdentity;
type Outputs = SyncOutputs & ResourceIdentity;

/** The inputs whose change calls for a sync. The others only say how to sync. */
const SYNCED_INPUTS = [
  "path",
  "repoUrl",
  "targetRevision",
  "chart",
  "recursive",
  "valueFiles",
  "values",
  "set",
  "manifests",
  "patches",
  "reuseValues",
  "resetValues",
  "config",
  "prune",
  "syncOptions",
  "ignoreDifferences",
];
const SETTINGS = [
  "createNamespace",
  "adopt",
  "recreate",
  "rollbackOnFailure",
  "grace",
  "pruneProtected",
  "allowEmpty",
  "confirmDeletion",
];
const COMPUTED = ["name", "namespace", "revision", "outcome", "objects", "digest", "instance"];

/** The desired sync. What is left to its default stays as it is, so renaming the resource does not replace the app. */
function toDesired(
  inputs: Inputs,
  before: Pick<Outputs, "name" | "namespace" | "instance">,
  step: LifecycleStep,
): DesiredSync {
  const { kubeconfig: _kubeconfig, name = before.name, namespace = before.namespace, ...rest } = inputs;
  const durations = { grace: parseDurationOption("grace", inputs.grace), timeout: parseTimeout(inputs, step) };
  return { ...rest, ...durations, name, namespace, instance: before.instance };
}

/** Whether only a change of its contents would call for a sync. */
function isSettled(olds: Outputs, news: Inputs): boolean {
  return !isUnfinished(olds.outcome) && findChanged(SYNCED_INPUTS, olds, news).length === 0;
}

async function needsSync(olds: Outputs, news: Inputs, call: ProviderContext): Promise<boolean> {
  if (!isSettled(olds, news)) return true;
  const desired = toDesired(news, olds, "update");
  return !isDeployed(digestContents(await renderSync(desired, call), desired.namespace), olds);
}

/** Previews a chart's update. While some inputs are unknown, the state's stand in for them. */
async function preview(olds: Outputs, news: Inputs): Promise<void> {
  const names = Object.keys(news).filter((name) => !isWhollyKnown(getIn(news, name)));
  if (names.includes("kubeconfig") || names.includes("context")) return;
  const assumed = { ...news, ...Object.fromEntries(names.map((name) => [name, getIn(olds, name)])) };
  const unknown = names.filter((name) => SYNCED_INPUTS.includes(name));
  await withConnection(assumed, parseTimeout(assumed, "update"), (call) =>
    previewChart(toDesired(assumed, olds, "update"), { ...call, unknown }),
  );
}

async function createOrUpdate(desired: DesiredSync, inputs: Inputs, olds: Outputs | undefined, call: ProviderContext) {
  // Other credentials are usual, and only the record tells whether they lead to another cluster.
  const mayHaveMoved = olds && findChanged(["kubeconfig", "context"], olds, inputs).length > 0;
  const hasMoved = mayHaveMoved && (await readAppStatus(desired, call))?.instance !== olds.instance;
  if (!olds || hasMoved) return createSync(desired, call);
  const { revision, outcome, objects, digest, instance } = olds;
  const current = isSettled(olds, inputs) ? { revision, outcome, objects, digest, instance } : undefined;
  return updateSync(desired, call, current);
}

async function deploy(inputs: Inputs, olds: Outputs | undefined): Promise<{ id: string; outs: Outputs }> {
  const step = olds ? "update" : "create";
  const { id, ...result } = await withConnection(inputs, parseTimeout(inputs, step), async (call) => {
    const defaults = { name: inputs.resourceName, namespace: (await call.connect()).namespace };
    const desired = toDesired(inputs, olds ?? defaults, step);
    const { name, namespace } = desired;
    const { observed, problem } = await createOrUpdate(desired, inputs, olds, call);
    return { id: `${name}:${namespace}`, observed: observed && { ...inputs, name, namespace, ...observed }, problem };
  });
  return toProviderResult(id, result);
}

export const syncProvider: dynamic.ResourceProvider<Inputs, Outputs> = {
  check: async (_, news) =>
    checkInputs(news, ["name", "namespace", ...SYNCED_INPUTS, ...SETTINGS], () => {
      checkSource(news, (option) => option);
      for (const step of STEPS) toDesired(news, { name: "", namespace: "" }, step);
    }),

  async diff(_, olds, news) {
    const { name = olds.name, namespace = olds.namespace } = news;
    const replaces = findChanged(["name", "namespace"], olds, { name, namespace });
    const names = Object.keys({ ...olds, ...news }).filter((each) => !COMPUTED.includes(each));
    const isEdited = replaces.length > 0 || findChanged(names, olds, news).length > 0;
    const changes =
      isEdited || (await withConnection(news, parseTimeout(news, "update"), (call) => needsSync(olds, news, call)));
    if (changes && replaces.length === 0) await preview(olds, news);
    // The old app would refuse the new one its objects.
    return { changes, replaces, deleteBeforeReplace: true };
  },

  create: (inputs) => deploy(inputs, undefined),
  update: (_, olds, news) => deploy(news, olds),

  async read(id, olds) {
    if (!olds) return {};
    const desired = toDesired(olds, olds, "update");
    const observed = await withConnection(olds, desired.timeout, (call) => refreshSync(desired, olds, call));
    return observed ? { id, props: withoutUndefined({ ...olds, ...observed }) } : { id: "" };
  },

  delete: (_, olds) =>
    withConnection(olds, parseTimeout(olds, "delete"), (call) => destroySync(toDesired(olds, olds, "delete"), call)),
};
