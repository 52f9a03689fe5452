/** Fields that stay in force on the server after they have left the manifest. */
import { kindKeyOf } from "../resource/identity.ts";
import { at, type Path, withField } from "../resource/json.ts";
import { podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";

const membersOf = (path: Path): string[] => path.map((key) => `f:${key}`);

/** Whether one of these managers set a field that the manifest no longer has. */
function hasLeft(path: Path, declared: KubeObject, managers: readonly ManagedFields[]): boolean {
  return !at(declared, ...path) && managers.some(({ fieldsV1 }) => at(fieldsV1, ...membersOf(path)));
}

/**
 * What else must be inherited so that a pod's account goes. The server copies it to the older field `serviceAccount`,
 * which is nobody's, and copies it back from there. `managers` are Fairlead and its predecessors.
 */
export function findStaleAccount(
  declared: KubeObject,
  live: KubeObject,
  managers: readonly ManagedFields[],
): ManagedFields[] {
  const template = podTemplatePath(live);
  if (!template?.length) return [];
  const paths = ["serviceAccountName", "serviceAccount"].map((field) => [...template, "spec", field]);
  const isDropped =
    paths.every((path) => !at(declared, ...path)) &&
    paths.some((path) => at(live, ...path) && hasLeft(path, declared, managers));
  const fieldsV1 = paths.reduce((set, path) => withField(set, membersOf(path), {}), {});
  return isDropped ? [{ manager: "defaults", apiVersion: live.apiVersion, fieldsV1 }] : [];
}

/** Whether a Service is no longer declared as headless. The server would keep it so, and say nothing. */
export function staysHeadless(declared: KubeObject, live: KubeObject, managers: readonly ManagedFields[]): boolean {
  const path = ["spec", "clusterIP"];
  const keepsAddress = at(declared, "spec", "type") !== "ExternalName" && !at(declared, "spec", "clusterIPs");
  return (
    kindKeyOf(live) === "Service" && keepsAddress && at(live, ...path) === "None" && hasLeft(path, declared, managers)
  );
}
