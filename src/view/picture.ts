import type { Application } from "../application/application.ts";
import { survey } from "../observe/survey.ts";
import { stepId } from "../plan/declared.ts";
import { refIn } from "../plan/hooks.ts";
import { FairleadError } from "../resource/errors.ts";
import { keyOf } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { compare } from "../sync/compare.ts";
import { historyOf, summaryOf } from "../sync/status.ts";
import { explainApp } from "../sync/why/app.ts";
import { explainApplication } from "../sync/why/application.ts";
import type { Explanation } from "../sync/why/explanation.ts";
import { explanationOf } from "../sync/why/why.ts";
import { type Dossier, NotFound } from "./dossier.ts";
import { graphOf, type HookRun } from "./graph.ts";
import type { Picture, SyncStatus, Target } from "./model.ts";
import { historyOfApp, historyOfApplication, rowOfApp, rowOfApplication } from "./rows.ts";

/** An app at one moment. */
export interface Sitting {
  readonly dossier: Dossier;
  readonly explanation: Explanation;
  readonly picture: Picture;
}

const IN_A_SYNC = ["PreSync", "Sync", "PostSync"];

function hooksOf({ stored, revision }: Dossier): HookRun[] {
  if (!stored || !revision) return [];
  const { digest, operation, trace } = stored.state;
  const failed = new Set(trace?.objects.flatMap(({ ref, state }) => (state === "failed" ? keyOf(ref) : [])));
  return revision.declared.flatMap((each) => {
    const { hook, phases, wave } = each.placement;
    return (hook ? phases.filter((phase) => IN_A_SYNC.includes(phase)) : []).map((phase) => {
      const ref = refIn(each, phase, digest, operation);
      const isDone = operation.outcome === "succeeded" || operation.hooksDone.includes(stepId(each, phase));
      return { ref, stage: { phase, wave }, state: isDone ? "ready" : failed.has(keyOf(ref)) ? "failed" : "held" };
    });
  });
}

async function manifestsOf(
  dossier: Dossier,
  { objects, name }: Explanation,
  signal: AbortSignal,
): Promise<readonly KubeObject[]> {
  const { site, catalog, revision } = dossier;
  if (revision) return revision.declared.map(({ object }) => object);
  const wanted = objects.map(({ ref }) => ({ ref, essential: false }));
  const labelSelector = `app.kubernetes.io/instance=${name}`;
  return (await survey(wanted, { cluster: site.cluster, catalog, labelSelector, signal })).objects;
}

/** Against its last manifests. Undefined if that cannot be told, as by a user who may not make a dry run. */
async function differingInApp({ site, revision }: Dossier, signal: AbortSignal): Promise<Set<string> | undefined> {
  try {
    const { objects } = revision ? await compare(site, { ...revision.order, signal }) : { objects: undefined };
    return objects && new Set(objects.flatMap(({ ref, state }) => (/drifted|changed/.test(state) ? keyOf(ref) : [])));
  } catch (error) {
    if (error instanceof FairleadError && error.code !== "unreachable") return undefined;
    throw error;
  }
}

function differingInApplication({ status }: Application): Set<string> {
  const differing = (status?.resources ?? []).filter((each) => each.status === "OutOfSync");
  return new Set(differing.map(({ group = "", kind, namespace, name }) => keyOf({ group, kind, namespace, name })));
}

export async function sit(dossier: Dossier, { name, namespace }: Target, signal: AbortSignal): Promise<Sitting> {
  const { site, catalog, application, stored } = dossier;
  const { cluster, app } = site;
  const [account, differing] = await Promise.all([
    (application ? explainApplication : explainApp)({
      cluster,
      catalog,
      name,
      namespace,
      signal,
      manifests: dossier.revision?.declared,
    }),
    application ? differingInApplication(application) : differingInApp(dossier, signal),
  ]);
  if (!account) throw new NotFound(`${name} has been deleted.`);
  const explanation = explanationOf(account);
  const { objects, operation, destination, notes, deadlocks } = explanation;
  // A release that keeps no trace passes an old one on.
  const trace = stored?.state.trace?.revision === stored?.state.revision ? stored?.state.trace : undefined;
  const graph = graphOf({
    ...{ objects, differing: differing ?? new Set(), moves: trace?.moves ?? [] },
    hooks: destination?.cluster ? [] : hooksOf(dossier),
    manifests: await manifestsOf(dossier, explanation, signal),
  });
  const common = { ...graph, operation, destination, notes, deadlocks, trace };
  if (application || !stored) {
    if (!application) throw new NotFound(`${name} has been deleted.`);
    const picture = {
      ...common,
      row: rowOfApplication(application),
      history: historyOfApplication(application, operation?.message),
    };
    return { dossier, explanation, picture };
  }
  const sync: SyncStatus = differing ? (differing.size > 0 ? "OutOfSync" : "Synced") : "Unknown";
  const [summary, revisions = []] = await Promise.all([
    summaryOf(cluster, app, stored.state, signal),
    historyOf(cluster, app, signal),
  ]);
  const picture = { ...common, row: rowOfApp(summary, sync, graph), history: historyOfApp(revisions) };
  return { dossier, explanation, picture };
}
