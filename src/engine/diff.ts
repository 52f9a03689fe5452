import { toKey, toKindKey } from "../core/identity.ts";
import { getFields, withField } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, mayHoldSecrets } from "../core/redact.ts";
import { SENSITIVE_FIELDS } from "../core/sensitive-fields.ts";
import { type DesiredObject, toStepId } from "../plan/desired/objects.ts";
import { type Difference, redactDifference, redactObject, toDiffSides } from "../plan/diff/difference.ts";
import type { Step } from "../plan/plan.ts";
import { maskCredentials } from "../source/url.ts";
import { comparePruneCandidates, diffObjects, dryRunNamespace } from "./compare-objects.ts";
import { readArchiveOrEmpty } from "./history/revisions.ts";
import type { PlanOptions } from "./options.ts";
import { prepareSync } from "./prepare/prepare.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import { splitRequest } from "./request.ts";
import { locateRecord, type SyncTarget } from "./target.ts";

/** Hooks are made anew on every sync, which is no difference. New values in one that pods may be using are. */
function diffHook(hook: DesiredObject, id: string, { live }: PreparedSync): Difference[] {
  const { ref, origin, object, key, placement } = hook;
  const isData = ["Secret", "ConfigMap"].includes(toKindKey(ref));
  const before = isData && id === toStepId(hook, placement.phases[0] ?? "") ? live.get(key) : undefined;
  const data = Object.keys(getFields(object.data)).length > 0 ? object.data : undefined;
  const sides = before && toDiffSides(before, withField(before, ["data"], data));
  return sides ? [{ ref, action: "update", origin, ...sides }] : [];
}

/** Reads the Secrets of earlier revisions, whose passwords a live object may still repeat. */
export async function readPastSecrets(
  target: SyncTarget,
  { stored, inventory, live }: Pick<PreparedSync, "stored" | "inventory" | "live">,
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  const hadSecret = [...inventory.values()].some(({ ref }) => toKindKey(ref) === "Secret");
  if (!hadSecret && !live.objects.some(mayHoldSecrets)) return [];
  return listArchivedSecrets(await readArchiveOrEmpty(locateRecord(target, signal), stored));
}

export function listArchivedSecrets({ objects }: Awaited<ReturnType<typeof readArchiveOrEmpty>>): KubeObject[] {
  const holders = objects.filter(({ json }) => json.includes('"Secret"') || json.includes(SENSITIVE_FIELDS));
  return holders.map(({ json }) => JSON.parse(json));
}

/** How a sync would change each object: the comparison of what its plan covers, in the plan's order and redacted. */
export async function diff(
  target: SyncTarget,
  options: PlanOptions,
  onHazard: (message: string) => void,
): Promise<Difference[]> {
  const request = splitRequest(options);
  const prepared = await prepareSync(target, request, "diff");
  for (const { message } of prepared.plan.hazards) onHazard(message);
  const { plan, declared, inventory, dryRuns } = prepared;
  const pruned = plan.steps.flatMap((step) => (step.type === "remove" && inventory.get(toKey(step.ref))) || []);
  const [namespace, undeclared] = await Promise.all([
    dryRunNamespace(target, request, prepared),
    comparePruneCandidates(target, request, prepared, { pruned, countsPods: false }),
  ]);
  const updates = diffObjects(dryRuns, prepared);
  const removed = new Map(undeclared.flatMap(({ ref, live, kept }) => (kept ? [] : [[toKey(ref), live] as const])));
  const diffStep = (step: Step): Difference | Difference[] => {
    const each = declared.get(step.id);
    if (each) return each.placement.hook ? diffHook(each, step.id, prepared) : (updates.get(each) ?? []);
    if (step.type !== "remove") return [];
    const live = removed.get(toKey(step.ref));
    return live ? { ref: step.ref, action: "prune", ...toDiffSides(live, undefined) } : [];
  };
  const all = [...namespace, ...plan.steps.flatMap(diffStep)];
  const past = all.some(({ before }) => before) ? await readPastSecrets(target, prepared, options.signal) : [];
  // One pass takes them all, since a new value that holds an old one would not be found once that is masked.
  const redact = createRedactor([...prepared.manifests.map(({ object }) => object), ...prepared.live.objects, ...past]);
  const redacted = all.map((each) => redactDifference(each, redact));
  if (!options.hidesSensitiveValues) return redacted;
  const hide = (side: KubeObject | undefined): KubeObject | undefined => redactObject(side, (text) => text);
  return redacted
    .map((each) => redactDifference(each, maskCredentials))
    .map((each) => ({ ...each, before: hide(each.before), after: hide(each.after) }));
}
