import type { BackoffPolicy } from "../core/backoff.ts";
import { MINUTE, SECOND } from "../core/units.ts";

/** The due time of something that will not happen. */
export const NEVER = Number.POSITIVE_INFINITY;

/** The kubelet's back-off for pulls and for restarts. */
export const CONTAINER_BACK_OFF: BackoffPolicy = { first: 10 * SECOND, longest: 5 * MINUTE };
export const MOUNT_BACK_OFF: BackoffPolicy = { first: SECOND / 2, longest: 122 * SECOND };
/** The default back-offs of the CSI provisioner and of the service controller. */
export const PROVISION_BACK_OFF: BackoffPolicy = { first: SECOND, longest: 5 * MINUTE };
export const BALANCER_BACK_OFF: BackoffPolicy = { first: 5 * SECOND, longest: 5 * MINUTE };

/** Whole seconds as Go prints them: `10s`, `1m20s`, `5m0s`. */
export function formatGoDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / SECOND);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}
