/** The changes that are made to a running fleet, and a watch for their effect. */
import { ANNOTATIONS } from "../../src/argo/api/names.ts";
import { getText } from "../../src/core/json.ts";
import { APPLICATIONS_PATH, formatName, formatNamespace } from "./apps.ts";
import type { Fleet } from "./setup.ts";
import { waitForAll } from "./wait.ts";
import { openWatch } from "./watch.ts";

const MERGE_PATCH = "application/merge-patch+json";
export const DRIFTED = "drifted";

/** One ConfigMap, by the index of its app and its place in that app. */
export interface ConfigMapId {
  readonly index: number;
  readonly item: number;
}

function locate({ index, item }: ConfigMapId): { path: string; name: string } {
  return { path: `/api/v1/namespaces/${formatNamespace(index)}/configmaps`, name: `${formatName(index)}-${item}` };
}

export async function requestRefresh({ server }: Fleet, index: number): Promise<void> {
  const patch = { metadata: { annotations: { [ANNOTATIONS.refresh]: "normal" } } };
  await server.admin.send("PATCH", `${APPLICATIONS_PATH}/${formatName(index)}`, patch, MERGE_PATCH);
}

export async function causeDrift({ server }: Fleet, id: ConfigMapId): Promise<void> {
  const { path, name } = locate(id);
  await server.admin.send("PATCH", `${path}/${name}`, { data: { value: DRIFTED } }, MERGE_PATCH);
}

/** Watches for a write that leaves a ConfigMap with the value for `edit`. `wait` gives its time, and ends the watch. */
export async function watchForValue(
  { server }: Fleet,
  id: ConfigMapId,
  edit: string,
  onMatch?: () => void,
): Promise<{ wait(): Promise<number> }> {
  const { path, name } = locate(id);
  const isMatch = (object: unknown): boolean => getText(object, "data", "value") === `value-${id.item}${edit}`;
  const watch = await openWatch(server.admin, { path, name, isMatch, onMatch });
  return { wait: () => waitForAll([name], watch.findTime).finally(watch.close) };
}
