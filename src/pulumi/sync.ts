import type { dynamic } from "@pulumi/pulumi";
import type { Client } from "../index.ts";
import { type Attempt, type Creation, isUnfinished, millisecondsOf } from "../provision/attempt.ts";
import { contentsOf, isDeployed } from "../provision/ledger.ts";
import { previewChart } from "../provision/preview.ts";
import { checkSource, renderingOf } from "../provision/rendering.ts";
import {
  createSync,
  deleteSync,
  readSync,
  recordOf,
  type SyncFacts,
  type SyncWish,
  settingFor,
  updateSync,
} from "../provision/sync.ts";
import { at } from "../resource/json.ts";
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
import type { Labelled, SyncInputs, SyncOutputs } from "./options.ts";

type Inputs = SyncInputs & Labelled;
type Outputs = SyncOutputs & Labelled;
type Step = Parameters<typeof timeoutIn>[1];

/** A change to one of these is synced. The others only say how. */
const DECISIVE = [
  ...["path", "repoUrl", "targetRevision", "chart", "recursive", "valueFiles", "values", "set", "manifests"],
  ...["patches", "reuseValues", "resetValues", "config", "prune", "syncOptions", "ignoreDifferences"],
];
const SETTINGS = [
  ...["createNamespace", "adopt", "recreate", "rollbackOnFailure", "grace"],
  ...["pruneProtected", "allowEmpty", "confirmDeletion"],
];
const COMPUTED = ["name", "namespace", "revision", "outcome", "objects", "digest", "instance"];

/** What is left to its default stays as it is, so that renaming the resource does not replace the app. */
function wishOf(inputs: Inputs, before: Pick<Outputs, "name" | "namespace" | "instance">, step: Step): SyncWish {
  const { kubeconfig: _kubeconfig, name = before.name, namespace = before.namespace, ...rest } = inputs;
  const durations = { grace: millisecondsOf("grace", inputs.grace), timeout: timeoutIn(inputs, step) };
  return { ...rest, ...durations, name, namespace, instance: before.instance };
}

/** Whether only a change of its contents would call for a sync. */
function isSettled(olds: Outputs, news: Inputs): boolean {
  return !isUnfinished(olds.outcome) && changedAmong(DECISIVE, olds, news).length === 0;
}

async function needsSync(
  olds: Outputs,
  news: Inputs,
  client: () => Promise<Client>,
  occasion: Creation,
): Promise<boolean> {
  if (!isSettled(olds, news)) return true;
  const wish = wishOf(news, olds, "update");
  return !isDeployed(contentsOf(await renderingOf(wish, settingFor(client, wish, occasion)), wish.namespace), olds);
}

/** While some inputs are unknown, the state's stand in for them. */
async function preview(olds: Outputs, news: Inputs): Promise<void> {
  const names = Object.keys(news).filter((name) => !isWhollyKnown(at(news, name)));
  if (names.includes("kubeconfig") || names.includes("context")) return;
  const assumed = { ...news, ...Object.fromEntries(names.map((name) => [name, at(olds, name)])) };
  const unknown = names.filter((name) => DECISIVE.includes(name));
  await connected(assumed, timeoutIn(assumed, "update"), (client, occasion) =>
    previewChart(client, wishOf(assumed, olds, "update"), { ...occasion, unknown }),
  );
}

async function attempt(
  wish: SyncWish,
  inputs: Inputs,
  olds: Outputs | undefined,
  client: Client,
  occasion: Creation,
): Promise<Attempt<SyncFacts>> {
  // Other credentials are usual, and only the record tells whether they lead to another cluster.
  const mayHaveMoved = olds && changedAmong(["kubeconfig", "context"], olds, inputs).length > 0;
  const hasMoved = mayHaveMoved && (await recordOf(client, wish, occasion.signal))?.instance !== olds.instance;
  if (!olds || hasMoved) return createSync(client, wish, occasion);
  const { revision, outcome, objects, digest, instance } = olds;
  const standing = isSettled(olds, inputs) ? { revision, outcome, objects, digest, instance } : undefined;
  return updateSync(client, wish, occasion, standing);
}

async function deploy(inputs: Inputs, olds: Outputs | undefined): Promise<{ id: string; outs: Outputs }> {
  const step = olds ? "update" : "create";
  const { name, namespace, facts, problem } = await connected(
    inputs,
    timeoutIn(inputs, step),
    async (open, occasion) => {
      const client = await open();
      const wish = wishOf(inputs, olds ?? { name: inputs.resourceName, namespace: client.namespace }, step);
      return { ...wish, ...(await attempt(wish, inputs, olds, client, occasion)) };
    },
  );
  return concluded(`${name}:${namespace}`, { facts: facts && { ...inputs, name, namespace, ...facts }, problem });
}

export const syncProvider: dynamic.ResourceProvider<Inputs, Outputs> = {
  check: async (_, news) =>
    failuresOf(() => {
      checkNames(news, ["name", "namespace", ...DECISIVE, ...SETTINGS]);
      if (!isWhollyKnown(news)) return;
      checkSource(news, (option) => option);
      for (const step of ["create", "update", "delete"] as const) wishOf(news, { name: "", namespace: "" }, step);
    }),

  async diff(_, olds, news) {
    const { name = olds.name, namespace = olds.namespace } = news;
    const replaces = changedAmong(["name", "namespace"], olds, { name, namespace });
    const names = Object.keys({ ...olds, ...news }).filter((each) => !COMPUTED.includes(each));
    const isEdited = replaces.length > 0 || changedAmong(names, olds, news).length > 0;
    const changes =
      isEdited ||
      (await connected(news, timeoutIn(news, "update"), (client, occasion) => needsSync(olds, news, client, occasion)));
    if (changes && replaces.length === 0) await preview(olds, news);
    // The old app would refuse the new one its objects.
    return { changes, replaces, deleteBeforeReplace: true };
  },

  create: (inputs) => deploy(inputs, undefined),
  update: (_, olds, news) => deploy(news, olds),

  async read(id, olds) {
    if (!olds) return {};
    const wish = wishOf(olds, olds, "update");
    const facts = await connected(olds, wish.timeout, async (client, occasion) =>
      readSync(await client(), wish, olds, occasion),
    );
    return facts ? { id, props: plain({ ...olds, ...facts }) } : { id: "" };
  },

  delete: (_, olds) =>
    connected(olds, timeoutIn(olds, "delete"), async (client, occasion) =>
      deleteSync(await client(), wishOf(olds, olds, "delete"), occasion),
    ),
};
