/** Explains a Helm release, from what Helm has stored and the live objects. */

import { type ForeignDeadlock, findMissingCauses } from "../../argo/hazards/deadlocks.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRef, toKey, toRef } from "../../core/identity.ts";
import { getFields, getIn, getList, getNumber, getText, getTexts, isFields } from "../../core/json.ts";
import { CLAIM } from "../../core/kinds.ts";
import type { KubeObject, Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import type { Inspection } from "../../engine/watch/inspect.ts";
import { findDeployed } from "../../release/state.ts";
import { listRevisions, readRevision } from "../../release/storage.ts";
import { parseManifests } from "../../source/parse/manifests.ts";
import {
  type Diagnosis,
  type ExplainRequest,
  type ExplanationNote,
  inspectObjects,
  isAbsent,
  type LastOperation,
} from "./explanation.ts";

interface ReleaseObject extends Manifest {
  /** Its `phase` is `Running`, `Succeeded` or `Failed`, once this revision has come to it. */
  readonly hook?: { readonly events: readonly string[]; readonly weight: number; readonly phase?: string };
}

type InspectedObject = ReleaseObject & Inspection;

const toBase64 = (text: string): string => Buffer.from(text).toString("base64");

/** An object as the cluster would hold it: in its namespace, and a Secret with its values in `data`. */
function toStoredForm(object: KubeObject, { catalog, namespace: home }: ExplainRequest): KubeObject {
  const namespaced = catalog.find(toRef(object))?.namespaced ?? true;
  const metadata = { ...object.metadata, namespace: namespaced ? object.metadata.namespace || home : undefined };
  const plain = Object.entries(getFields(object, "stringData")).map(([key, value]) => [key, toBase64(String(value))]);
  const data = plain.length > 0 && { data: { ...getFields(object, "data"), ...Object.fromEntries(plain) } };
  return { ...object, metadata, ...data };
}

/** Parses a release's manifest and hooks. Their origins have no line, as a template's lines are not the output's. */
function parseReleaseObjects(release: unknown, request: ExplainRequest) {
  const documents = [
    ...(getText(release, "manifest") ?? "")
      .split(/^---\n(?=# Source: )/m)
      .map((text) => ({ text, file: /^# Source: (.*)/.exec(text)?.[1], hook: undefined })),
    ...getList(release, "hooks").map((hook) => ({
      text: getText(hook, "manifest") ?? "",
      file: getText(hook, "path"),
      hook: {
        events: getTexts(hook, "events"),
        weight: getNumber(hook, "weight") ?? 0,
        phase: getText(hook, "last_run", "phase") || undefined,
      },
    })),
  ];
  const unreadable: string[] = [];
  const releaseObjects = documents.flatMap(({ text, file = "the release's manifest", hook }): ReleaseObject[] => {
    try {
      const objects = parseManifests(text, file).map(({ object }) => toStoredForm(object, request));
      return objects.map((object) => ({ object, origin: { file }, hook }));
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      // Its message may quote a value.
      unreadable.push(file);
      return [];
    }
  });
  return { releaseObjects, unreadable };
}

function collectStrings(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isFields(value) ? Object.values(value).flatMap(collectStrings) : [];
}

/** Helm's description quotes the server's errors, which may quote any value. A part of a name is no secret. */
function redactDescription(release: unknown, releaseObjects: readonly ReleaseObject[]): string | undefined {
  const names = releaseObjects.map(({ object }) => toKey(toRef(object))).join(" ");
  const values = collectStrings(getIn(release, "config")).filter((value) => !names.includes(value));
  const asSecret = { apiVersion: "v1", kind: "Secret", metadata: {}, data: { ...values.map(toBase64) } };
  const description = getText(release, "info", "description");
  return description && createRedactor([asSecret, ...releaseObjects.map(({ object }) => object)])(description);
}

function toLastOperation(release: unknown, revision: number, releaseObjects: readonly ReleaseObject[]): LastOperation {
  const chart = ["name", "version"].flatMap((key) => getText(release, "chart", "metadata", key) ?? []).join(" ");
  return {
    status: getText(release, "info", "status") ?? "unknown",
    revision: String(revision),
    source: chart ? `chart ${chart}` : undefined,
    message: redactDescription(release, releaseObjects),
    startedAt: getText(release, "info", "last_deployed") || undefined,
  };
}

/** `lastGood` is the last earlier revision that was deployed. */
function noteStatus(status: string, { name, namespace }: ExplainRequest, lastGood?: number): ExplanationNote[] {
  const back = `helm ${lastGood ? `rollback ${name} ${lastGood}` : `uninstall ${name}`} -n ${namespace}`;
  if (status.startsWith("pending-")) {
    const message = `The release is ${status}: helm is still running, or was killed. Until that ends, Helm refuses to upgrade it.`;
    return [{ problem: true, message, remedy: `if no helm is running, ${back}` }];
  }
  if (status === "failed") {
    const remedy = `upgrade it once any cause is mended${lastGood ? `, or ${back}` : ""}`;
    return [{ problem: true, message: "Helm has marked this revision as failed.", remedy }];
  }
  if (status === "uninstalling") return [{ problem: true, message: "The release's removal has not finished." }];
  if (status !== "uninstalled") return [];
  return [{ problem: false, message: "The release is uninstalled, and only its history is kept." }];
}

function noteFailedHooks(inspected: readonly InspectedObject[], home: string): ExplanationNote[] {
  return inspected
    .filter((each) => each.hook?.phase === "Failed" && isAbsent(each))
    .map(({ ref }) => ({
      problem: true,
      message: `The hook ${formatRef(ref, home)} failed, and no longer exists.`,
      remedy: "to see why next time, take hook-failed out of its helm.sh/hook-delete-policy",
    }));
}

/** Whether a hook holds the release back. Helm applies no manifest until the hooks before it have succeeded. */
function isHolding({ hook }: ReleaseObject): boolean {
  const isEarly = hook?.events.some((event) => /^pre-(install|upgrade|rollback)$/.test(event)) ?? false;
  return isEarly && (hook?.phase === "Running" || hook?.phase === "Failed");
}

function findHookDeadlocks(inspected: readonly InspectedObject[], home: string): ForeignDeadlock[] {
  const absent = new Set(inspected.filter((each) => !each.hook && isAbsent(each)).map(({ ref }) => toKey(ref)));
  return inspected.filter(isHolding).flatMap(({ ref, verdict, hook }) => {
    const lacking = findMissingCauses(verdict).filter(({ subject }) => absent.has(toKey(subject)));
    const [waiter, events] = [formatRef(ref, home), hook?.events.join(",")];
    const weight = `helm.sh/hook-weight: "${(hook?.weight ?? 0) - 1}"`;
    return [...new Set(lacking.map(({ subject }) => formatRef(subject, home)))].map((name) => ({
      cycle: [
        `${waiter} (${events} hook) needs ${name}, which does not exist`,
        `${name} is not applied until ${waiter} has finished`,
      ],
      // As a hook, a claim would be deleted with its data whenever the hooks run.
      fix: name.startsWith(`${CLAIM}/`)
        ? `set helm.sh/hook: ${events?.replaceAll("pre-", "post-")} on ${waiter}`
        : `set helm.sh/hook: ${events} and ${weight} on ${name}, or on a copy for the hook`,
    }));
  });
}

/** Explains the latest revision that one of Helm's two storage drivers in the cluster has. */
export async function explainRelease(driver: string, request: ExplainRequest): Promise<Diagnosis | undefined> {
  const { cluster, catalog, name, namespace, signal } = request;
  const api = catalog.find({ group: "", kind: driver });
  if (!api) return undefined;
  const store = { cluster, release: { name, namespace }, signal };
  const revisions = await listRevisions(store, api);
  const latest = revisions.at(-1);
  // It holds the user's values, so no part of it is shown unless it is chosen by name.
  const release = latest && (await readRevision(store, latest.version, api));
  if (!release) return undefined;
  const { releaseObjects, unreadable } = parseReleaseObjects(release, request);
  const operation = toLastOperation(release, latest.version, releaseObjects);
  // A live hook that this revision has not run is left from an earlier one.
  const current = releaseObjects.filter(({ hook }) => !hook || hook.phase);
  const refs = current.map(({ object }) => toRef(object));
  const labelSelector = "app.kubernetes.io/managed-by=Helm";
  const inspections = await inspectObjects({ ...request, manifests: releaseObjects }, refs, labelSelector);
  const inspected = current.flatMap((releaseObject, index) =>
    inspections[index] ? { ...releaseObject, ...inspections[index] } : [],
  );

  const isLeaving = operation.status.startsWith("uninstall");
  const isHeld = inspected.some(isHolding);
  const objects = inspected.flatMap((each) => {
    const { ref, hook, verdict } = each;
    if (isAbsent(each) && (hook || isLeaving)) return [];
    return [{ ref, hook: Boolean(hook), held: isHeld && isAbsent(each), verdict }];
  });
  const notes = [
    ...unreadable.map((file) => ({
      problem: false,
      message: `What ${file} gave cannot be parsed, so it was not checked.`,
    })),
    ...noteFailedHooks(inspected, namespace),
    ...noteStatus(operation.status, request, findDeployed(revisions.slice(0, -1))?.version),
  ];
  const deadlocks = findHookDeadlocks(inspected, namespace);
  return { type: "release", name, namespace, operation, objects, deadlocks, notes };
}
