import { APPLICATION_SETS, APPLICATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { parseKindKey, toKindKey } from "../../core/identity.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { explainApp } from "./app.ts";
import { explainApplication } from "./application.ts";
import { followChildren } from "./children.ts";
import {
  type Diagnosis,
  type ExplainRequest,
  type Explanation,
  toExplanation,
  type WhyOptions,
} from "./explanation.ts";
import { followHolds } from "./holds.ts";
import { explainObject } from "./object.ts";
import { explainRelease } from "./release.ts";

/** One thing that a target may mean. */
interface Interpretation {
  /** What the target would be, as in "a Helm release". */
  readonly what: string;
  /** What must be read to tell, as in "Secrets in shop". */
  readonly reads: string;
  /** Set where the name or the cluster's kinds rule it out, so that nothing need be read. */
  readonly isRuledOut?: boolean;
  readonly explain: () => Promise<Diagnosis | undefined>;
}

const ARGO_NAMESPACE = "argocd";
const TARGET = /^(?:([^\s/]+)\/)?([^/%]+)$/;
/** A valid label value. Apps and releases are found through a label's value. */
const LABEL_VALUE = /^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/;
const WORKLOADS = ["apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "batch/CronJob", "Pod"];

function interpretAsApp(request: ExplainRequest): Interpretation[] {
  // With a dot, the name would be that of a part of another app's record.
  if (!LABEL_VALUE.test(request.name) || request.name.includes(".")) return [];
  return [{ what: "a Fairlead app", reads: `Secrets in ${request.namespace}`, explain: () => explainApp(request) }];
}

function interpretAsRelease(request: ExplainRequest): Interpretation[] {
  return ["Secret", "ConfigMap"].map((driver) => ({
    what: "a Helm release",
    reads: `${driver}s in ${request.namespace}`,
    isRuledOut: !LABEL_VALUE.test(request.name),
    explain: () => explainRelease(driver, request),
  }));
}

function interpretAsApplication(request: ExplainRequest): Interpretation[] {
  const others = [ARGO_NAMESPACE, DEFAULT_NAMESPACE].filter((each) => each !== request.namespace);
  const where = ` (also in ${others.join(" and ")})`;
  const isServed = request.catalog.find(APPLICATIONS) !== undefined;
  const remark = isServed ? where : " (the cluster does not serve that kind)";
  return [request.namespace, ...others].map((namespace) => ({
    what: `an Argo CD Application${remark}`,
    reads: `Applications in ${namespace}`,
    isRuledOut: !isServed,
    explain: () => explainApplication({ ...request, namespace }),
  }));
}

function interpretAsSet(request: ExplainRequest): Interpretation[] {
  const api = request.catalog.find(APPLICATION_SETS);
  if (!api) return [];
  const others = [ARGO_NAMESPACE, DEFAULT_NAMESPACE].filter((each) => each !== request.namespace);
  return [request.namespace, ...others].map((namespace) => ({
    what: `an ApplicationSet (also in ${others.join(" and ")})`,
    reads: `ApplicationSets in ${namespace}`,
    explain: () => explainObject(api, { ...request, namespace }),
  }));
}

function interpretAsWorkload(request: ExplainRequest): Interpretation[] {
  return WORKLOADS.flatMap((kind) => request.catalog.find(parseKindKey(kind)) ?? []).map((api) => ({
    what: "a Deployment, StatefulSet, DaemonSet, Job, CronJob or Pod",
    reads: `${api.kind}s in ${request.namespace}`,
    explain: () => explainObject(api, request),
  }));
}

/** Explains the first that exists. A forbidden one is skipped, and it is an error of access if all of them are. */
async function explainFirstFound(
  interpretations: readonly Interpretation[],
  request: ExplainRequest,
  isForced: boolean,
): Promise<Diagnosis> {
  const unread = new Set<string>();
  const possible = interpretations.filter(({ isRuledOut }) => !isRuledOut);
  for (const { reads, explain } of possible) {
    const diagnosis = await explain().catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      unread.add(reads);
    });
    if (!diagnosis) continue;
    if (unread.size === 0) return diagnosis;
    const message = `The name may also mean something that this user cannot read: ${[...unread].join(", ")}.`;
    return { ...diagnosis, notes: [...diagnosis.notes, { problem: false, message }] };
  }
  const named = `named ${request.name} in namespace ${request.namespace}`;
  const couldNotRead = `Could not read ${[...unread].join(", ")}.`;
  if (unread.size > 0 && possible.every(({ reads }) => unread.has(reads)))
    throw new FairleadError("denied", `This user may not read anything that could be ${named}.\n${couldNotRead}`);
  const lines = [
    unread.size > 0 ? `Among what this user may read, nothing is ${named}.` : `Found nothing ${named}.`,
    `Looked for ${[...new Set(interpretations.map(({ what }) => what))].join("; ")}.`,
    ...(unread.size > 0 ? [couldNotRead] : []),
    ...(isForced ? [] : ["For another kind, give KIND/NAME. For another namespace, give -n."]),
  ];
  throw new FairleadError("failed", lines.join("\n"));
}

async function diagnoseTarget(kind: string | undefined, request: ExplainRequest): Promise<Diagnosis> {
  if (kind === undefined) {
    const guesses = [interpretAsApp, interpretAsRelease, interpretAsApplication, interpretAsWorkload, interpretAsSet];
    const interpretations = guesses.flatMap((interpret) => interpret(request));
    return explainFirstFound(interpretations, request, false);
  }
  if (/^releases?$/i.test(kind)) return explainFirstFound(interpretAsRelease(request), request, true);
  const api = request.catalog.findByName(kind);
  if (/^applications?$/i.test(kind) || (api && toKindKey(api) === toKindKey(APPLICATIONS))) {
    return explainFirstFound(interpretAsApplication(request), request, true);
  }
  if (api && toKindKey(api) === toKindKey(APPLICATION_SETS))
    return explainFirstFound(interpretAsSet(request), request, true);
  if (!api) {
    const silent = [...request.catalog.unavailable.keys()].join(", ");
    const unread = silent && `\nThese API groups do not answer: ${silent}.`;
    throw new FairleadError("failed", `The cluster serves no kind called ${kind}.${unread}`);
  }
  const diagnosis = await explainObject(api, request);
  if (diagnosis) return diagnosis;
  const where = api.namespaced ? ` in namespace ${request.namespace}` : "";
  throw new FairleadError("failed", `There is no ${api.kind}/${request.name}${where}.`);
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
  const request = { cluster, catalog, name, namespace, healthCheck, signal };
  const withChildren = await followChildren(await diagnoseTarget(kind, request), request);
  return toExplanation(await followHolds(withChildren, request));
}
