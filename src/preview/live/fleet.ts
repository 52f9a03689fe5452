/** Finds the controller, and the Applications of the repository as the cluster has them. */
import { type Application, getSources, isEquivalent } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { toApplication, toApplicationAddress } from "../../query/applications.ts";
import { getControllerNamespace } from "../../query/inspect/inspector.ts";
import type { AppSnapshot } from "../app-snapshot.ts";
import type { ScannedSide } from "../compare.ts";
import type { AppPair } from "../ownership.ts";
import type { ControllerName } from "../report.ts";

/** Only the base and the cluster have a say in it, since a branch could name a namespace whose projects suit it. */
export async function findControllerNamespace(
  cluster: Cluster,
  { scan }: ScannedSide,
  signal: AbortSignal,
): Promise<string> {
  const declared = [
    scan.settings.controllerNamespace,
    ...scan.apps.map(({ app }) => app.object.metadata.namespace),
  ].flatMap((each) => each || []);
  for (const namespace of new Set([...declared, DEFAULT_NAMESPACE, cluster.namespace, "argocd"])) {
    const listed = await cluster
      .list({ api: APPLICATIONS, namespace }, { signal, limit: 1 })
      .catch((error: unknown) => {
        if (!hasStatus(error, 403, 404)) throw error;
      });
    const [first] = listed?.items ?? [];
    if (first) return getControllerNamespace(toApplication(first));
  }
  if (declared[0]) return declared[0];
  throw new FairleadError("input", "The cluster shows no Application. Name the controller's namespace with -n.");
}

/** What runs an Application, if anything has yet. */
export function findController(live: Application | undefined): ControllerName | undefined {
  if (live && isRunByFairlead(live)) return "fairlead";
  return live?.status?.sync ? "argocd" : undefined;
}

function getAddress({ manifest, application }: AppSnapshot, controllerNamespace: string) {
  return { name: application.metadata.name, namespace: manifest.object.metadata.namespace || controllerNamespace };
}

/** The Application as the cluster has it, if it has. It throws if that is the namesake of another installation's. */
export async function readLiveApplication(
  cluster: Cluster,
  { member, base }: AppPair,
  snapshot: AppSnapshot,
  { controllerNamespace, signal }: { readonly controllerNamespace: string; readonly signal: AbortSignal },
): Promise<Application | undefined> {
  const found = await cluster.get(toApplicationAddress(getAddress(snapshot, controllerNamespace)), { signal });
  const live = found && toApplication(found);
  const locate = ({ spec }: Application) => [
    spec.destination,
    getSources(spec).map(({ path, chart }) => [path, chart]),
  ];
  const isThisOne = live && base && isEquivalent(locate(live), locate(base.application));
  if (!member.installation || isThisOne) return live;
  const remedy = "To review it, give that folder as the path, and its cluster as the context";
  throw new FairleadError(
    "failed",
    `It is of the installation in ${member.installation}, which this cluster is not known to be. ${remedy}.`,
  );
}

/** A side's Application with the identity and the status of the live one. A status in Git is no fact. */
export function withLiveState(
  snapshot: AppSnapshot,
  live: Application | undefined,
  controllerNamespace: string,
): Application {
  const { metadata, ...rest } = snapshot.application;
  const identity = {
    ...getAddress(snapshot, controllerNamespace),
    uid: live?.metadata.uid,
    deletionTimestamp: undefined,
  };
  const observed = live?.metadata.annotations?.[ANNOTATIONS.observed];
  const annotations = { ...metadata.annotations, ...(observed && { [ANNOTATIONS.observed]: observed }) };
  return { ...rest, metadata: { ...metadata, ...identity, annotations }, status: live?.status };
}
