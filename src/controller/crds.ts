import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../application/names.ts";
import { sleep } from "../cluster/abort.ts";
import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster, Endpoint } from "../cluster/cluster.ts";
import { formatDuration, SECOND } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import { listAt, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";

const DEFINITIONS: Endpoint = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
};

const ESTABLISHED_WITHIN = 30 * SECOND;
const LOOK_EVERY = 50;

const column = (name: string, jsonPath: string) => ({ name, type: "string", jsonPath });
const wide = (name: string, jsonPath: string) => ({ ...column(name, jsonPath), priority: 1 });
const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

/** The schema is open, so that the controller can name a field that it does not support where the server would drop it. */
function definitionOf(
  { group, version, kind, plural }: Endpoint,
  shortNames: string[],
  columns: object[],
  more = {},
): KubeObject {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: `${DEFINITIONS.group}/${DEFINITIONS.version}`,
    kind: DEFINITIONS.kind,
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      versions: [{ name: version, served: true, storage: true, schema, additionalPrinterColumns: columns, ...more }],
    },
  };
}

/** As with Argo CD's own, an Application has no status subresource, so one write can change the status and the rest. */
export const CRDS: readonly KubeObject[] = [
  definitionOf(
    APPLICATIONS,
    ["app", "apps"],
    [
      column("Sync", ".status.sync.status"),
      column("Health", ".status.health.status"),
      column("Phase", ".status.operationState.phase"),
      AGE,
      wide("Revision", ".status.sync.revision"),
      wide("Project", ".spec.project"),
      wide("Last Operation", ".status.operationState.message"),
    ],
  ),
  definitionOf(PROJECTS, ["appproj", "appprojs"], [AGE, wide("Description", ".spec.description")]),
  definitionOf(
    APPLICATION_SETS,
    ["appset", "appsets"],
    [
      { name: "Applications", type: "integer", jsonPath: ".status.resourcesCount" },
      column("Health", ".status.health.status"),
      AGE,
      wide("Message", ".status.health.message"),
    ],
    { subresources: { status: {} } },
  ),
];

/** Creates those that are absent, and waits until all are served. One that is there may be Argo CD's, and stays as it is. */
export async function installCrds(cluster: Cluster, signal?: AbortSignal): Promise<void> {
  await Promise.all(CRDS.map((crd) => install(cluster, crd, signal ?? new AbortController().signal)));
}

async function install(cluster: Cluster, crd: KubeObject, signal: AbortSignal): Promise<void> {
  const name = crd.metadata.name ?? "";
  const deadline = performance.now() + ESTABLISHED_WITHIN;
  for (;;) {
    const live = await cluster.get({ api: DEFINITIONS, name }, { signal });
    const obstacle = live ? obstacleOf(live) : "it was deleted";
    if (obstacle === undefined) return;
    if (performance.now() > deadline) {
      const waited = formatDuration(ESTABLISHED_WITHIN);
      throw new FairleadError(
        "failed",
        `The CustomResourceDefinition ${name} is not served after ${waited}: ${obstacle}.`,
      );
    }
    if (!live) {
      await cluster.create(DEFINITIONS, crd, { signal }).catch((error) => {
        // Another replica was first.
        if (!hasStatus(error, 409)) throw error;
      });
    }
    await sleep(LOOK_EVERY, signal);
  }
}

function obstacleOf(crd: KubeObject): string | undefined {
  if (crd.metadata.deletionTimestamp) return "it is being deleted";
  const conditions = listAt(crd, "status", "conditions");
  const find = (type: string, status: string) =>
    conditions.find((each) => textAt(each, "type") === type && textAt(each, "status") === status);
  if (find("Established", "True")) return undefined;
  return textAt(find("NamesAccepted", "False"), "message") ?? "it is not Established";
}
