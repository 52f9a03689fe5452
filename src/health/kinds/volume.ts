import type { Claim, KubeEvent, Pod, StorageClass, Volume } from "../../core/built-in-types.ts";
import { makeRef } from "../../core/identity.ts";
import { STORAGE_CLASS, VOLUME } from "../../core/kinds.ts";
import { SECOND } from "../../core/units.ts";
import { findObject } from "../../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "../finding.ts";
import { judgeMissingObject } from "../missing.ts";
import { findCondition, findEvents, findLastEvent, quote } from "../signals.ts";

/** How long a provisioner gets to report. Until it does, a healthy claim looks like one that has none. */
const PROVISIONER_REPORTS_WITHIN = 5 * SECOND;
const CLASS_FIELD = { key: "storageClassName" };

export function getClaimNames({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

function judgeBound(claim: Claim): Finding {
  const error =
    findCondition(claim, "ControllerResizeError", "True") ?? findCondition(claim, "NodeResizeError", "True");
  if (error) return toFinding("VolumeError", claim, "cannot be resized", { evidence: quote(error) });
  // A resize may finish only when a pod next mounts the volume, so it is not waited for.
  const resizing = findCondition(claim, "Resizing", "True") ?? findCondition(claim, "FileSystemResizePending", "True");
  return toFinding("Ready", claim, resizing ? "is bound, and being resized" : "is bound");
}

function judgeLateBinding(claim: Claim, { view }: HealthContext): Finding {
  const query = { kind: "Pod", namespace: claim.metadata.namespace, fieldHint: "status.phase=Pending" };
  const consumer = (view.find(query) as readonly Pod[] | undefined)?.find(
    (pod) =>
      pod.status?.phase === "Pending" &&
      !pod.metadata.deletionTimestamp &&
      getClaimNames(pod).includes(claim.metadata.name ?? ""),
  );
  if (!consumer) return toFinding("WaitForFirstConsumer", claim, "binds when a pod uses it, and none does yet");
  // It still opens its wave: what makes that pod schedulable may be in a later one.
  return toFinding("WaitForFirstConsumer", claim, `binds when Pod/${consumer.metadata.name} is scheduled`, {
    provisional: true,
    evidence: quote(findCondition(consumer, "PodScheduled", "False")),
  });
}

function judgeProvisioning(claim: Claim, provisioner: string, events: readonly KubeEvent[] | undefined): Finding {
  // `Provisioning` is sent before every try, so it does not outweigh a failure.
  const outcome = findLastEvent(events, "ProvisioningFailed", "ProvisioningSucceeded");
  if (outcome?.reason === "ProvisioningFailed") {
    const details = { evidence: quote(outcome), field: CLASS_FIELD };
    return toFinding("ProvisioningFailed", claim, `is Pending: ${provisioner} cannot make its volume`, details);
  }
  if (!events || outcome || findLastEvent(events, "Provisioning")) {
    return toFinding("Provisioning", claim, `waits for ${provisioner} to make its volume`);
  }
  return toFinding("NoProvisioner", claim, `is Pending, and waits for the provisioner ${provisioner} to answer`, {
    debounce: PROVISIONER_REPORTS_WITHIN,
    field: CLASS_FIELD,
  });
}

function toNoVolume(claim: Claim, events: readonly KubeEvent[] | undefined): Finding {
  const evidence = quote(findLastEvent(events, "FailedBinding", "VolumeMismatch", "ProvisioningFailed"));
  return toFinding("NoVolume", claim, "is Pending, with no volume to bind to", {
    evidence,
    debounce: evidence.length > 0 ? 0 : PROVISIONER_REPORTS_WITHIN,
    field: CLASS_FIELD,
  });
}

function judgePending(claim: Claim, context: HealthContext): Finding {
  const { view } = context;
  const { annotations = {} } = claim.metadata;
  const volume = claim.spec?.volumeName && makeRef(VOLUME, claim.spec.volumeName);
  if (volume && findObject(view, volume) === "absent")
    return deriveFinding(claim, "is Pending", [judgeMissingObject(volume, context)]);
  const className = annotations["volume.beta.kubernetes.io/storage-class"] ?? claim.spec?.storageClassName;
  if (volume || !className) return toNoVolume(claim, findEvents(claim, view));

  const classRef = makeRef(STORAGE_CLASS, className);
  const found = findObject(view, classRef);
  if (found === "absent") return deriveFinding(claim, "is Pending", [judgeMissingObject(classRef, context)]);
  const storageClass = found === "unknown" ? undefined : (found as StorageClass);
  const events = findEvents(claim, view);
  const asked = annotations["volume.kubernetes.io/storage-provisioner"];
  const bindsLate = storageClass
    ? storageClass.volumeBindingMode === "WaitForFirstConsumer"
    : findLastEvent(events, "WaitForFirstConsumer", "WaitForPodScheduled") !== undefined;
  if (bindsLate && !asked && !annotations["volume.kubernetes.io/selected-node"])
    return judgeLateBinding(claim, context);

  const provisioner = asked ?? storageClass?.provisioner;
  if (provisioner && provisioner !== "kubernetes.io/no-provisioner")
    return judgeProvisioning(claim, provisioner, events);
  if (storageClass || events) return toNoVolume(claim, events);
  const message = "is Pending, and neither its class nor its events can be read";
  return toFinding("Unreadable", claim, message, { awaitReport: PROVISIONER_REPORTS_WITHIN });
}

export function judgeClaim(claim: Claim, context: HealthContext): Finding {
  if (claim.status?.phase === "Bound") return judgeBound(claim);
  if (claim.status?.phase !== "Lost") return judgePending(claim, context);
  const evidence = quote(findLastEvent(findEvents(claim, context.view), "ClaimLost", "ClaimMisbound"));
  return toFinding("VolumeError", claim, `has lost its volume ${claim.spec?.volumeName}`, { evidence });
}

export function judgeVolume(volume: Volume): Finding {
  const { phase = "Pending" } = volume.status ?? {};
  if (phase === "Pending") return toFinding("Provisioning", volume, "is Pending");
  if (phase === "Failed") return toFinding("VolumeError", volume, "has failed", { evidence: quote(volume.status) });
  return toFinding("Ready", volume, `is ${phase.toLowerCase()}`);
}
