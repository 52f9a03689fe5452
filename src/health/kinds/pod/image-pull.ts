import type { Container, ContainerStatus, KubeEvent, Pod } from "../../../core/built-in-types.ts";
import { makeRef } from "../../../core/identity.ts";
import { SECOND } from "../../../core/units.ts";
import { findObject } from "../../../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "../../finding.ts";
import { countEvents, findEvents, findLastEvent } from "../../signals.ts";
import { nameAmongOthers, type PodContainer } from "./state.ts";

/** The kubelet's waiting reasons while a pull fails or backs off. */
export const PULL_REASONS: readonly string[] = [
  "ErrImagePull",
  "ImagePullBackOff",
  "ImageInspectError",
  "RegistryUnavailable",
  "SignatureValidationFailed",
];

const DENIED = /pull access denied|failed to authorize|unauthorized|access to the resource is denied|\b40[13]\b/i;
const NOT_FOUND = /code = NotFound\b|: not found$|manifest unknown/;
/** The errors that may be the real cause behind a "not found". */
const DOUBTFUL = /Mirrors also failed|failed to do request|pinging container registry|unexpected (HTTP )?status/;
/** The other things of which containerd says "not found": a layer, its own store, and hosts that it was not given. */
const OF_SOMETHING_ELSE = /could not fetch content|content (at|digest) |parent snapshot|no (pull|resolve) hosts/;

/** Maps a registry's answer, as containerd or CRI-O words it, to a reason. */
export function classifyPull(message: string, image: string): "ImageNotFound" | "ImagePullDenied" | "ImagePullFailed" {
  const answer = message.replaceAll(image, "").trim();
  if (DENIED.test(answer)) return "ImagePullDenied";
  const isDoubtful = DOUBTFUL.test(answer) || OF_SOMETHING_ELSE.test(answer);
  return NOT_FOUND.test(answer) && !isDoubtful ? "ImageNotFound" : "ImagePullFailed";
}

const HEADLINES = {
  ImageNotFound: "the registry does not have it",
  ImagePullDenied: "the registry refuses access",
  ImagePullFailed: "the pull fails",
} as const;

/** The number of a source's events about one object after which most are dropped, so that counts mean nothing. */
const EVENT_BURST = 25;

/** When the kubelet's back-off has let each try happen at the latest, from the pod's start. */
const TRIES_DONE_BY = [0, 25, 60, 115, 210, 385].map((seconds) => seconds * SECOND);

function findAbsentPullSecrets(pod: Pod, { view }: HealthContext): string[] {
  return (pod.spec?.imagePullSecrets ?? []).flatMap(({ name }) =>
    name && findObject(view, makeRef("Secret", name, pod.metadata.namespace)) === "absent" ? [name] : [],
  );
}

function filterPullEvents(events: readonly KubeEvent[], container: Container, start: string): KubeEvent[] {
  return events.filter(
    ({ message, involvedObject: { fieldPath } }) =>
      message?.includes(`${start} image "${container.image}"`) && (fieldPath?.endsWith(`{${container.name}}`) ?? true),
  );
}

/** Estimates the tries from the pod's age, where no events count them. The number is never too high. */
function estimateTries(pod: Pod, now: number): { failures: number; recheckAt?: number } {
  const started = Date.parse(pod.status?.startTime ?? "") || now;
  const ahead = TRIES_DONE_BY.filter((after) => started + after > now);
  return { failures: TRIES_DONE_BY.length - ahead.length, recheckAt: ahead[0] && started + ahead[0] };
}

export function judgePull(pod: Pod, pulling: PodContainer, context: HealthContext): Finding {
  const { spec: container, status } = pulling;
  const image = container.image ?? "";
  const forWhich = nameAmongOthers(pod, "for", [pulling]);
  const events = findEvents(pod, context.view) ?? [];
  const failed = filterPullEvents(events, container, "Failed to pull");
  const counted = failed.length > 0 && countEvents(events.filter(({ type }) => type === "Warning")) < EVENT_BURST;
  // The status goes on showing the last error for as long as a later pull takes.
  const ended = countEvents(failed) + countEvents(filterPullEvents(events, container, "Successfully pulled"));
  const pulls = filterPullEvents(events, container, "Pulling");
  const isLatest = events.findLast((event) => pulls.includes(event) || failed.includes(event)) === pulls.at(-1);
  if (counted && isLatest && countEvents(pulls) > ended) {
    return toFinding("Starting", pod, `is pulling ${image} again${forWhich}`);
  }

  const answer = (counted ? failed.at(-1)?.message : undefined) ?? getPullError(status) ?? failed.at(-1)?.message ?? "";
  const reason = classifyPull(answer, image);
  const absent = findAbsentPullSecrets(pod, context);
  const refusals = countEvents(failed.filter(({ message = "" }) => classifyPull(message, image) === "ImageNotFound"));
  const lackedSecret = absent.length > 0 || findLastEvent(events, "FailedToRetrieveImagePullSecret") !== undefined;
  const { failures, recheckAt } = counted
    ? { failures: countEvents(failed), recheckAt: undefined }
    : estimateTries(pod, context.now);
  return toFinding(
    reason,
    pod,
    `cannot pull ${image}${forWhich}: ${answer.includes("no match for platform") ? "it is not built for this node's platform" : HEADLINES[reason]}`,
    {
      evidence: [
        `${status?.state?.waiting?.reason}${answer && `: ${answer}`}`,
        ...absent.map((name) => `The pull secret ${name} does not exist`),
      ],
      retries: { of: "pull", failures, conclusive: reason === "ImageNotFound" && refusals >= 2 && !lackedSecret },
      recheckAt,
      field: { container: container.name, key: "image", value: image },
      ...(absent[0] && { remedy: `create Secret/${absent[0]}, or correct its name`, field: { value: absent[0] } }),
    },
  );
}

/** The pull's error in a container's status. Before Kubernetes 1.32, a back-off's message does not repeat it. */
function getPullError(status: ContainerStatus | undefined): string | undefined {
  const { reason, message } = status?.state?.waiting ?? {};
  return reason === "ImagePullBackOff" ? /: ErrImagePull: (.*)/s.exec(message ?? "")?.[1] : message;
}
