import { SECOND } from "../../resource/duration.ts";
import { refTo } from "../../resource/identity.ts";
import { STORAGE_CLASS, VOLUME } from "../../resource/kinds.ts";
import type { Claim, KubeEvent, Pod, StorageClass, Volume } from "../../resource/typed.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, waiting } from "../finding.ts";
import { objectMissing } from "../missing.ts";
import { conditionOf, eventsOf, lastEvent, quote } from "../signals.ts";

/** Until a provisioner speaks, a healthy claim looks like one that has none. */
const PROVISIONER_SPEAKS_WITHIN = 5 * SECOND;
const CLASS_FIELD = { key: "storageClassName" };

export function claimNamesOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

function judgeBound(claim: Claim): Finding {
  const error = conditionOf(claim, "ControllerResizeError", "True") ?? conditionOf(claim, "NodeResizeError", "True");
  if (error) return finding("VolumeError", claim, "cannot be resized", { evidence: quote(error) });
  // A resize may finish only when a pod next mounts the volume, so it is not waited for.
  const resizing = conditionOf(claim, "Resizing", "True") ?? conditionOf(claim, "FileSystemResizePending", "True");
  return finding("Ready", claim, resizing ? "is bound, and being resized" : "is bound");
}

function deferred(claim: Claim, { view }: Context): Finding {
  const query = { kind: "Pod", namespace: claim.metadata.namespace, fieldHint: "status.phase=Pending" };
  const consumer = (view.find(query) as readonly Pod[] | undefined)?.find(
    (pod) =>
      pod.status?.phase === "Pending" &&
      !pod.metadata.deletionTimestamp &&
      claimNamesOf(pod).includes(claim.metadata.name ?? ""),
  );
  if (!consumer) return finding("WaitForFirstConsumer", claim, "binds when a pod uses it, and none does yet");
  // It still opens its wave: what makes that pod schedulable may be in a later one.
  return finding("WaitForFirstConsumer", claim, `binds when Pod/${consumer.metadata.name} is scheduled`, {
    provisional: true,
    evidence: quote(conditionOf(consumer, "PodScheduled", "False")),
  });
}

function judgeProvisioning(claim: Claim, provisioner: string, events: readonly KubeEvent[] | undefined): Finding {
  // `Provisioning` is sent before every try, so it does not outweigh a failure.
  const outcome = lastEvent(events, "ProvisioningFailed", "ProvisioningSucceeded");
  if (outcome?.reason === "ProvisioningFailed") {
    const details = { evidence: quote(outcome), field: CLASS_FIELD };
    return finding("ProvisioningFailed", claim, `is Pending: ${provisioner} cannot make its volume`, details);
  }
  if (!events || outcome || lastEvent(events, "Provisioning")) {
    return finding("Provisioning", claim, `waits for ${provisioner} to make its volume`);
  }
  return finding("NoProvisioner", claim, `is Pending, and waits for the provisioner ${provisioner} to answer`, {
    doubt: PROVISIONER_SPEAKS_WITHIN,
    field: CLASS_FIELD,
  });
}

function noVolume(claim: Claim, events: readonly KubeEvent[] | undefined): Finding {
  const evidence = quote(lastEvent(events, "FailedBinding", "VolumeMismatch", "ProvisioningFailed"));
  return finding("NoVolume", claim, "is Pending, with no volume to bind to", {
    evidence,
    doubt: evidence.length > 0 ? 0 : PROVISIONER_SPEAKS_WITHIN,
    field: CLASS_FIELD,
  });
}

function judgePending(claim: Claim, context: Context): Finding {
  const { view } = context;
  const { annotations = {} } = claim.metadata;
  const volume = claim.spec?.volumeName && refTo(VOLUME, claim.spec.volumeName);
  if (volume && lookUp(view, volume) === "absent")
    return waiting(claim, "is Pending", [objectMissing(volume, context)]);
  const className = annotations["volume.beta.kubernetes.io/storage-class"] ?? claim.spec?.storageClassName;
  if (volume || !className) return noVolume(claim, eventsOf(claim, view));

  const classRef = refTo(STORAGE_CLASS, className);
  const found = lookUp(view, classRef);
  if (found === "absent") return waiting(claim, "is Pending", [objectMissing(classRef, context)]);
  const storageClass = found === "unknown" ? undefined : (found as StorageClass);
  const events = eventsOf(claim, view);
  const asked = annotations["volume.kubernetes.io/storage-provisioner"];
  const bindsLate = storageClass
    ? storageClass.volumeBindingMode === "WaitForFirstConsumer"
    : lastEvent(events, "WaitForFirstConsumer", "WaitForPodScheduled") !== undefined;
  if (bindsLate && !asked && !annotations["volume.kubernetes.io/selected-node"]) return deferred(claim, context);

  const provisioner = asked ?? storageClass?.provisioner;
  if (provisioner && provisioner !== "kubernetes.io/no-provisioner")
    return judgeProvisioning(claim, provisioner, events);
  if (storageClass || events) return noVolume(claim, events);
  const message = "is Pending, and neither its class nor its events can be read";
  return finding("Unreadable", claim, message, { awaitReport: PROVISIONER_SPEAKS_WITHIN });
}

export function judgeClaim(claim: Claim, context: Context): Finding {
  if (claim.status?.phase === "Bound") return judgeBound(claim);
  if (claim.status?.phase !== "Lost") return judgePending(claim, context);
  const evidence = quote(lastEvent(eventsOf(claim, context.view), "ClaimLost", "ClaimMisbound"));
  return finding("VolumeError", claim, `has lost its volume ${claim.spec?.volumeName}`, { evidence });
}

export function judgeVolume(volume: Volume): Finding {
  const { phase = "Pending" } = volume.status ?? {};
  if (phase === "Pending") return finding("Provisioning", volume, "is Pending");
  if (phase === "Failed") return finding("VolumeError", volume, "has failed", { evidence: quote(volume.status) });
  return finding("Ready", volume, `is ${phase.toLowerCase()}`);
}
