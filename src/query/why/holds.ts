/** Follows an Application that waits for others along the chain of their waits, down to the root cause. */
import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import { type Blocker, parseRolloutState } from "../../argo/api/rollout.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { formatApp } from "../../core/app.ts";
import { toRef } from "../../core/identity.ts";
import type { Verdict } from "../../health/verdict.ts";
import { hasStatus } from "../../kube/errors.ts";
import { withoutCredentials } from "../../source/url.ts";
import { toApplication } from "../applications.ts";
import { judgeApplication, withCauses } from "./children.ts";
import type { Diagnosis, ExplainRequest } from "./explanation.ts";

/** How many waits of a chain are shown. Those between them and the last are counted. */
const MAX_SHOWN = 4;

const STATES = {
  waiting: { state: "progressing", reason: "Reconciling" },
  suspended: { state: "suspended", reason: "Paused" },
  failing: { state: "stalled", reason: "Degraded" },
} as const;

interface Wait {
  readonly application: Application;
  readonly blocker: Pick<Blocker, "state" | "awaited" | "application" | "cause">;
}

function findWait(application: Application, isFirst: boolean): Wait | undefined {
  const { held, needs: [needed] = [] } = (isRunByFairlead(application) && parseRolloutState(application)) || {};
  // A later one holds the first up even if it has nothing to deploy itself.
  if (held && (held.hasChanges || !isFirst)) return { application, blocker: held };
  if (needed === undefined) return undefined;
  return { application, blocker: { state: "failing", awaited: `Application ${needed}`, application: needed } };
}

async function readByKey(key: string, { cluster, signal }: ExplainRequest): Promise<Application | undefined> {
  const [namespace, name = ""] = key.split("/");
  const found = await cluster.get({ api: APPLICATIONS, namespace, name }, { signal }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  return found ? toApplication(found) : undefined;
}

/** The waits that start at an Application, and the one that the last of them is for, if that can be read. */
async function readChain(key: string, request: ExplainRequest): Promise<{ waits: Wait[]; end?: Application }> {
  const waits = new Map<string, Wait>();
  for (let next: string | undefined = key; next !== undefined && !waits.has(next); ) {
    const application = await readByKey(next, request);
    const wait: Wait | undefined = application && findWait(application, waits.size === 0);
    if (!wait) return { waits: [...waits.values()], end: application };
    waits.set(next, wait);
    next = wait.blocker.application;
  }
  return { waits: [...waits.values()] };
}

function judgeWait({ application, blocker }: Wait, next: Verdict | undefined, skipped: number): Verdict {
  const more = skipped > 0 ? `, and through ${skipped} more for the one below` : "";
  const verdict = {
    ...STATES[blocker.state],
    subject: toRef(application),
    message: `waits for ${blocker.awaited}${more}`,
  };
  if (next) return withCauses(verdict, [next]);
  return { ...verdict, ...(blocker.cause && { evidence: [withoutCredentials(blocker.cause)] }) };
}

/** Adds the chain of an Application's wait for others. Any other diagnosis stays as it is. */
export async function followHolds(diagnosis: Diagnosis, request: ExplainRequest): Promise<Diagnosis> {
  if (diagnosis.controller !== "fairlead") return diagnosis;
  const { waits, end } = await readChain(formatApp(diagnosis), request);
  if (waits.length === 0) return diagnosis;
  const skipped = Math.max(waits.length - MAX_SHOWN - 1, 0);
  const verdict = waits
    .toSpliced(MAX_SHOWN, skipped)
    .reduceRight(
      (next, wait, index) => judgeWait(wait, next, index === MAX_SHOWN - 1 ? skipped : 0),
      end && (await judgeApplication(end, request)),
    );
  if (!verdict) return diagnosis;
  return { ...diagnosis, objects: [...diagnosis.objects, { ref: verdict.subject, hook: false, held: false, verdict }] };
}
