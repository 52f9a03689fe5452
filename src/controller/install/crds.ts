import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../../argo/api/names.ts";
import { sleep } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { getList, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import type { Cluster, Endpoint } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";

const CRD_API: Endpoint = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
};

const ESTABLISHED_WITHIN = 30 * SECOND;
const POLL_INTERVAL = 50;

const defineColumn = (name: string, jsonPath: string) => ({ name, type: "string", jsonPath });
const defineWideColumn = (name: string, jsonPath: string) => ({ ...defineColumn(name, jsonPath), priority: 1 });
const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

/** Builds a CRD. Its schema is open, so that the controller can name an unsupported field that the server would drop. */
function defineCrd(
  { group, version, kind, plural }: Endpoint,
  shortNames: string[],
  columns: object[],
  more = {},
): KubeObject {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: `${CRD_API.group}/${CRD_API.version}`,
    kind: CRD_API.kind,
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      versions: [{ name: version, served: true, storage: true, schema, additionalPrinterColumns: columns, ...more }],
    },
  };
}

/** The three CRDs. As in Argo CD, an Application has no status subresource, so one write can change all of it. */
export const CRDS: readonly KubeObject[] = [
  defineCrd(
    APPLICATIONS,
    ["app", "apps"],
    [
      defineColumn("Sync", ".status.sync.status"),
      defineColumn("Health", ".status.health.status"),
      defineColumn("Phase", ".status.operationState.phase"),
      AGE,
      defineWideColumn("Revision", ".status.sync.revision"),
      defineWideColumn("Project", ".spec.project"),
      defineWideColumn("Last Operation", ".status.operationState.message"),
    ],
  ),
  defineCrd(PROJECTS, ["appproj", "appprojs"], [AGE, defineWideColumn("Description", ".spec.description")]),
  defineCrd(
    APPLICATION_SETS,
    ["appset", "appsets"],
    [
      { name: "Applications", type: "integer", jsonPath: ".status.resourcesCount" },
      defineColumn("Health", ".status.health.status"),
      AGE,
      defineWideColumn("Message", ".status.health.message"),
    ],
    { subresources: { status: {} } },
  ),
];

/** Creates those that are absent, and waits until all are served. One that is there may be Argo CD's, and stays as it is. */
export async function installCrds(cluster: Cluster, signal?: AbortSignal): Promise<void> {
  await Promise.all(CRDS.map((crd) => installCrd(cluster, crd, signal ?? new AbortController().signal)));
}

async function installCrd(cluster: Cluster, crd: KubeObject, signal: AbortSignal): Promise<void> {
  const name = crd.metadata.name ?? "";
  const deadline = performance.now() + ESTABLISHED_WITHIN;
  for (;;) {
    const live = await cluster.get({ api: CRD_API, name }, { signal });
    const obstacle = live ? explainNotServed(live) : "it was deleted";
    if (obstacle === undefined) return;
    if (performance.now() > deadline) {
      const waited = formatDuration(ESTABLISHED_WITHIN);
      throw new FairleadError(
        "failed",
        `The CustomResourceDefinition ${name} is not served after ${waited}: ${obstacle}.`,
      );
    }
    if (!live) {
      await cluster.create(CRD_API, crd, { signal }).catch((error) => {
        // Another replica was first.
        if (!hasStatus(error, 409)) throw error;
      });
    }
    await sleep(POLL_INTERVAL, signal);
  }
}

function explainNotServed(crd: KubeObject): string | undefined {
  if (crd.metadata.deletionTimestamp) return "it is being deleted";
  const conditions = getList(crd, "status", "conditions");
  const find = (type: string, status: string) =>
    conditions.find((each) => getText(each, "type") === type && getText(each, "status") === status);
  if (find("Established", "True")) return undefined;
  return getText(find("NamesAccepted", "False"), "message") ?? "it is not Established";
}
