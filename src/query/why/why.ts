import { DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { parseKindKey, toKey, toKindKey } from "../../core/identity.ts";
import { type State, type Verdict, WORST_FIRST } from "../../health/verdict.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { explainApp } from "./app.ts";
import { APPLICATION, explainApplication } from "./application.ts";
import type { Diagnosis, ExplainRequest, Explanation, WhyOptions } from "./explanation.ts";
import { explainObject } from "./object.ts";
import { explainRelease } from "./release.ts";

/** One thing that a target may mean. */
interface Interpretation {
  /** As in "a Helm release". */
  readonly what: string;
  /** What must be read to tell, as in "Secrets in shop". */
  readonly reads: string;
  readonly explain: () => Promise<Diagnosis | undefined>;
}

const ARGO_NAMESPACE = "argocd";
const TARGET = /^(?:([^\s/]+)\/)?([^/%]+)$/;
/** Apps and releases are found through a label's value. */
const LABEL_VALUE = /^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/;
const WORKLOADS = ["apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "batch/CronJob", "Pod"];

function interpretAsApp(inquiry: ExplainRequest): Interpretation[] {
  // With a dot, the name would be that of a part of another app's record.
  if (!LABEL_VALUE.test(inquiry.name) || inquiry.name.includes(".")) return [];
  return [{ what: "a Fairlead app", reads: `Secrets in ${inquiry.namespace}`, explain: () => explainApp(inquiry) }];
}

function interpretAsRelease(inquiry: ExplainRequest): Interpretation[] {
  return (["Secret", "ConfigMap"] as const).map((driver) => ({
    what: "a Helm release",
    reads: `${driver}s in ${inquiry.namespace}`,
    explain: async () => (LABEL_VALUE.test(inquiry.name) ? explainRelease(driver, inquiry) : undefined),
  }));
}

function interpretAsApplication(inquiry: ExplainRequest): Interpretation[] {
  const others = [ARGO_NAMESPACE, DEFAULT_NAMESPACE].filter((each) => each !== inquiry.namespace);
  const where = ` (also in ${others.join(" and ")})`;
  const remark = inquiry.catalog.find(APPLICATION) ? where : " (the cluster does not serve that kind)";
  return [inquiry.namespace, ...others].map((namespace) => ({
    what: `an Argo CD Application${remark}`,
    reads: `Applications in ${namespace}`,
    explain: () => explainApplication({ ...inquiry, namespace }),
  }));
}

function interpretAsWorkload(inquiry: ExplainRequest): Interpretation[] {
  return WORKLOADS.flatMap((kind) => inquiry.catalog.find(parseKindKey(kind)) ?? []).map((api) => ({
    what: "a Deployment, StatefulSet, DaemonSet, Job, CronJob or Pod",
    reads: `${api.kind}s in ${inquiry.namespace}`,
    explain: () => explainObject(api, inquiry),
  }));
}

/** A forced meaning that the user may not read is an error of access. A guess is only passed over. */
async function explainFirstFound(
  meanings: readonly Interpretation[],
  inquiry: ExplainRequest,
  isForced: boolean,
): Promise<Diagnosis> {
  const unread = new Set<string>();
  for (const { reads, explain } of meanings) {
    const account = await explain().catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      unread.add(reads);
    });
    if (!account) continue;
    if (unread.size === 0) return account;
    const message = `The name may also mean something that this user cannot read: ${[...unread].join(", ")}.`;
    return { ...account, notes: [...account.notes, { problem: false, message }] };
  }
  const lines = [
    `Found nothing named ${inquiry.name} in namespace ${inquiry.namespace}.`,
    `Looked for ${[...new Set(meanings.map(({ what }) => what))].join("; ")}.`,
    ...(unread.size > 0 ? [`Could not read ${[...unread].join(", ")}.`] : []),
    ...(isForced ? [] : ["For another kind, give KIND/NAME. For another namespace, give -n."]),
  ];
  throw new FairleadError(isForced && unread.size === meanings.length ? "denied" : "failed", lines.join("\n"));
}

async function diagnoseTarget(kind: string | undefined, inquiry: ExplainRequest): Promise<Diagnosis> {
  if (kind === undefined) {
    const meanings = [interpretAsApp, interpretAsRelease, interpretAsApplication, interpretAsWorkload].flatMap(
      (meaningsOf) => meaningsOf(inquiry),
    );
    return explainFirstFound(meanings, inquiry, false);
  }
  if (/^releases?$/i.test(kind)) return explainFirstFound(interpretAsRelease(inquiry), inquiry, true);
  const api = inquiry.catalog.findByName(kind);
  if (/^applications?$/i.test(kind) || (api && toKindKey(api) === toKindKey(APPLICATION))) {
    return explainFirstFound(interpretAsApplication(inquiry), inquiry, true);
  }
  if (!api) {
    const silent = [...inquiry.catalog.unavailable.keys()].join(", ");
    const unread = silent && `\nThese API groups do not answer: ${silent}.`;
    throw new FairleadError("failed", `The cluster serves no kind called ${kind}.${unread}`);
  }
  const account = await explainObject(api, inquiry);
  if (account) return account;
  const where = api.namespaced ? ` in namespace ${inquiry.namespace}` : "";
  throw new FairleadError("failed", `There is no ${api.kind}/${inquiry.name}${where}.`);
}

function findWorstState({ objects, notes, deadlocks, destination, operation }: Diagnosis): State {
  const isRunning = /^running$/i.test(operation?.status ?? "");
  const states = new Set<State>([
    ...objects.map(({ held, verdict }) => (held && isRunning ? "progressing" : verdict.state)),
    ...deadlocks.map(({ assumes }) => (assumes ? "stalled" : "failed")),
  ]);
  if (notes.some(({ problem }) => problem)) states.add("stalled");
  if (isRunning) states.add("progressing");
  if (destination?.cluster) states.add("unverified");
  return WORST_FIRST.find((state) => states.has(state)) ?? "ready";
}

/** The ends of remedies that speak to someone who is running a sync. */
const OF_A_SYNC = /(, and sync again|; if the start is only slow, raise its timeout)$/;

/** `held` has the keys of what is declared and not applied yet, which nobody needs to be told to declare. */
function withoutSyncAdvice(verdict: Verdict, held: ReadonlySet<string>): Verdict {
  const { state, reason, subject, remedy, waitsOn } = verdict;
  if (held.has(toKey(subject))) return { state, reason, subject, message: "has not been applied" };
  return {
    ...verdict,
    ...(remedy && { remedy: remedy.replace(OF_A_SYNC, "") }),
    ...(waitsOn && { waitsOn: waitsOn.map((cause) => withoutSyncAdvice(cause, held)) }),
  };
}

export async function explainTarget(cluster: Cluster, options: WhyOptions): Promise<Explanation> {
  const { target, namespace = cluster.namespace, healthCheck, signal } = options;
  const [, kind, name] = TARGET.exec(target) ?? [];
  if (!name || /^\.\.?$/.test(name)) {
    throw new FairleadError("input", `${JSON.stringify(target)} is neither NAME nor KIND/NAME`);
  }
  // Only the namespace must be a DNS label: other kinds' names are freer than an app's.
  validateApp({ name: "any", namespace });
  const catalog = await cluster.readCatalog({ signal, refresh: true });
  return toExplanation(await diagnoseTarget(kind, { cluster, catalog, name, namespace, healthCheck, signal }));
}

export function toExplanation(account: Diagnosis): Explanation {
  const held = new Set(account.objects.flatMap((object) => (object.held ? toKey(object.ref) : [])));
  const objects = account.objects.map((object) => ({ ...object, verdict: withoutSyncAdvice(object.verdict, held) }));
  return { ...account, state: findWorstState(account), objects };
}
