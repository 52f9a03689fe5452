import { formatApp } from "../core/app.ts";
import { memoize } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { type ObjectRef, toKey } from "../core/identity.ts";
import { getList, getText } from "../core/json.ts";
import type { Application, ApplicationStatus, ResourceName } from "./api/application.ts";
import { toResourceRef } from "./api/application.ts";
import { APPLICATION_SETS, APPLICATIONS } from "./api/names.ts";
import { isRunning } from "./api/operation.ts";
import { parseApplicationStatus } from "./api/schema.ts";
import type { ClusterAddress, ProjectContext, ProjectResolver } from "./settings/types.ts";
import { MAX_LISTED_RESOURCES, toResourceKey } from "./status/results.ts";
import { isObserved } from "./status/staleness.ts";

/** What the statuses of other Applications say of an object, so that a commit can move it from one to another. */
export interface OwnershipIndex {
  /** Whether the app whose tracking ID it carries no longer wants it. `owner` is as `formatApp` gives it, here and below. */
  isAbandoned(ref: ObjectRef, owner: string): boolean;
  /** Another Application that declares it, and may have it. */
  findNextOwner(ref: ObjectRef, owner: string): string | undefined;
}

const isSameResource = (ref: ObjectRef, listed: ResourceName): boolean =>
  listed.name === ref.name && toResourceKey(listed) === toKey(ref);

const NAMES = new WeakMap<Application, ReadonlySet<string | undefined>>();

export function isDeclaredBy(application: Application, ref: ObjectRef): boolean {
  // Checking a status costs more than this glance, and most have nothing of that name.
  const listNames = () => new Set(getList(application, "status", "resources").map((each) => getText(each, "name")));
  if (!memoize(NAMES, application, listNames).has(ref.name)) return false;
  return (parseApplicationStatus(application.status).resources ?? []).some(
    (each) => isSameResource(ref, each) && !each.requiresPruning,
  );
}

function isWantedBy(application: Application, ref: ObjectRef): boolean {
  const { sync, resources = [], operationState: state } = parseApplicationStatus(application.status);
  const isComplete =
    isObserved(application) === true && sync?.status !== "Unknown" && resources.length < MAX_LISTED_RESOURCES;
  // Hooks are not among the resources. Apps may share a hook's name, but not while one is using it.
  const isInUse =
    isRunning(state) && state?.syncResult?.resources?.some((each) => each.hookType && isSameResource(ref, each));
  return !isComplete || isInUse === true || isDeclaredBy(application, ref);
}

/** An Application's project context. Undefined if it may not run at all. */
export function tryResolveProject(
  application: Application,
  resolveProject: ProjectResolver<ClusterAddress>,
): ProjectContext<ClusterAddress> | undefined {
  try {
    return resolveProject(application);
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}

/** The same whatever its sources are, since the repository of one that is being deleted may no longer be allowed. */
export function resolveDestination(
  application: Application,
  resolveProject: ProjectResolver<ClusterAddress>,
): ProjectContext<ClusterAddress> | undefined {
  return tryResolveProject(
    { ...application, spec: { ...application.spec, source: undefined, sources: [] } },
    resolveProject,
  );
}

export function isApplicationOrSet({ group, kind }: Pick<ResourceName, "group" | "kind">): boolean {
  return group === APPLICATIONS.group && (kind === APPLICATIONS.kind || kind === APPLICATION_SETS.kind);
}

export function hasInvalidSpec({ conditions = [] }: ApplicationStatus): boolean {
  return conditions.some(({ type }) => type === "InvalidSpecError");
}

function mayTakeOver(next: Application, owner: Application, resolveProject: ProjectResolver<ClusterAddress>): boolean {
  if (next === owner || next.metadata.deletionTimestamp || hasInvalidSpec(parseApplicationStatus(next.status)))
    return false;
  const [server, own] = [next, owner].map((each) => resolveDestination(each, resolveProject)?.target.server);
  return server !== undefined && server === own;
}

/** Indexes `applications`: all that the `namespaces` have, by `namespace/name`. Both are read at each call. */
export function createOwnershipIndex(
  applications: ReadonlyMap<string, Application>,
  namespaces: ReadonlySet<string>,
  resolveProject: ProjectResolver<ClusterAddress>,
): OwnershipIndex {
  return {
    isAbandoned(ref, owner) {
      // The name of another installation's Application goes on after a space. What that one wants is not known here.
      const [, kind, namespace = "", name] = /^(\w+)\/([^/ ]+)\/([^/ ]+)$/.exec(owner) ?? [];
      const application = applications.get(`${namespace}/${name}`);
      return kind === APPLICATIONS.kind && namespaces.has(namespace) && !(application && isWantedBy(application, ref));
    },
    findNextOwner(ref, owner) {
      const own = applications.get(owner.slice(`${APPLICATIONS.kind}/`.length));
      const next =
        own &&
        [...applications.values()].find((each) => isDeclaredBy(each, ref) && mayTakeOver(each, own, resolveProject));
      return next && `Application ${formatApp(next.metadata)}`;
    },
  };
}

/** The objects that an Application's status lists. */
export function listResources({ status }: Application): ObjectRef[] {
  const { resources = [] } = parseApplicationStatus(status);
  return resources.map(toResourceRef);
}
