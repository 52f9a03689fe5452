/** What a change does to the references between objects. It has no I/O. */
import { groupBy } from "../core/collections.ts";
import { truncateList } from "../core/errors.ts";
import { formatRef, formatRefs, type ObjectRef, toKey } from "../core/identity.ts";
import { hasKey } from "../core/kinds.ts";
import { locateField } from "../core/object.ts";
import { findReferences, type Reference } from "../core/references.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findRequiredReferences } from "../plan/hazards/notices.ts";
import { canBeInUse } from "../plan/prune/guards.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import { type AppPair, type ClusterChange, getClusterKey } from "./ownership.ts";
import type { ObjectChange, PreviewFinding } from "./report.ts";

/** Gives what the app that has had an object does with it, and that app. */
export type FindRemoval = (ref: ObjectRef) => { readonly app: string; readonly change: ObjectChange } | undefined;

const listKeyIds = ({ to, keys }: Reference): string[] => keys.map((key) => `${toKey(to)} ${key}`);
const listReferences = (objects: readonly DesiredObject[] = []): Reference[] => objects.flatMap(findRequiredReferences);

/** The objects of other apps, or of none, from which an app starts to read a key. */
export function listNewlyRead({ base, head }: AppPair): ObjectRef[] {
  const known = new Set(listReferences(base?.objects).flatMap(listKeyIds));
  const own = new Set(head?.objects?.map(({ key }) => key));
  return listReferences(head?.objects).flatMap((reference) =>
    !own.has(toKey(reference.to)) && listKeyIds(reference).some((id) => !known.has(id)) ? reference.to : [],
  );
}

/** What a reference's target lacks through this change, as a clause. `isNew` says that the base does not read a key. */
function describeLack({ to, keys }: Reference, { base, head }: ClusterChange, isNew: (key: string) => boolean) {
  const [[before], [after]] = [base.findProviders(to), head.findProviders(to)];
  if (!after) return before && "which this change removes";
  if (after.declared.key !== toKey(to)) return undefined;
  const lacking = keys.filter((key) => !hasKey(after.declared.object, key));
  const lost = lacking.filter((key) => before?.declared.key === toKey(to) && hasKey(before.declared.object, key));
  if (lost.length > 0) return `from which this change removes the key ${lost.join(", ")}`;
  const unknown = lacking.filter(isNew);
  return unknown.length > 0 ? `which has no key ${unknown.join(", ")}` : undefined;
}

/** Where only Fairlead keeps what is removed, its user fails only under Argo CD. */
function splitByController(finding: PreviewFinding, removal: ReturnType<FindRemoval>): PreviewFinding[] {
  if (removal?.change.action !== "keep" || !removal.change.underArgoCd) return [finding];
  const lag = removal.change.underArgoCd === "prune" ? `, so ${removal.app} stays OutOfSync` : "";
  const kept = `${finding.message} It is kept${lag}. A new cluster would lack it.`;
  return [
    { ...finding, onlyUnder: "argocd" },
    { ...finding, onlyUnder: "fairlead", severity: "warning", message: kept },
  ];
}

/** The references of an app's objects that the work tree does not satisfy, but for those that the base did not either. */
export function findMissingReferences(
  { base }: AppPair,
  { objects = [], destination }: AppSnapshot,
  cluster: ClusterChange,
  findRemoval: FindRemoval,
): PreviewFinding[] {
  const known = new Set(listReferences(base?.objects).flatMap(listKeyIds));
  const findings = objects.flatMap((declared) =>
    findRequiredReferences(declared).flatMap((reference): PreviewFinding[] => {
      const { to, verb, path, strength } = reference;
      const isNew = (key: string): boolean => !known.has(`${toKey(to)} ${key}`);
      // What becomes of a namespace that holds something is said where it is removed.
      const lack = to.kind === "Namespace" ? undefined : describeLack(reference, cluster, isNew);
      if (!lack || findHookProducts(objects).has(toKey(to))) return [];
      const [user, target] = [declared.ref, to].map((ref) => formatRef(ref, destination.namespace));
      const severity = strength === "required" ? "failure" : "warning";
      const [message, origin] = [`${user} ${verb} ${target}, ${lack}.`, locateField(declared, path)];
      return splitByController({ type: "missing-reference", severity, message, origin }, findRemoval(to));
    }),
  );
  return [...groupBy(findings, ({ message }) => message).values()].map(([first]) => first);
}

/** The apps whose objects are not known. */
export interface UnseenApps {
  readonly unrendered: readonly AppPair[];
  /** The path that was asked about, if it is not the whole repository. */
  readonly scope?: string;
}

/** Warns where something is deleted that an app whose objects are not known may use. */
export function findUnseenUsers(
  app: AppPair,
  removals: readonly ObjectChange[],
  { unrendered, scope }: UnseenApps,
): PreviewFinding[] {
  const { base } = app;
  const deleted = removals.filter(({ action, ref }) => ["prune", "delete"].includes(action) && canBeInUse(ref));
  if (!base || deleted.length === 0) return [];
  // What the app has used itself, such as a generated ConfigMap, is hardly there for others.
  const used = new Set(base.objects?.flatMap(({ object }) => findReferences(object).map(({ to }) => toKey(to))));
  const shared = deleted.flatMap(({ ref }) => (used.has(toKey(ref)) ? [] : ref));
  const isBeside = (other: AppPair): boolean =>
    other.head !== undefined &&
    getClusterKey(other, other.head) === getClusterKey(app, base) &&
    shared.some(({ namespace }) => namespace === other.head?.destination.namespace);
  const names = truncateList(unrendered.filter(isBeside).map(({ name }) => name)).join(", ");
  const users = [names && `${names}, which could not be rendered`, scope && `an app that is declared outside ${scope}`];
  const message = `${formatRefs(shared, base.destination.namespace)} may still be used by ${users.filter(Boolean).join(", or by ")}. Fairlead keeps what is in use, and Argo CD does not.`;
  return shared.length > 0 && users.some(Boolean) ? [{ type: "note", severity: "warning", message }] : [];
}
