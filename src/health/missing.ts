import { formatRef, keyOf, kindKey, type ObjectRef } from "../resource/identity.ts";
import { textAt } from "../resource/json.ts";
import { hasKey, STORAGE_CLASS } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { isConfiguration, productOf, type Reference, referencesOf, SECRET_PRODUCERS } from "../resource/references.ts";
import { lookUp } from "../resource/view.ts";
import { type Context, type Finding, finding } from "./finding.ts";

/** Few enough to list, and easy to misspell. */
const CLASSES = [STORAGE_CLASS, "scheduling.k8s.io/PriorityClass", "node.k8s.io/RuntimeClass"];

function alternatives(ref: ObjectRef, { view }: Context): string {
  const others = CLASSES.includes(kindKey(ref)) ? view.find({ kind: kindKey(ref) }) : undefined;
  if (!others) return "";
  const names = others.map(({ metadata }) => metadata.name).sort();
  return ` (the cluster has${names.length > 0 ? `: ${names.join(", ")}` : " none"})`;
}

function producerOf(ref: ObjectRef, { view }: Context): KubeObject | undefined {
  if (kindKey(ref) !== "Secret") return undefined;
  return SECRET_PRODUCERS.flatMap((kind) => view.find({ kind, namespace: ref.namespace }) ?? []).find(
    (producer) => productOf(producer)?.name === ref.name,
  );
}

export function objectMissing(ref: ObjectRef, context: Context): Finding {
  const producer = producerOf(ref, context);
  const field = { value: ref.name };
  if (!producer) return finding("ObjectMissing", ref, `does not exist${alternatives(ref, context)}`, { field });
  const maker = `${producer.kind}/${producer.metadata.name}`;
  return finding("ObjectMissing", ref, `has not been made by ${maker}`, { remedy: `see why ${maker} is not ready` });
}

/** The finding on an absent object that a hook may have made, had its containers run. */
function excuseInRehearsal(ref: ObjectRef, { rehearsal, hookProducts }: Context): Finding | undefined {
  const hook = rehearsal ? hookProducts?.get(keyOf(ref)) : undefined;
  if (!hook) return undefined;
  return finding(
    "Rehearsal",
    ref,
    `may be made by the hook ${hook.kind}/${hook.name}, which a rehearsal does not really run`,
  );
}

function unmet({ to, keys, path }: Reference, from: KubeObject, context: Context): Finding[] | undefined {
  const target = lookUp(context.view, to);
  if (target === "unknown") return undefined;
  if (target === "absent") return [excuseInRehearsal(to, context) ?? objectMissing(to, context)];
  const remedy = `add the key to ${formatRef(to)}, or correct its name`;
  const container = textAt(from, ...path.slice(0, 3), "name");
  return keys
    .filter((key) => !hasKey(target, key))
    .map((key) => finding("KeyMissing", to, `has no key ${key}`, { remedy, field: { container, value: key } }));
}

/**
 * What is missing now of the things that an object requires. An error's text tells only of the last try, so this is
 * how a mended cause is told from a lasting one. Undefined when none is missing and some cannot be read.
 */
export function missingNeeds(
  object: KubeObject,
  context: Context,
  isRelevant: (reference: Reference) => boolean,
): Finding[] | undefined {
  const answers = referencesOf(object)
    .filter((reference) => reference.strength === "required" && isRelevant(reference))
    .map((reference) => unmet(reference, object, context));
  const found = answers.flatMap((answer) => answer ?? []);
  const distinct = new Map(found.map((cause) => [`${keyOf(cause.subject)} ${cause.message}`, cause]));
  return distinct.size === 0 && answers.includes(undefined) ? undefined : [...distinct.values()];
}

/**
 * `causes`, with all the Secrets, ConfigMaps and keys that a workload lacks in their place if a rehearsal excuses them.
 * Its pods stop at the first lack, which must not hide a real mistake behind it.
 */
export function lookPastExcuses(
  workload: KubeObject,
  causes: readonly Finding[],
  context: Context,
): readonly Finding[] {
  if (!causes.every(({ reason }) => reason === "Rehearsal")) return causes;
  const missing = missingNeeds(workload, context, ({ to }) => isConfiguration(to));
  return missing?.length ? missing : causes;
}

/** `ending` says of what the next try is, where that is not the whole subject. */
export function retryPending(subject: KubeObject, evidence: readonly string[], ending = ""): Finding {
  return finding("RetryPending", subject, `has what it lacked, and waits for the next try${ending}`, { evidence });
}
