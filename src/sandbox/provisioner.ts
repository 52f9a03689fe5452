import { hasStatus } from "../cluster/api-error.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Claim, StorageClass, Volume } from "../resource/typed.ts";
import { CLAIMS, STORAGE_CLASSES, VOLUMES } from "./apis.ts";
import { normal, warning } from "./notice.ts";
import { conductOf } from "./providers.ts";
import { addressOf, type Reconciler, reconcileEach, type Simulation } from "./reconcile.ts";
import type { Journal, Recorder } from "./recorder.ts";
import { delayAfter, NEVER, PROVISION_BACK_OFF } from "./timing.ts";

/** The volume controller sets this once no existing volume fits and, if the class asks, a node is selected. */
const WANTED_PROVISIONER = "volume.kubernetes.io/storage-provisioner";
const SELECTED_NODE = "volume.kubernetes.io/selected-node";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";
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
export interface Disks {
  /** The source field of a volume's spec, for the claim with this UID. */
  sourceFor(uid: string): object;
  owns(volume: Volume): boolean;
}

/** Disks of a CSI driver that does not exist, which only the simulated node can mount. */
export const SIMULATED_DISKS: Disks = {
  sourceFor: (uid) => ({ csi: { driver: DRIVER, volumeHandle: uid } }),
  owns: ({ spec }) => spec?.csi?.driver === DRIVER,
};

/** Makes, grows and reclaims volumes as a CSI driver's sidecars would. The real volume controller binds them. */
export async function startProvisioner(simulation: Simulation, recorder: Recorder, disks: Disks): Promise<void> {
  const { cluster } = simulation;
  await cluster.apply(STORAGE_CLASSES, DEFAULT_CLASS, WRITE);
  reconcileEach<Claim>(simulation, { api: CLAIMS }, (first) => {
    const provision = provisioning(simulation, recorder, disks);
    const journal = recorder.journalOf(first, { component: `external-resizer ${DRIVER}` });
    const resize = resizing(simulation, journal);
    return async (claim) => {
      if (claim.metadata.deletionTimestamp) return NEVER;
      return claim.spec?.volumeName ? resize(claim) : provision(claim);
    };
  });
  reconcileEach<Volume>(simulation, { api: VOLUMES }, () => async (volume) => {
    const unwanted = volume.status?.phase === "Released" && volume.spec?.persistentVolumeReclaimPolicy === "Delete";
    if (unwanted && disks.owns(volume) && !volume.metadata.deletionTimestamp) {
      await cluster.delete(addressOf(VOLUMES, volume), { uid: volume.metadata.uid });
    }
    return NEVER;
  });
}

function provisioning({ cluster, backoffScale }: Simulation, recorder: Recorder, disks: Disks): Reconciler<Claim> {
  let journal: Journal | undefined;
  let failures = 0;
  let dueAt = 0;
  return async (claim) => {
    const { namespace, name, annotations = {} } = claim.metadata;
    const provisioner = annotations[WANTED_PROVISIONER];
    if (!provisioner || conductOf(provisioner) === "absent") return NEVER;
    if (Date.now() < dueAt) return dueAt;
    const className = annotations["volume.beta.kubernetes.io/storage-class"] ?? claim.spec?.storageClassName ?? "";
    const storageClass = (await cluster.get({ api: STORAGE_CLASSES, name: className })) as StorageClass | undefined;
    if (!storageClass) throw new Error(`its class ${className} is gone`);
    if (storageClass.volumeBindingMode === "WaitForFirstConsumer" && !annotations[SELECTED_NODE]) return NEVER;

    journal ??= recorder.journalOf(claim, { component: `${provisioner}_sandbox` });
    journal(normal("Provisioning", `External provisioner is provisioning volume for claim "${namespace}/${name}"`));
    if (conductOf(provisioner) === "fails") {
      const cause = "rpc error: code = Internal desc = the simulated disk service is failing";
      journal(warning("ProvisioningFailed", `failed to provision volume with StorageClass "${className}": ${cause}`));
      dueAt = Date.now() + delayAfter(++failures, PROVISION_BACK_OFF) * backoffScale;
      return dueAt;
    }
    const volume = volumeFor(claim, storageClass, provisioner, disks);
    await cluster.create(VOLUMES, volume, WRITE).catch((error) => {
      if (!hasStatus(error, 409)) throw error;
    });
    journal(normal("ProvisioningSucceeded", `Successfully provisioned volume ${volume.metadata.name}`));
    dueAt = NEVER;
    return dueAt;
  };
}

function volumeFor(claim: Claim, storageClass: StorageClass, provisioner: string, disks: Disks): KubeObject {
  const { namespace, name, uid = "" } = claim.metadata;
  const { accessModes, volumeMode, volumeAttributesClassName, resources } = claim.spec ?? {};
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: provisioner } },
    spec: {
      accessModes,
      volumeMode,
      volumeAttributesClassName: volumeAttributesClassName || undefined,
      capacity: { storage: resources?.requests?.storage },
      claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", namespace, name, uid },
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      mountOptions: storageClass.mountOptions,
      ...disks.sourceFor(uid),
    },
  };
}

/** A request can only grow past a volume made to its size, so any difference is a resize. */
function resizing({ cluster }: Simulation, journal: Journal): Reconciler<Claim> {
  let resizedTo: string | undefined;
  return async (claim) => {
    const name = `pvc-${claim.metadata.uid}`;
    const storage = claim.spec?.resources?.requests?.storage;
    const ours = claim.spec?.volumeName === name && claim.status?.phase === "Bound";
    if (!ours || storage === claim.status?.capacity?.storage || storage === resizedTo) return NEVER;
    journal(normal("Resizing", `External resizer is resizing volume ${name}`));
    await cluster.patch({ api: VOLUMES, name }, "merge", { spec: { capacity: { storage } } }, WRITE);
    const grown = { status: { capacity: { storage } } };
    await cluster.patch(addressOf(CLAIMS, claim), "merge", grown, { ...WRITE, subresource: "status" });
    journal(normal("VolumeResizeSuccessful", "Resize volume succeeded"));
    resizedTo = storage;
    return NEVER;
  };
}
