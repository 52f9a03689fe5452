/** Logins and clients for a process that nobody attends: they outlast a login that fails, and say so meanwhile. */

import { raceAbort, withChildAbort } from "../../core/abort.ts";
import { computeNextAttempt, NO_ATTEMPTS } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatDuration, MINUTE, SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { openCluster } from "../../kube/connect.ts";
import { type Credential, hasExpired, isSameCredential, type RestConfig } from "../../kube/rest-config.ts";
import { UNATTENDED_TIMING } from "../../kube/retry.ts";
import type { Log } from "../options.ts";

/** The pauses between logins that fail or are refused. Each may start a program, and call a service with a quota. */
const LOGIN_BACKOFF = { first: SECOND / 2, longest: 10 * SECOND, free: 2 };
/** A login that has lasted this long has worked, whatever becomes of it. */
const PROVEN_AFTER = 30 * SECOND;

/**
 * The same configuration with one login for all of its clients, however many accounts they impersonate. A login that
 * hangs is ended, and one that fails is not repeated at once.
 */
export function shareLogin(config: RestConfig, timeout = MINUTE): RestConfig {
  const source = config.credentials;
  if (!source) return config;
  let last: { readonly credential: Credential } | { readonly error: unknown } | undefined;
  let running: Promise<Credential> | undefined;
  let tries = NO_ATTEMPTS;

  const logIn = async (signal: AbortSignal): Promise<Credential> => {
    const count = performance.now() - tries.at > PROVEN_AFTER ? 1 : tries.count + 1;
    let timer: NodeJS.Timeout | undefined;
    try {
      const credential = await withChildAbort([signal], (controller) => {
        const message = `The login to ${config.server} did not end within ${formatDuration(timeout)}.`;
        timer = setTimeout(() => controller.abort(new FairleadError("unreachable", message)), timeout);
        return raceAbort(source(controller.signal), controller.signal);
      });
      last = { credential };
      return credential;
    } catch (error) {
      last = signal.aborted ? undefined : { error };
      throw error;
    } finally {
      clearTimeout(timer);
      tries = { count, at: performance.now() };
      running = undefined;
    }
  };

  const credentials = async (signal: AbortSignal, refused?: Credential): Promise<Credential> => {
    const isTooSoon = performance.now() < computeNextAttempt(tries, LOGIN_BACKOFF);
    if (last && "error" in last && isTooSoon) throw last.error;
    if (last && "credential" in last && !hasExpired(last.credential)) {
      if (isTooSoon || !refused || !isSameCredential(last.credential, refused)) return last.credential;
    }
    running ??= logIn(signal);
    return raceAbort(running, signal);
  };
  return { ...config, credentials };
}

/** Opens a cluster whose warnings and outages are logged. */
export function openUnattended(access: RestConfig, log: Log): Cluster {
  const onWarning = (message: string) => log({ level: "warn", message });
  const cluster = openCluster(access, { onWarning, timing: UNATTENDED_TIMING });
  const logOutage = (outage: string | undefined): void => {
    if (outage) onWarning(outage);
    else log({ level: "info", message: `The cluster at ${access.server} can be used again.` });
  };
  // The listener lasts as long as the client.
  cluster.followOutages(logOutage, new AbortController().signal);
  return cluster;
}
