import type { State } from "./verdict.ts";

interface ReasonDefinition {
  readonly state: State;
  readonly meaning: string;
  readonly remedy?: string;
  /** The ending of the remedy that speaks to someone who is running a sync. */
  readonly syncAdvice?: string;
}

function defineReasons(state: State): (meaning: string, remedy?: string, syncAdvice?: string) => ReasonDefinition {
  return (meaning, remedy, syncAdvice) => ({ state, meaning, remedy, syncAdvice });
}

const failed = defineReasons("failed");
const stalled = defineReasons("stalled");
const progressing = defineReasons("progressing");
const unverified = defineReasons("unverified");
const ready = defineReasons("ready");

const SYNC_AGAIN = ", and sync again";

/** Every reason code. They are part of the public contract, and docs/reference/reasons.md is made from this table. */
export const REASONS = {
  Rejected: failed("The API server refuses the object.", "correct the manifest"),
  Immutable: failed("The change is to a field that cannot be updated.", "undo the change, or pass --recreate"),
  Forbidden: failed("The user lacks a right.", "grant the verb on the resource that the message names"),
  OwnedElsewhere: failed(
    "Another app has taken the object during this run.",
    "sync under that app's name, or pass --adopt",
  ),
  InvalidImageName: failed("The image reference cannot be parsed.", "correct the image"),
  RunsAsRoot: failed(
    "A container breaks `runAsNonRoot`.",
    "set a numeric runAsUser other than 0, or use an image that has one",
  ),
  PodSecurity: failed(
    "Pod security admission refuses the pods.",
    "meet the level that the namespace enforces, or change that level",
  ),
  QuotaNeedsResources: failed(
    "A quota demands requests or limits that the pods do not set.",
    "set the resources that the quota names, or give the namespace a LimitRange with defaults",
  ),
  JobFailed: failed("A Job has given up.", "mend what the Job's last pod reports"),
  PodFailed: failed("A pod that will not be restarted has failed.", "mend what the pod reports"),
  ProgressDeadlineExceeded: failed(
    "A rollout reached its progress deadline during this run.",
    "mend what it waits on, or raise progressDeadlineSeconds",
  ),
  Stalled: failed("A controller gave up on the object during this run.", "mend what its status reports"),
  Superseded: failed(
    "Someone else changed what a workload runs during this run.",
    "find out what else writes it",
    SYNC_AGAIN,
  ),
  Deleted: failed("Something deleted the object before it was done.", "find out what deletes it", SYNC_AGAIN),

  ImageNotFound: stalled("The registry says that it has no such image.", "push the image, or correct its name or tag"),
  ImagePullDenied: stalled(
    "The registry refuses access, as some do for a repository that does not exist.",
    "check the image's name and its imagePullSecrets",
  ),
  ImagePullFailed: stalled("A pull fails for another reason.", "check that the node can reach the registry"),
  ImageNotOnNode: stalled(
    "The pull policy is `Never`, and the node lacks the image.",
    "load the image onto the node, or change imagePullPolicy",
  ),
  CrashLoopBackOff: stalled("A container keeps exiting.", "read the container's log, and mend what makes it exit"),
  OutOfMemory: stalled("A container is killed at its memory limit.", "raise the memory limit, or use less"),
  CannotStart: stalled("The runtime cannot start a container.", "check the container's command and its image"),
  ContainerError: stalled("The kubelet reports another error for a container.", "mend what the kubelet reports"),
  Unschedulable: stalled(
    "No node can take a pod, and no autoscaler offers one.",
    "lower the pod's requests, loosen its constraints or add a node",
  ),
  NodeNotReady: stalled(
    "A pod's node has stopped reporting, is not ready or has gone.",
    "bring the node back or, once its machine is surely off, delete the Node",
  ),
  MountFailed: stalled("A volume cannot be mounted.", "check the volume and its driver on the node"),
  AttachFailed: stalled(
    "A volume cannot be attached.",
    "check the volume's driver; if an old pod holds the volume, use the Recreate strategy",
  ),
  SandboxFailed: stalled("The runtime cannot set up a pod.", "check the node's network plugin and runtime"),
  ObjectMissing: stalled(
    "A Secret, ConfigMap, account, class, claim or other object that is needed does not exist.",
    "declare or create it, or correct the name",
  ),
  KeyMissing: stalled("A Secret or ConfigMap lacks a key that a pod reads.", "add the key, or correct its name"),
  KindMissing: stalled(
    "The cluster does not serve the object's kind.",
    "install the CRD or the operator that provides it, or correct apiVersion and kind",
  ),
  QuotaExceeded: stalled("A quota has no room.", "raise the quota, or ask for less"),
  PodsRefused: stalled("Admission refuses a workload's pods for another reason.", "mend what the refusal says"),
  WebhookUnreachable: stalled(
    "An admission webhook that must be asked does not answer.",
    "get the webhook's backend running, or remove its configuration",
  ),
  ServerError: stalled("The API server answers with an error that may pass.", "sync again"),
  ClusterUnreachable: stalled("The API server has stopped answering.", "sync again when it is back"),
  NoProvisioner: stalled(
    "No provisioner has taken up a claim.",
    "install the provisioner, or use another storage class",
  ),
  ProvisioningFailed: stalled("A provisioner cannot make a volume.", "mend what the provisioner reports"),
  NoVolume: stalled(
    "A claim has no class to provision from, and no volume that fits.",
    "set storageClassName, mark a class as the default, or create a volume that fits",
  ),
  VolumeError: stalled("A volume is lost, has failed or cannot be resized.", "check the volume and its driver"),
  ClaimInUse: stalled(
    "A claim has been deleted, and stays for as long as a pod uses it.",
    "to keep the data, first set the volume's reclaim policy to Retain; then delete the pods that use the claim",
  ),
  OldPodBlocksRollout: stalled(
    "A StatefulSet will not replace a pod of an earlier revision while that pod is not ready.",
    "delete that pod, and the StatefulSet makes it again from this revision",
  ),
  LoadBalancerFailed: stalled("A load balancer cannot be set up.", "mend what its controller reports"),
  EarlierFailure: stalled(
    "A `Stalled` condition or a progress deadline is left from before this run.",
    "mend what its status reports",
  ),
  FinalizerPending: stalled(
    "A finalizer has held a deletion for 10 s. It may only be slow, so no grace ends the wait.",
    "get the finalizer's controller working; Fairlead never strips one",
  ),
  Degraded: stalled("The object's status or its health script reports an error.", "mend what its status reports"),
  HealthScriptError: stalled("A health script fails, or gives no valid status.", "correct the script"),

  NotObserved: progressing(
    "The object's controller has not yet seen this generation.",
    "check that its controller runs",
  ),
  RollingOut: progressing("Pods are being created, replaced or removed."),
  Scheduling: progressing("A pod waits for its scheduler, or for its scheduling gates."),
  NodeComing: progressing("An autoscaler is adding a node, or the scheduler is making room."),
  NodeSilent: progressing(
    "A pod's node has not reported on it, and is not known to be down.",
    "check the node and its kubelet",
  ),
  Starting: progressing("A pod is pulling images, mounting volumes or running its init containers."),
  NotReady: progressing(
    "A container runs, and a probe or readiness gate has not passed.",
    "check the probe and what it calls",
    "; if the start is only slow, raise its timeout",
  ),
  Restarted: progressing("A container has restarted, and must stay up for 10 s."),
  Running: progressing("A Job or a pod has not finished."),
  Provisioning: progressing("A volume or a load balancer is being made."),
  RetryPending: progressing("The cause is mended, and Kubernetes has yet to try again."),
  PredecessorTerminating: progressing("An old pod still holds what the new one needs."),
  AwaitingHandover: progressing("A prune waits for another Application that may have gained the object."),
  Terminating: progressing("An object is being deleted.", "check the controllers behind its finalizers"),
  Reconciling: progressing("The object's status or its health script says that it is not ready yet."),
  WaitFor: progressing("A `waitFor` annotation does not hold yet."),

  WaitForFirstConsumer: defineReasons("deferred")("A claim binds only when a pod that uses it is scheduled."),
  Paused: defineReasons("suspended")("The object's spec has paused it.", "resume it", SYNC_AGAIN),

  WaitSkipped: unverified("An annotation switches the wait off."),
  NoStatus: unverified("Nothing has reported on this generation, or not in a way that Fairlead knows."),
  NoAddress: unverified("No controller has taken up a LoadBalancer Service or an Ingress."),
  NoNodes: unverified("A DaemonSet matches no node."),
  NoMetrics: unverified("An autoscaler has no metrics or no target yet."),
  Unreadable: unverified("The user may not read what would tell."),
  Rehearsal: unverified("Only a running container could make it ready, and a sandbox runs none."),

  Ready: ready("The applied generation is observed and working."),
  ReadyWithOldPods: ready("A partition or `OnDelete` leaves some pods at an earlier revision."),
  Completed: ready("A Job or a pod has succeeded."),
  Exists: ready("The object has nothing to wait for."),
} as const;

export type Reason = keyof typeof REASONS;
