import { annotated } from "../resource/app.ts";
import { keyOf, kindKey, type ObjectRef, refOf } from "../resource/identity.ts";
import { at, digestOf, numberAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Declared } from "./declared.ts";

/** On a hook: `<operation>/<phase>/<digest of its manifest>`, by which a later run knows it. */
const MARK = "fairlead.dev/operation";
const MAX_NAME = 63;

export function endsByItself(ref: ObjectRef): boolean {
  return ["batch/Job", "Pod"].includes(kindKey(ref));
}

/** What an object is called in a phase of an operation. A hook with `generateName` is named as Argo CD does. */
export function refIn(
  { ref, object }: Declared,
  phase: string,
  digest: string,
  { startedAt, namedAt = startedAt }: { readonly startedAt: string; readonly namedAt?: string },
): ObjectRef {
  if (object.metadata.name) return ref;
  const suffix = `${digest.slice(0, 7)}-${phase.toLowerCase()}-${Math.floor(Date.parse(namedAt) / 1000)}`;
  const room = MAX_NAME - suffix.length;
  // Two long prefixes may differ only in what is cut off.
  const prefix = ref.name.length > room ? `${ref.name.slice(0, room - 7)}${digestOf(ref.name).slice(0, 6)}-` : ref.name;
  return { ...ref, name: `${prefix}${suffix}` };
}

function signatureOf({ digest }: Declared, phase: string): string {
  return `/${phase}/${digest.slice(0, 12)}`;
}

export function marked(object: KubeObject, hook: Declared, phase: string, operation: string): KubeObject {
  return annotated(object, { [MARK]: `${operation}${signatureOf(hook, phase)}` });
}

/** Whether a live object was made from this marked one, and so in the same phase of the same operation. */
export function isMadeFrom(live: KubeObject, sent: KubeObject): boolean {
  const mark = sent.metadata.annotations?.[MARK];
  return mark !== undefined && live.metadata.annotations?.[MARK] === mark && keyOf(refOf(live)) === keyOf(refOf(sent));
}

/** Whether a Job or a pod is at work, and has had no failure. */
export function isAtWork(live: KubeObject): boolean {
  if (live.metadata.deletionTimestamp || !endsByItself(refOf(live))) return false;
  if (live.kind === "Pod") return at(live, "status", "phase") === "Running";
  return Boolean(numberAt(live, "status", "ready")) && !numberAt(live, "status", "failed");
}

/**
 * Whether a live object is this hook's run: this operation made it, or an earlier one made it from the same manifest
 * and it is still at work. Killing a migration to start the same one again helps nobody.
 */
export function isRunOf(live: KubeObject, hook: Declared, phase: string, operation: string): boolean {
  const mark = live.metadata.annotations?.[MARK] ?? "";
  const signature = signatureOf(hook, phase);
  return mark === `${operation}${signature}` || (mark.endsWith(signature) && isAtWork(live));
}
