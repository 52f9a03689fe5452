/** Keeps a project or a cluster for as long as Applications need it, which the Kubernetes API does not. */
import { APPLICATION_SETS, APPLICATIONS } from "../../argo/api/names.ts";
import { FairleadError } from "../../core/errors.ts";
import { getNumber, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ProviderContext } from "./lifecycle.ts";
import { type ObjectLocator, waitUntilClear } from "./object.ts";
import { trimServer } from "./settings-secret.ts";

const DEFAULT_PROJECT = "default";
const MAX_NAMES = 5;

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

async function findUsers(
  namespace: string,
  uses: (application: KubeObject) => boolean,
  { connect, signal }: ProviderContext,
) {
  const { objects } = await connect();
  // With no CRD there is no Application.
  const listed = await objects.list({ api: APPLICATIONS, namespace }, { signal }).catch((error: unknown) => {
    if (getNumber(error, "status") !== 404) throw error;
  });
  const users = listed?.items.filter(uses) ?? [];
  const hasOwners = users.some(({ metadata }) => metadata.ownerReferences);
  const sets = hasOwners ? (await objects.list({ api: APPLICATION_SETS, namespace }, { signal })).items : [];
  return {
    leaving: users.filter((each) => isLeaving(each, sets)),
    staying: users.filter((each) => !isLeaving(each, sets)),
  };
}

function describeWait(title: string, leaving: readonly KubeObject[]): string | undefined {
  return leaving.length > 0 ? `${title} waits for its Applications to be deleted: ${formatNames(leaving)}.` : undefined;
}

/**
 * Rejects if Applications use the project. It waits for those that are on their way out, as they are when one destroy
 * takes both, because deleting their objects needs the project.
 */
export async function waitUntilProjectIsUnused(
  { title, metadata: { name, namespace } }: ObjectLocator,
  call: ProviderContext,
): Promise<void> {
  if (name === DEFAULT_PROJECT) {
    throw new FairleadError(
      "refused",
      `${title} is reserved, and cannot be deleted. Take it out of the state instead.`,
    );
  }
  await waitUntilClear(async () => {
    const { leaving, staying } = await findUsers(namespace, (each) => getText(each, "spec", "project") === name, call);
    if (staying.length === 0) return describeWait(title, leaving);
    const sentence = `${title} cannot be deleted while Applications use it: ${formatNames(staying)}.`;
    throw new FairleadError("refused", `${sentence} Delete them, or move them to another project.`);
  }, call.signal);
}

/** Waits for the Applications of a cluster that are on their way out. Without the cluster, their objects would stay. */
export async function waitUntilClusterIsLeft(
  { title, metadata: { namespace } }: ObjectLocator,
  { server, name }: { readonly server?: string; readonly name?: string },
  call: ProviderContext,
): Promise<void> {
  const isDeployedThere = ({ spec }: KubeObject): boolean =>
    trimServer(getText(spec, "destination", "server") ?? "") === trimServer(server ?? "") ||
    (Boolean(name) && getText(spec, "destination", "name") === name);
  await waitUntilClear(
    async () => describeWait(title, (await findUsers(namespace, isDeployedThere, call)).leaving),
    call.signal,
  );
}
