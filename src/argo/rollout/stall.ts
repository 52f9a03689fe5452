/** Why an Application that others wait for does not move, in words for their statuses. */
import { formatApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import type { Application } from "../api/application.ts";
import { isAutomated, isAwaitingRetry } from "../api/operation.ts";
import type { Blocker } from "../api/rollout.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { isObserved } from "../status/staleness.ts";
import { findReportedCause } from "../status/summary.ts";
import { assessWaitState } from "../status/wait-state.ts";

import { toRolloutMember } from "./member.ts";

export type StallCause = Pick<Blocker, "state"> & { readonly cause: string };

const STALLS = new WeakMap<Application, { readonly stall?: StallCause }>();

function assessStall(given: Application): StallCause | undefined {
  const application = { ...given, spec: given.spec ?? {}, status: parseApplicationStatus(given.status) };
  const { metadata, operation, status } = application;
  const describe = (state: StallCause["state"], summary: string, detail?: string): StallCause => ({
    state,
    cause: `Application ${formatApp(metadata)} ${summary}${detail ? `: ${detail}` : "."}`,
  });
  if (metadata.deletionTimestamp) return describe("failing", "is being deleted", status.health?.message);
  const { state, summary, cause } = assessWaitState(application);
  if (state === "failing" || state === "suspended") return describe(state, summary, cause);
  if (!isObserved(application) || (operation && !isAwaitingRetry(application))) return undefined;
  if (status.health?.status === "Degraded") return describe("failing", "is Degraded", findReportedCause(application));
  if (status.sync?.status !== "OutOfSync" || toRolloutMember(given).state?.held) return undefined;
  const advice = `To sync it, run: fairlead app sync ${formatApp(metadata)}`;
  if (!isAutomated(application)) return describe("suspended", "is OutOfSync, and has no automated sync", advice);
  return describe("suspended", "stays OutOfSync", status.conditions?.[0]?.message ?? cause);
}

/** Why an Application will not become Synced and Healthy by itself, if that is so. */
export function findStallCause(application: Application): StallCause | undefined {
  return memoize(STALLS, application, () => ({ stall: assessStall(application) })).stall;
}
