import { APP_LABEL } from "../../core/app.ts";
import { formatRef } from "../../core/identity.ts";
import { readDeployedApp } from "../../engine/history/deployed.ts";
import { type AppSummary, readSummary } from "../../engine/status.ts";
import { createSyncTarget } from "../../engine/target.ts";
import type { RecordHead } from "../../record/state.ts";
import { readRecord } from "../../record/store.ts";
import { type Diagnosis, type ExplainRequest, inspectObjects, isAbsent, noteForeignFields } from "./explanation.ts";

function noteOutcome({ operation, outcome, by }: AppSummary): Diagnosis["notes"] {
  if (outcome === "succeeded") return [];
  if (outcome === "running") return [{ problem: false, message: `A ${operation} by ${by} is running now.` }];
  if (operation === "delete") {
    return [{ problem: true, message: "The app's deletion did not finish.", remedy: "run fairlead delete again" }];
  }
  const message = "The last sync did not succeed, so objects that it did not reach may be of an earlier revision.";
  return [{ problem: true, message, remedy: "sync again, once any cause is mended", isAboutLastSync: true }];
}

function noteHelmRevision({ revision, renders = [] }: RecordHead): Diagnosis["notes"][number] {
  const message = `Helm has changed the release since Fairlead deployed revision ${revision}.`;
  const release = renders[0]?.release;
  const remedy =
    release && `for Helm's hooks and status, run fairlead why release/${release.name} -n ${release.namespace}`;
  return { problem: false, message, remedy };
}

export async function explainApp(request: ExplainRequest): Promise<Diagnosis | undefined> {
  const { cluster, catalog, name, namespace, signal } = request;
  const app = { name, namespace };
  const stored = await readRecord(cluster, app, signal);
  if (!stored) return undefined;
  const deployed = await readDeployedApp(createSyncTarget(cluster, app), { stored, catalog }, signal);
  const { head, inventory: entries, isFromHelm } = deployed;
  const refs = entries.map(({ ref }) => ref);
  const [summary, inspections] = await Promise.all([
    readSummary(cluster, app, head, signal),
    inspectObjects(request, refs, `${APP_LABEL}=${name}`),
  ]);
  const objects = inspections.flatMap((inspection, index) => {
    const { ref, verdict } = inspection;
    const { hook = false, uid, wave = 0, left, expires, release } = entries[index] ?? {};
    const held = isAbsent(inspection) && !uid && !(release && summary.outcome === "succeeded");
    // A hook is not meant to last, and what has left the manifests says nothing of this revision.
    if (left || ((hook || expires) && isAbsent(inspection))) return [];
    const stage = hook ? undefined : ({ phase: "Sync", wave } as const);
    const isDeleted = isAbsent(inspection) && !held;
    return [{ ref, hook, stage, held, verdict: isDeleted ? { remedy: "sync again", ...verdict } : verdict }];
  });
  const { outcome, revision, source, message, startedAt, finishedAt } = summary;
  const operation = { status: outcome, revision: String(revision), source, message, startedAt, finishedAt };
  const unpruned = inspections.flatMap(({ ref, live }, at) =>
    live && entries[at]?.left ? formatRef(ref, namespace) : [],
  );
  const notes = [...noteOutcome(summary), ...noteForeignFields(inspections)];
  if (isFromHelm) notes.push(noteHelmRevision(stored.state));
  if (unpruned.length > 0) notes.push({ problem: false, message: `No longer declared: ${unpruned.join(", ")}.` });
  return { type: "app", name, namespace, operation, objects, deadlocks: [], notes };
}
