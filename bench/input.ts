import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { KubeObject } from "../src/core/object.ts";
import { readManifests } from "../src/index.ts";
import { toDesiredObjects } from "../src/plan/desired/objects.ts";
import { BUILT_IN_KINDS } from "../src/plan/offline.ts";

/** The same objects in the form that each tool takes. */
export interface Input {
  readonly namespace: string;
  readonly objects: readonly KubeObject[];
  readonly file: string;
  readonly chart: string;
}

/** ConfigMaps, Secrets, ServiceAccounts and Roles in turn. `edit` changes the first of them. */
export function generated(count: number, namespace: string, { edit = "", prefix = "item" } = {}): KubeObject[] {
  return Array.from({ length: count }, (_, index) => {
    const metadata = { name: `${prefix}-${index}`, namespace };
    const value = `value-${index}${index === 0 ? edit : ""}`;
    const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }];
    const kinds = [
      { apiVersion: "v1", kind: "ConfigMap", metadata, data: { value } },
      { apiVersion: "v1", kind: "Secret", metadata, data: { value: Buffer.from(value).toString("base64") } },
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata, rules },
    ];
    return kinds[index % kinds.length] as KubeObject;
  });
}

export async function real(path: string, namespace: string): Promise<KubeObject[]> {
  return toDesiredObjects(await readManifests([path], { recursive: true }), namespace, BUILT_IN_KINDS).map(
    ({ object }) => object,
  );
}

export async function written(objects: readonly KubeObject[], namespace: string, folder: string): Promise<Input> {
  const chart = join(folder, "chart");
  const file = join(chart, "objects.yaml");
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(file, objects.map((object) => dump(object, { noRefs: true })).join("---\n"));
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: bench\nversion: 1.0.0\n");
  // Real manifests may hold braces, so they are not a template themselves.
  await writeFile(join(chart, "templates", "objects.yaml"), '{{ .Files.Get "objects.yaml" }}\n');
  return { namespace, objects, file, chart };
}
