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
  type ExplainedObject,
  type ExplainRequest,
  type ExplanationNote,
  inspectObjects,
  isAbsent,
  type LastOperation,
} from "./explanation.ts";

export interface LatestRelease {
  /** Helm's JSON. It holds the user's values, so no part of it is shown unless it is chosen by name. */
  readonly release: unknown;
  readonly revision: number;
  /** The last earlier revision that was deployed. */
  readonly lastGood?: number;
}

/** The latest revision that one of Helm's two storage drivers in the cluster has. */
export async function readLatestRelease(
  kind: "Secret" | "ConfigMap",
  request: ExplainRequest,
): Promise<LatestRelease | undefined> {
  const { cluster, catalog, name, namespace, signal } = request;
  const api = catalog.find({ group: "", kind });
  if (!api) return undefined;
  const store = { cluster, release: { name, namespace }, signal };
  const revisions = await listRevisions(store, api);
  const latest = revisions.at(-1);
  const release = latest && (await readRevision(store, latest.version, api));
  return release && { release, revision: latest.version, lastGood: findDeployed(revisions.slice(0, -1))?.version };
}

interface Hook {
  readonly events: readonly string[];
  readonly weight: number;
  /** `Running`, `Succeeded` or `Failed`, once this revision has come to it. */
  readonly phase?: string;
}

interface ReleaseObject extends Manifest {
  readonly hook?: Hook;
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

/**
 * Parses a release's manifest and hooks. Each is placed in its template, with no line, since the rendered text has
 * other lines than the template.
 */
function parseReleaseObjects(
  release: unknown,
  request: ExplainRequest,
): { releaseObjects: ReleaseObject[]; unreadable: string[] } {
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
  const releaseObjects = documents.flatMap(({ text, file = "the release's manifest", hook }) => {
    try {
      return parseManifests(text, file).map(({ object }) => ({
        object: toStoredForm(object, request),
        origin: { file },
        hook,
      }));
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

/**
 * The release's description without secret values. Helm's description quotes the server's errors, and those may quote
 * any value. A part of a name is no secret.
 */
function redactDescription({ release }: LatestRelease, releaseObjects: readonly ReleaseObject[]): string | undefined {
  const names = releaseObjects.map(({ object }) => toKey(toRef(object))).join(" ");
  const values = collectStrings(getIn(release, "config")).filter((value) => !names.includes(value));
  const asSecret = { apiVersion: "v1", kind: "Secret", metadata: {}, data: { ...values.map(toBase64) } };
  const description = getText(release, "info", "description");
  return description && createRedactor([asSecret, ...releaseObjects.map(({ object }) => object)])(description);
}

function toLastOperation(stored: LatestRelease, releaseObjects: readonly ReleaseObject[]): LastOperation {
  const { release, revision } = stored;
  const chart = ["name", "version"].flatMap((key) => getText(release, "chart", "metadata", key) ?? []).join(" ");
  return {
    status: getText(release, "info", "status") ?? "unknown",
    revision: String(revision),
    source: chart ? `chart ${chart}` : undefined,
    message: redactDescription(stored, releaseObjects),
    startedAt: getText(release, "info", "last_deployed") || undefined,
  };
}

function noteStatus(
  status: string,
  { lastGood }: LatestRelease,
  { name, namespace }: ExplainRequest,
): ExplanationNote[] {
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

/**
 * Whether a hook holds the release back. Helm applies nothing of a release's manifest until the hooks before it have
 * succeeded.
 */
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

export async function explainRelease(
  driver: "Secret" | "ConfigMap",
  request: ExplainRequest,
): Promise<Diagnosis | undefined> {
  const stored = await readLatestRelease(driver, request);
  if (!stored) return undefined;
  const { name, namespace } = request;
  const { releaseObjects, unreadable } = parseReleaseObjects(stored.release, request);
  const operation = toLastOperation(stored, releaseObjects);
  // A live hook that this revision has not run is left from an earlier one.
  const current = releaseObjects.filter(({ hook }) => !hook || hook.phase);
  const refs = current.map(({ object }) => toRef(object));
  const labelSelector = "app.kubernetes.io/managed-by=Helm";
  const inspections = await inspectObjects(request, refs, { labelSelector, manifests: releaseObjects });
  const inspected = current.flatMap((releaseObject, index) =>
    inspections[index] ? { ...releaseObject, ...inspections[index] } : [],
  );

  const isLeaving = operation.status.startsWith("uninstall");
  const isHeld = inspected.some(isHolding);
  const objects = inspected.flatMap((each): ExplainedObject[] => {
    const { ref, hook, verdict } = each;
    if (isAbsent(each) && (hook || isLeaving)) return [];
    const held = isHeld && isAbsent(each);
    return [{ ref, hook: Boolean(hook), held, verdict }];
  });
  const notes = [
    ...unreadable.map((file) => ({
      problem: false,
      message: `What ${file} gave cannot be parsed, so it was not checked.`,
    })),
    ...noteFailedHooks(inspected, namespace),
    ...noteStatus(operation.status, stored, request),
  ];
  return {
    type: "release",
    name,
    namespace,
    operation,
    objects,
    deadlocks: findHookDeadlocks(inspected, namespace),
    notes,
  };
}
