import type { Application, ApplicationStatus, ResourceName } from "../../application/application.ts";
import { APPLICATIONS } from "../../application/names.ts";
import { isObserved } from "../../application/observed.ts";
import { isRunning } from "../../application/operation.ts";
import { formatApp } from "../../resource/app.ts";
import { FairleadError } from "../../resource/errors.ts";
import { keyOf, type ObjectRef } from "../../resource/identity.ts";
import { listAt, textAt } from "../../resource/json.ts";
import type { Address, CharterFor } from "../settings/settings.ts";
import { keyIn, MOST_LISTED } from "./results.ts";
import { checkStatus } from "./spec.ts";

/** What the statuses of other Applications say of an object, so that a commit can move it from one to another. */
export interface Neighbours {
  /** Whether the app whose stamp it carries no longer wants it. `owner` is as `formatApp` gives it, here and below. */
  isAbandoned(ref: ObjectRef, owner: string): boolean;
  /** Another Application that declares it, and may have it. */
  heirOf(ref: ObjectRef, owner: string): string | undefined;
}

const isOf = (ref: ObjectRef, listed: ResourceName): boolean =>
  listed.name === ref.name && keyIn(listed) === keyOf(ref);

function declares(application: Application, ref: ObjectRef): boolean {
  // Checking a status costs more than this glance, and most have nothing of that name.
  if (!listAt(application, "status", "resources").some((each) => textAt(each, "name") === ref.name)) return false;
  return (checkStatus(application.status).resources ?? []).some((each) => isOf(ref, each) && !each.requiresPruning);
}

function wants(application: Application, ref: ObjectRef): boolean {
  const { sync, resources = [], operationState: state } = checkStatus(application.status);
  const isWhole = isObserved(application) === true && sync?.status !== "Unknown" && resources.length < MOST_LISTED;
  // Hooks are not among the resources. Apps may share a hook's name, but not while one is using it.
  const isInUse = isRunning(state) && state?.syncResult?.resources?.some((each) => each.hookType && isOf(ref, each));
  return !isWhole || isInUse === true || declares(application, ref);
}

/** One may name the cluster that the other gives the address of. Undefined if it may not run at all. */
function serverOf(application: Application, charterFor: CharterFor<Address>): string | undefined {
  try {
    // A leaver's repository may no longer be allowed.
    const spec = { ...application.spec, source: undefined, sources: [] };
    return charterFor({ ...application, spec }).target.server;
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}

export function isInvalid({ conditions = [] }: ApplicationStatus): boolean {
  return conditions.some(({ type }) => type === "InvalidSpecError");
}

function mayInherit(heir: Application, owner: Application, charterFor: CharterFor<Address>): boolean {
  if (heir === owner || heir.metadata.deletionTimestamp || isInvalid(checkStatus(heir.status))) return false;
  const server = serverOf(heir, charterFor);
  return server !== undefined && server === serverOf(owner, charterFor);
}

/** `applications` are all that the `namespaces` have, by `namespace/name`. Both are read at each call. */
export function neighboursIn(
  applications: ReadonlyMap<string, Application>,
  namespaces: ReadonlySet<string>,
  charterFor: CharterFor<Address>,
): Neighbours {
  return {
    isAbandoned(ref, owner) {
      const [kind, namespace = "", name] = owner.split("/");
      const application = applications.get(`${namespace}/${name}`);
      return kind === APPLICATIONS.kind && namespaces.has(namespace) && !(application && wants(application, ref));
    },
    heirOf(ref, owner) {
      const own = applications.get(owner.slice(`${APPLICATIONS.kind}/`.length));
      const heir =
        own && [...applications.values()].find((each) => declares(each, ref) && mayInherit(each, own, charterFor));
      return heir && `Application ${formatApp(heir.metadata)}`;
    },
  };
}
