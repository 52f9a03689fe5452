/** The simulated cloud provider, which provisions volumes and gives load balancers an address. */

import { computeDelay } from "../core/backoff.ts";
import type { Claim, StorageClass, Volume } from "../core/built-in-types.ts";
import { getList, getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import type { Cluster, Endpoint } from "../kube/cluster.ts";
import {
  CLAIMS,
  INGRESS_CLASSES,
  INGRESSES,
  SERVICES,
  STORAGE_CLASSES,
  toObjectAddress,
  VOLUMES,
} from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import { type EventSpec, type ObjectRecorder, toNormalEvent, toWarningEvent } from "./events.ts";
import { NEVER, type ObjectReconciler, reconcileEach, type Simulation } from "./simulation.ts";

/** The default back-offs of the CSI provisioner and of the service controller. */
const PROVISION_BACK_OFF = { first: SECOND, longest: 5 * MINUTE };
const BALANCER_BACK_OFF = { first: 5 * SECOND, longest: 5 * MINUTE };

/** How the sandbox stands in for a provisioner, a load balancer class or an ingress controller. */
type ProviderBehaviour = "works" | "fails" | "absent";

const RESERVED_DOMAIN = /(^|\.)(example|invalid|example\.(com|net|org))$/;

/** A manifest written for any cloud should work, so only names that no real provider can have are left unserved. */
export function getProviderBehaviour(provider: string): ProviderBehaviour {
  if (provider === "sandbox.invalid/failing") return "fails";
  if (provider === "kubernetes.io/no-provisioner" || provider === "absent") return "absent";
  const [domain = ""] = provider.split("/");
  return domain !== "sandbox.invalid" && RESERVED_DOMAIN.test(domain) ? "absent" : "works";
}

/** Asks for a volume. It is set once no existing volume fits and, if the class asks, a node is selected. */
const WANTED_PROVISIONER = "volume.kubernetes.io/storage-provisioner";
const SELECTED_NODE = "volume.kubernetes.io/selected-node";
const DRIVER = "disk.sandbox.invalid";
const WRITE = { fieldManager: "sandbox-provisioner" };

const DEFAULT_CLASS: KubeObject = {
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: "sandbox.invalid/disk",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
};

/** What the provisioned volumes are made of. */
export interface DiskDriver {
  /** The source field of a volume's spec, for the claim with this UID. */
  buildSource(uid: string): object;
  owns(volume: Volume): boolean;
}

/** Disks of a CSI driver that does not exist, which only the simulated node can mount. */
export const SIMULATED_DISKS: DiskDriver = {
  buildSource: (uid) => ({ csi: { driver: DRIVER, volumeHandle: uid } }),
  owns: ({ spec }) => spec?.csi?.driver === DRIVER,
};

/** Makes, grows and reclaims volumes as a CSI driver's sidecars would. The real volume controller binds them. */
export async function startProvisioner(simulation: Simulation, disks: DiskDriver): Promise<void> {
  const { cluster } = simulation;
  await cluster.apply(STORAGE_CLASSES, DEFAULT_CLASS, WRITE);
  reconcileEach<Claim>(simulation, { api: CLAIMS }, (first) => {
    const provision = createProvisioner(simulation, disks);
    const resize = createResizer(simulation, first);
    return async (claim) => {
      if (claim.metadata.deletionTimestamp) return NEVER;
      return claim.spec?.volumeName ? resize(claim) : provision(claim);
    };
  });
  reconcileEach<Volume>(simulation, { api: VOLUMES }, () => async (volume) => {
    const unwanted = volume.status?.phase === "Released" && volume.spec?.persistentVolumeReclaimPolicy === "Delete";
    if (unwanted && disks.owns(volume) && !volume.metadata.deletionTimestamp) {
      await cluster.delete(toObjectAddress(VOLUMES, volume), { uid: volume.metadata.uid });
    }
    return NEVER;
  });
}

function createProvisioner(simulation: Simulation, disks: DiskDriver): ObjectReconciler<Claim> {
  const { cluster, backoffScale, createRecorder } = simulation;
  let record: ObjectRecorder | undefined;
  let failures = 0;
  let dueAt = 0;
  return async (claim) => {
    const { namespace, name, annotations = {} } = claim.metadata;
    const provisioner = annotations[WANTED_PROVISIONER];
    if (!provisioner || getProviderBehaviour(provisioner) === "absent") return NEVER;
    if (Date.now() < dueAt) return dueAt;
    const className = annotations["volume.beta.kubernetes.io/storage-class"] ?? claim.spec?.storageClassName ?? "";
    const storageClass = (await cluster.get({ api: STORAGE_CLASSES, name: className })) as StorageClass | undefined;
    if (!storageClass) throw new Error(`its class ${className} is gone`);
    if (storageClass.volumeBindingMode === "WaitForFirstConsumer" && !annotations[SELECTED_NODE]) return NEVER;

    record ??= createRecorder(claim, `${provisioner}_sandbox`);
    const message = `External provisioner is provisioning volume for claim "${namespace}/${name}"`;
    record(toNormalEvent("Provisioning", message));
    if (getProviderBehaviour(provisioner) === "fails") {
      const cause = "rpc error: code = Internal desc = the simulated disk service is failing";
      const failure = `failed to provision volume with StorageClass "${className}": ${cause}`;
      record(toWarningEvent("ProvisioningFailed", failure));
      dueAt = Date.now() + computeDelay(++failures, PROVISION_BACK_OFF) * backoffScale;
      return dueAt;
    }
    const volume = buildVolume(claim, storageClass, provisioner, disks);
    await cluster.create(VOLUMES, volume, WRITE).catch((error) => {
      if (!hasStatus(error, 409)) throw error;
    });
    record(toNormalEvent("ProvisioningSucceeded", `Successfully provisioned volume ${volume.metadata.name}`));
    dueAt = NEVER;
    return dueAt;
  };
}

function buildVolume(claim: Claim, storageClass: StorageClass, provisioner: string, disks: DiskDriver): KubeObject {
  const { namespace, name, uid = "" } = claim.metadata;
  const { accessModes, volumeMode, volumeAttributesClassName, resources } = claim.spec ?? {};
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: `pvc-${uid}`, annotations: { "pv.kubernetes.io/provisioned-by": provisioner } },
    spec: {
      accessModes,
      volumeMode,
      volumeAttributesClassName: volumeAttributesClassName || undefined,
      capacity: { storage: resources?.requests?.storage },
      claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", namespace, name, uid },
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      mountOptions: storageClass.mountOptions,
      ...disks.buildSource(uid),
    },
  };
}

/** Resizes a claim's volume. A request can only grow past a volume made to its size, so any difference is a resize. */
function createResizer({ cluster, createRecorder }: Simulation, first: Claim): ObjectReconciler<Claim> {
  const record = createRecorder(first, `external-resizer ${DRIVER}`);
  let resizedTo: string | undefined;
  return async (claim) => {
    const name = `pvc-${claim.metadata.uid}`;
    const storage = claim.spec?.resources?.requests?.storage;
    const ours = claim.spec?.volumeName === name && claim.status?.phase === "Bound";
    if (!ours || storage === claim.status?.capacity?.storage || storage === resizedTo) return NEVER;
    record(toNormalEvent("Resizing", `External resizer is resizing volume ${name}`));
    await cluster.patch({ api: VOLUMES, name }, "merge", { spec: { capacity: { storage } } }, WRITE);
    const grown = { status: { capacity: { storage } } };
    await cluster.patch(toObjectAddress(CLAIMS, claim), "merge", grown, { ...WRITE, subresource: "status" });
    record(toNormalEvent("VolumeResizeSuccessful", "Resize volume succeeded"));
    resizedTo = storage;
    return NEVER;
  };
}

/** The address of every load balancer: on loopback, and apart from the address at which the user's own servers listen. */
const ADDRESS = "127.78.0.1";
const CAUSE = "the simulated load balancer is failing";

interface BalancedKind {
  readonly api: Endpoint;
  readonly component: string;
  readonly readBehaviour: (object: KubeObject, cluster: Cluster) => Promise<ProviderBehaviour>;
  readonly success: readonly EventSpec[];
  readonly failure: readonly EventSpec[];
}

const ENSURING = toNormalEvent("EnsuringLoadBalancer", "Ensuring load balancer");

const SERVICE: BalancedKind = {
  api: SERVICES,
  component: "service-controller",
  async readBehaviour(service) {
    if (getText(service, "spec", "type") !== "LoadBalancer") return "absent";
    return getProviderBehaviour(getText(service, "spec", "loadBalancerClass") ?? "");
  },
  success: [ENSURING, toNormalEvent("EnsuredLoadBalancer", "Ensured load balancer")],
  failure: [
    ENSURING,
    toWarningEvent("SyncLoadBalancerFailed", `Error syncing load balancer: failed to ensure load balancer: ${CAUSE}`),
  ],
};

const INGRESS: BalancedKind = {
  api: INGRESSES,
  component: "sandbox-ingress-controller",
  /** A class that the sandbox lacks is still served: the real cluster usually has it, though the app does not. */
  async readBehaviour(ingress, cluster) {
    const name = getText(ingress, "spec", "ingressClassName");
    if (!name) return getProviderBehaviour(ingress.metadata.annotations?.["kubernetes.io/ingress.class"] ?? "");
    const ingressClass = await cluster.get({ api: INGRESS_CLASSES, name });
    return getProviderBehaviour(getText(ingressClass, "spec", "controller") ?? name);
  },
  success: [toNormalEvent("Sync", "Scheduled for sync")],
  failure: [toWarningEvent("Sync", `Error syncing load balancer: ${CAUSE}`)],
};

/** Gives LoadBalancer Services and Ingresses an address. Nothing listens there. */
export function startLoadBalancer(simulation: Simulation): void {
  const { cluster, backoffScale, createRecorder } = simulation;
  for (const { api, component, readBehaviour, success, failure } of [SERVICE, INGRESS]) {
    reconcileEach(simulation, { api }, (first) => {
      const record = createRecorder(first, component);
      let failures = 0;
      return async (object) => {
        const { uid, deletionTimestamp } = object.metadata;
        if (deletionTimestamp || getList(object, "status", "loadBalancer", "ingress").length > 0) return NEVER;
        const behaviour = await readBehaviour(object, cluster);
        if (behaviour === "absent") return NEVER;
        if (behaviour === "fails") {
          record(...failure);
          return Date.now() + computeDelay(++failures, BALANCER_BACK_OFF) * backoffScale;
        }
        const status = { loadBalancer: { ingress: [{ ip: ADDRESS }] } };
        const options = { subresource: "status", fieldManager: component } as const;
        await cluster.patch(toObjectAddress(api, object), "merge", { metadata: { uid }, status }, options);
        record(...success);
        return NEVER;
      };
    });
  }
}
