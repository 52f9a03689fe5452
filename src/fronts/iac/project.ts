/** The checks of an AppProject that Argo CD's server makes, and that the Kubernetes API does not. */
import { APPLICATION_SETS, APPLICATIONS } from "../../argo/api/names.ts";
import { parseSyncWindow } from "../../argo/settings/windows.ts";
import { FairleadError } from "../../core/errors.ts";
import { type Fields, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ProviderContext } from "./lifecycle.ts";
import { type ObjectLocator, waitUntilClear } from "./object.ts";

const DEFAULT_PROJECT = "default";
const MAX_NAMES = 5;

export function checkSyncWindow(window: Fields): void {
  const { phaseAt: fault } = parseSyncWindow(window);
  if (typeof fault === "string") throw new FairleadError("input", `A sync window is not valid: ${fault}.`);
}

function formatNames(applications: readonly KubeObject[]): string {
  const names = applications.slice(0, MAX_NAMES).map(({ metadata }) => metadata.name);
  const more = applications.length - names.length;
  return names.join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** Whether an Application is being deleted, or will be because the sets that own it are. */
function isLeaving({ metadata }: KubeObject, sets: readonly KubeObject[]): boolean {
  const { deletionTimestamp, ownerReferences: owners = [] } = metadata;
  const isStaying = (uid: string) => sets.some((set) => set.metadata.uid === uid && !set.metadata.deletionTimestamp);
  const haveOwnersGone = owners.every(({ kind, uid }) => kind === APPLICATION_SETS.kind && !isStaying(uid));
  return deletionTimestamp !== undefined || (owners.length > 0 && haveOwnersGone);
}

/**
 * Rejects if Applications use the project. It waits for those that are on their way out, as they are when one destroy
 * takes both, because deleting their objects needs the project.
 */
export async function waitUntilProjectIsUnused(
  { title, metadata: { name, namespace } }: ObjectLocator,
  { connect, signal }: ProviderContext,
): Promise<void> {
  if (name === DEFAULT_PROJECT) {
    throw new FairleadError(
      "refused",
      `${title} is reserved, and cannot be deleted. Take it out of the state instead.`,
    );
  }
  const { objects } = await connect();
  await waitUntilClear(async () => {
    const { items } = await objects.list({ api: APPLICATIONS, namespace }, { signal });
    const users = items.filter((each) => getText(each, "spec", "project") === name);
    if (users.length === 0) return undefined;
    const hasOwners = users.some(({ metadata }) => metadata.ownerReferences);
    const sets = hasOwners ? (await objects.list({ api: APPLICATION_SETS, namespace }, { signal })).items : [];
    const staying = users.filter((each) => !isLeaving(each, sets));
    if (staying.length === 0) return `${title} waits for its Applications to be deleted: ${formatNames(users)}.`;
    const sentence = `${title} cannot be deleted while Applications use it: ${formatNames(staying)}.`;
    throw new FairleadError("refused", `${sentence} Delete them, or move them to another project.`);
  }, signal);
}
