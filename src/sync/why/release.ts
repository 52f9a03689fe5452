import { lacksOf, type Stuck } from "../../plan/stuck.ts";
import { FairleadError } from "../../resource/errors.ts";
import { formatRef, keyOf, refOf } from "../../resource/identity.ts";
import { at, fieldsAt, isFields, listAt, numberAt, textAt, textsAt } from "../../resource/json.ts";
import { CLAIM } from "../../resource/kinds.ts";
import type { KubeObject, Manifest } from "../../resource/object.ts";
import { redactorFor } from "../../resource/redact.ts";
import { parseManifests } from "../../source/parse.ts";
import type { Inspection } from "../inspect.ts";
import type { Account, ExplainedObject, LastOperation, Note } from "./explanation.ts";
import { readRelease, type StoredRelease } from "./helm-storage.ts";
import { examine, type Inquiry, isAbsent } from "./inquiry.ts";

interface Hook {
  readonly events: readonly string[];
  readonly weight: number;
  /** `Running`, `Succeeded` or `Failed`, once this revision has come to it. */
  readonly phase?: string;
}

interface Part extends Manifest {
  readonly hook?: Hook;
}

type Examined = Part & Inspection;

const encoded = (text: string): string => Buffer.from(text).toString("base64");

/** As the cluster would hold it: in its namespace, and a Secret with its values in `data`. */
function asStored(object: KubeObject, { catalog, namespace: home }: Inquiry): KubeObject {
  const namespaced = catalog.find(refOf(object))?.namespaced ?? true;
  const metadata = { ...object.metadata, namespace: namespaced ? object.metadata.namespace || home : undefined };
  const plain = Object.entries(fieldsAt(object, "stringData")).map(([key, value]) => [key, encoded(String(value))]);
  const data = plain.length > 0 && { data: { ...fieldsAt(object, "data"), ...Object.fromEntries(plain) } };
  return { ...object, metadata, ...data };
}

/** Each is placed in its template, with no line, since the rendered text has other lines than the template. */
function partsOf(release: unknown, inquiry: Inquiry): { parts: Part[]; unreadable: string[] } {
  const documents = [
    ...(textAt(release, "manifest") ?? "")
      .split(/^---\n(?=# Source: )/m)
      .map((text) => ({ text, file: /^# Source: (.*)/.exec(text)?.[1], hook: undefined })),
    ...listAt(release, "hooks").map((hook) => ({
      text: textAt(hook, "manifest") ?? "",
      file: textAt(hook, "path"),
      hook: {
        events: textsAt(hook, "events"),
        weight: numberAt(hook, "weight") ?? 0,
        phase: textAt(hook, "last_run", "phase") || undefined,
      },
    })),
  ];
  const unreadable: string[] = [];
  const parts = documents.flatMap(({ text, file = "the release's manifest", hook }) => {
    try {
      return parseManifests(text, file).map(({ object }) => ({
        object: asStored(object, inquiry),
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
  return { parts, unreadable };
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isFields(value) ? Object.values(value).flatMap(textsIn) : [];
}

/** Helm's description quotes the server's errors, and those may quote any value. A part of a name is no secret. */
function describe({ release }: StoredRelease, parts: readonly Part[]): string | undefined {
  const names = parts.map(({ object }) => keyOf(refOf(object))).join(" ");
  const values = textsIn(at(release, "config")).filter((value) => !names.includes(value));
  const asSecret = { apiVersion: "v1", kind: "Secret", metadata: {}, data: { ...values.map(encoded) } };
  const description = textAt(release, "info", "description");
  return description && redactorFor([asSecret, ...parts.map(({ object }) => object)])(description);
}

function operationOf(stored: StoredRelease, parts: readonly Part[]): LastOperation {
  const { release, revision } = stored;
  const chart = ["name", "version"].flatMap((key) => textAt(release, "chart", "metadata", key) ?? []).join(" ");
  return {
    status: textAt(release, "info", "status") ?? "unknown",
    revision: String(revision),
    source: chart ? `chart ${chart}` : undefined,
    message: describe(stored, parts),
    startedAt: textAt(release, "info", "last_deployed") || undefined,
  };
}

function statusNotes(status: string, { lastGood }: StoredRelease, { name, namespace }: Inquiry): Note[] {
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

function hookNotes(examined: readonly Examined[], home: string): Note[] {
  return examined
    .filter((each) => each.hook?.phase === "Failed" && isAbsent(each))
    .map(({ ref }) => ({
      problem: true,
      message: `The hook ${formatRef(ref, home)} failed, and no longer exists.`,
      remedy: "to see why next time, take hook-failed out of its helm.sh/hook-delete-policy",
    }));
}

/** Helm applies nothing of a release's manifest until the hooks before it have succeeded. */
function isHolding({ hook }: Part): boolean {
  const isEarly = hook?.events.some((event) => /^pre-(install|upgrade|rollback)$/.test(event)) ?? false;
  return isEarly && (hook?.phase === "Running" || hook?.phase === "Failed");
}

function deadlocksOf(examined: readonly Examined[], home: string): Stuck[] {
  const absent = new Set(examined.filter((each) => !each.hook && isAbsent(each)).map(({ ref }) => keyOf(ref)));
  return examined.filter(isHolding).flatMap(({ ref, verdict, hook }) => {
    const lacking = lacksOf(verdict).filter(({ subject }) => absent.has(keyOf(subject)));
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

export async function explainRelease(driver: "Secret" | "ConfigMap", inquiry: Inquiry): Promise<Account | undefined> {
  const stored = await readRelease(driver, inquiry);
  if (!stored) return undefined;
  const { name, namespace } = inquiry;
  const { parts, unreadable } = partsOf(stored.release, inquiry);
  const operation = operationOf(stored, parts);
  // A live hook that this revision has not run is left from an earlier one.
  const current = parts.filter(({ hook }) => !hook || hook.phase);
  const refs = current.map(({ object }) => refOf(object));
  const labelSelector = "app.kubernetes.io/managed-by=Helm";
  const inspections = await examine(inquiry, refs, { labelSelector, manifests: parts });
  const examined = current.flatMap((part, index) => (inspections[index] ? { ...part, ...inspections[index] } : []));

  const isLeaving = operation.status.startsWith("uninstall");
  const isHeld = examined.some(isHolding);
  const objects = examined.flatMap((each): ExplainedObject[] => {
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
    ...hookNotes(examined, namespace),
    ...statusNotes(operation.status, stored, inquiry),
  ];
  return { type: "release", name, namespace, operation, objects, deadlocks: deadlocksOf(examined, namespace), notes };
}
