/** Applies on the client, as `kubectl apply` does, what is valid and yet is refused by a server-side apply. */
import type { Rejection } from "../health/rejection.ts";
import { isFields, mergePatch, withField } from "../resource/json.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { asIfApplied, inherited } from "./takeover.ts";

/** A list has two items with one key, such as a variable that is set twice or a port with two names. */
const DUPLICATE_ITEMS = /duplicate entries for key/;
/** A custom resource has a null, or has lost the last field of an object, which the server then makes null. */
const NULL_FIELD = /Invalid value: "null": .* must be of type/;
/** The object does not fit the schema of the version at which a manager last wrote it. */
const UNFIT_VERSION = /^\.\S+: |^errors:\s+\.|failed to (convert|prune)|invalid group\/version/;

function failsOnVersion({ status, message }: Rejection, live: KubeObject | undefined): boolean {
  const hasOtherVersion = live?.metadata.managedFields?.some(({ apiVersion }) => apiVersion !== live.apiVersion);
  return status === 500 && hasOtherVersion === true && UNFIT_VERSION.test(message) && !message.includes("webhook");
}

/** Whether an object is declared empty that is not so yet. In a custom resource the server would make it null. */
export function emptiesObject(declared: unknown, live: unknown): boolean {
  if (!isFields(declared) || !isFields(live)) return false;
  const fields = Object.entries(declared);
  return fields.length === 0
    ? Object.keys(live).length > 0
    : fields.some(([key, field]) => key !== "status" && emptiesObject(field, live[key]));
}

export function needsClientSideApply(rejection: Rejection, live: KubeObject | undefined): boolean {
  const { message } = rejection;
  return DUPLICATE_ITEMS.test(message) || NULL_FIELD.test(message) || failsOnVersion(rejection, live);
}

interface Merge {
  readonly live: KubeObject;
  readonly declared: KubeObject;
  readonly predecessors: readonly ManagedFields[];
  readonly manager?: string;
  /** What a server-side apply met, if one was tried. */
  readonly rejection?: Rejection;
}

/**
 * The whole object to put in the live one's place. Where versions are the trouble, each manager's fields move to the
 * present version, so that the next server-side apply works, whoever makes it.
 */
export function mergeOnClient({ live, declared, predecessors, manager, rejection }: Merge): KubeObject {
  const { managedFields } = live.metadata;
  if (!managedFields?.length) return mergePatch(live, declared) as KubeObject;
  const movesVersion = rejection && failsOnVersion(rejection, live);
  const moved = new Map<ManagedFields, ManagedFields>(
    managedFields.map((entry) => [entry, movesVersion ? { ...entry, apiVersion: live.apiVersion } : entry]),
  );
  const base = withField(live, ["metadata", "managedFields"], [...moved.values()]);
  const former = predecessors.map((entry) => moved.get(entry) ?? entry);
  const merged = asIfApplied(base, declared, former, manager);
  return withField(merged, ["metadata", "managedFields"], inherited(base, former, manager));
}
