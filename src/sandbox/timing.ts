import { MINUTE, SECOND } from "../core/units.ts";

export const NEVER = Number.POSITIVE_INFINITY;

export interface BackOff {
  readonly first: number;
  readonly limit: number;
}

/** The kubelet's, for pulls and for restarts. */
export const CONTAINER_BACK_OFF: BackOff = { first: 10 * SECOND, limit: 5 * MINUTE };
export const MOUNT_BACK_OFF: BackOff = { first: SECOND / 2, limit: 122 * SECOND };
/** The defaults of the CSI provisioner and of the service controller. */
export const PROVISION_BACK_OFF: BackOff = { first: SECOND, limit: 5 * MINUTE };
export const BALANCER_BACK_OFF: BackOff = { first: 5 * SECOND, limit: 5 * MINUTE };

/** The wait after this many failures in a row. */
export function delayAfter(failures: number, { first, limit }: BackOff): number {
  return failures < 1 ? 0 : Math.min(first * 2 ** (failures - 1), limit);
}

/** Kubernetes cuts times to seconds. */
export function toTimestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Whole seconds as Go prints them: `10s`, `1m20s`, `5m0s`. */
export function formatGoDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / SECOND);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}
