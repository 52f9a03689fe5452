import { getOwnerApp } from "../../core/app.ts";
import { type ApiKind, formatRef, getKindKey, parseKindKey, toRef } from "../../core/identity.ts";
import { getFields, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { formatSelector } from "../../core/view.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import {
  type Diagnosis,
  type ExplainRequest,
  type ExplanationNote,
  inspectObjects,
  noteForeignFields,
} from "./explanation.ts";

/** For a kind with no health of its own, the objects that do its work. */
interface Related {
  readonly objects?: readonly KubeObject[];
  readonly labelSelector?: string;
  readonly note?: ExplanationNote;
}

async function listInNamespace(live: KubeObject, kind: string, request: ExplainRequest, labelSelector?: string) {
  const { cluster, catalog, signal } = request;
  const api = catalog.find(parseKindKey(kind));
  const { namespace } = live.metadata;
  return api && (await ignoreForbidden(cluster.list({ api, namespace, labelSelector }, { signal })))?.items;
}

async function listSelectedPods(service: KubeObject, request: ExplainRequest): Promise<Related> {
  const labelSelector = formatSelector({ matchLabels: getFields(service, "spec", "selector") });
  if (!labelSelector || getText(service, "spec", "type") === "ExternalName") return {};
  const pods = await listInNamespace(service, "Pod", request, labelSelector);
  if (!pods) return { note: { problem: false, message: "The pods behind it cannot be read by this user." } };
  const objects = pods.filter(
    (pod) => !pod.metadata.deletionTimestamp && !/Succeeded|Failed/.test(getText(pod, "status", "phase") ?? ""),
  );
  if (objects.length > 0) return { objects, labelSelector };
  const message = `It selects no pod with ${labelSelector}.`;
  return { note: { problem: true, message, remedy: "correct its selector, or see why the workload has no pods" } };
}

async function readLastJob(cronJob: KubeObject, request: ExplainRequest): Promise<Related> {
  const jobs = await listInNamespace(cronJob, "batch/Job", request);
  const last = jobs
    ?.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === cronJob.metadata.uid))
    .sort((a, b) => Date.parse(a.metadata.creationTimestamp ?? "") - Date.parse(b.metadata.creationTimestamp ?? ""))
    .at(-1);
  if (last) return { objects: [last] };
  return { note: { problem: false, message: jobs ? "It has no Job." : "Its Jobs cannot be read by this user." } };
}

const RELATED = new Map([
  ["Service", listSelectedPods],
  ["batch/CronJob", readLastJob],
]);

/** What the object belongs to, and the arguments of `why` that explain that. */
function findOwnerTarget(live: KubeObject): [what: string, question: string] | undefined {
  const { annotations = {}, ownerReferences = [], namespace } = live.metadata;
  const asked = (target: string, where?: string): string => `${target}${where ? ` -n ${where}` : ""}`;
  const owner = ownerReferences.find(({ controller }) => controller);
  if (owner) return [`${owner.kind}/${owner.name}`, asked(`${owner.kind.toLowerCase()}/${owner.name}`, namespace)];
  const [app, home, isApplication] = getOwnerApp(live)?.split("/").reverse() ?? [];
  if (isApplication) return [`the Application ${app}`, asked(`application/${app}`, home)];
  if (app) return [`the app ${app}`, asked(app, home)];
  const tracked = annotations["argocd.argoproj.io/tracking-id"]?.split(":")[0];
  // An Application outside Argo CD's own namespace is written as namespace_name.
  const [application, where] = tracked?.split("_").reverse() ?? [];
  if (application) return [`the Application ${application}`, asked(`application/${application}`, where)];
  const release = annotations["meta.helm.sh/release-name"];
  if (!release) return undefined;
  return [`the Helm release ${release}`, asked(`release/${release}`, annotations["meta.helm.sh/release-namespace"])];
}

export async function explainObject(api: ApiKind, request: ExplainRequest): Promise<Diagnosis | undefined> {
  const { cluster, name, namespace, signal } = request;
  const live = await cluster.get({ api, name, namespace: api.namespaced ? namespace : undefined }, { signal });
  if (!live) return undefined;
  const related: Related = (await RELATED.get(getKindKey(live))?.(live, request)) ?? {};
  const refs = [live, ...(related.objects ?? [])].map(toRef);
  const inspections = await inspectObjects(request, refs, related.labelSelector ?? "");
  const objects = inspections.map(({ ref, verdict }) => ({ ref, hook: false, held: false, verdict }));
  const notes = [...(related.note ? [related.note] : []), ...noteForeignFields(inspections)];
  const [owner, question] = findOwnerTarget(live) ?? [];
  const message = `${formatRef(toRef(live))} belongs to ${owner}: see "fairlead why ${question}".`;
  if (owner) notes.push({ problem: false, message });
  return { type: "object", name, namespace, objects, deadlocks: [], notes };
}
