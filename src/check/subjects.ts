/** The objects that tell how a repository is deployed. Pure. */
import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../application/names.ts";
import { CONFIG_MAP } from "../controller/settings/config.ts";
import { SECRET_TYPE } from "../controller/settings/entry.ts";
import { PARAMETERS } from "../controller/settings/parameters.ts";
import { apiVersionOf, kindKey, kindKeyOf, refOf } from "../resource/identity.ts";
import { at } from "../resource/json.ts";
import { STORAGE_CLASS } from "../resource/kinds.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";

export type Role = "application" | "set" | "project" | "config" | "parameters" | "secret" | "class" | "stray";

const BY_KIND = new Map<string, Role>([
  [kindKey(APPLICATIONS), "application"],
  [kindKey(APPLICATION_SETS), "set"],
  [kindKey(PROJECTS), "project"],
  [STORAGE_CLASS, "class"],
]);

/** A file without one of these need not be parsed. */
export const MENTION = /argoproj\.io|argocd|StorageClass|^\s*(?:configs|applicationsets|applications):/m;

/** Meant as an Application or a set, and with a kind or a version that the cluster would not take. */
function isStray(object: KubeObject): boolean {
  if (refOf(object).group !== APPLICATIONS.group) return false;
  if (BY_KIND.has(kindKeyOf(object))) return object.apiVersion !== apiVersionOf(APPLICATIONS);
  return ["destination", "generators"].some((field) => at(object, "spec", field) !== undefined);
}

export function roleOf({ object }: Manifest): Role | undefined {
  const { name, labels } = object.metadata;
  const kind = kindKeyOf(object);
  if (kind === "Secret") return labels?.[SECRET_TYPE] ? "secret" : undefined;
  if (kind !== "ConfigMap") return isStray(object) ? "stray" : BY_KIND.get(kind);
  return name === CONFIG_MAP ? "config" : name === PARAMETERS ? "parameters" : undefined;
}

export function inRole(manifests: readonly Manifest[], ...roles: readonly (Role | undefined)[]): Manifest[] {
  return manifests.filter((manifest) => roles.includes(roleOf(manifest)));
}

export function nameOf({ object: { metadata } }: Manifest): string {
  return metadata.name ?? metadata.generateName ?? "";
}

export function identityOf(manifest: Manifest): string {
  return `${manifest.object.kind}/${nameOf(manifest)}`;
}

/** It needs no valid YAML, which a chart's template is not. */
export function seemsToDeclareApps(text: string): boolean {
  return text.includes("argoproj.io/") && /^kind:\s*["']?(?:Application|ApplicationSet|AppProject)\b/m.test(text);
}
