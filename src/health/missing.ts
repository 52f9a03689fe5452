/** Finds the objects and keys that an object refers to, and that the cluster lacks. */
import { formatRef, type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { getText } from "../core/json.ts";
import { hasKey, STORAGE_CLASS } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import {
  findReferences,
  getProducedSecret,
  isConfiguration,
  type Reference,
  SECRET_PRODUCERS,
} from "../core/references.ts";
import { findObject } from "../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "./finding.ts";

/** The kinds whose objects a message lists as alternatives: they are few, and easy to misspell. */
const CLASSES = [STORAGE_CLASS, "scheduling.k8s.io/PriorityClass", "node.k8s.io/RuntimeClass"];

function describeAlternatives(ref: ObjectRef, { view }: HealthContext): string {
  const others = CLASSES.includes(toKindKey(ref)) ? view.find({ kind: toKindKey(ref) }) : undefined;
  if (!others) return "";
  const names = others.map(({ metadata }) => metadata.name).sort();
  return ` (the cluster has${names.length > 0 ? `: ${names.join(", ")}` : " none"})`;
}

function findProducer(ref: ObjectRef, { view }: HealthContext): KubeObject | undefined {
  if (toKindKey(ref) !== "Secret") return undefined;
  return SECRET_PRODUCERS.flatMap((kind) => view.find({ kind, namespace: ref.namespace }) ?? []).find(
    (producer) => getProducedSecret(producer)?.name === ref.name,
  );
}

export function judgeMissingObject(ref: ObjectRef, context: HealthContext): Finding {
  const producer = findProducer(ref, context);
  const field = { value: ref.name };
  if (!producer)
    return toFinding("ObjectMissing", ref, `does not exist${describeAlternatives(ref, context)}`, { field });
  const maker = `${producer.kind}/${producer.metadata.name}`;
  return toFinding("ObjectMissing", ref, `has not been made by ${maker}`, { remedy: `see why ${maker} is not ready` });
}

/** The finding on an absent object that a hook may have made, had its containers run. */
function judgeHookProduct(ref: ObjectRef, { rehearsal, hookProducts }: HealthContext): Finding | undefined {
  const hook = rehearsal ? hookProducts?.get(toKey(ref)) : undefined;
  if (!hook) return undefined;
  const message = `may be made by the hook ${formatRef(hook)}, which a rehearsal does not really run`;
  return toFinding("Rehearsal", ref, message);
}

function judgeReference(reference: Reference, from: KubeObject, context: HealthContext): Finding[] | undefined {
  const { to, keys, path } = reference;
  const target = findObject(context.view, to);
  if (target === "unknown") return undefined;
  if (target === "absent") return [judgeHookProduct(to, context) ?? judgeMissingObject(to, context)];
  const remedy = `add the key to ${formatRef(to)}, or correct its name`;
  const container = getText(from, ...path.slice(0, 3), "name");
  return keys
    .filter((key) => !hasKey(target, key))
    .map((key) => toFinding("KeyMissing", to, `has no key ${key}`, { remedy, field: { container, value: key } }));
}

/**
 * What is missing now of the things that an object requires. An error's text tells only of the last try, so this is
 * how a mended cause is told from a lasting one. Undefined when none is missing and some cannot be read.
 */
export function judgeReferences(
  object: KubeObject,
  context: HealthContext,
  isRelevant: (reference: Reference) => boolean,
): Finding[] | undefined {
  const answers = findReferences(object)
    .filter((reference) => reference.strength === "required" && isRelevant(reference))
    .map((reference) => judgeReference(reference, object, context));
  const found = answers.flatMap((answer) => answer ?? []);
  const distinct = new Map(found.map((cause) => [`${toKey(cause.subject)} ${cause.message}`, cause]));
  return distinct.size === 0 && answers.includes(undefined) ? undefined : [...distinct.values()];
}

/**
 * Replaces causes that a rehearsal excuses with all the Secrets, ConfigMaps and keys that the workload lacks. Its pods
 * stop at the first lack, which must not hide a real mistake behind it.
 */
export function expandRehearsalCauses(workload: KubeObject, causes: Finding[], context: HealthContext): Finding[] {
  if (!causes.every(({ reason }) => reason === "Rehearsal")) return causes;
  const missing = judgeReferences(workload, context, ({ to }) => isConfiguration(to));
  return missing?.length ? missing : causes;
}

/** The finding on a mended cause. `ending` says of what the next try is, where that is not the whole subject. */
export function toRetryPending(subject: KubeObject, evidence: readonly string[], ending = ""): Finding {
  return toFinding("RetryPending", subject, `has what it lacked, and waits for the next try${ending}`, { evidence });
}
