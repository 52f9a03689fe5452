/** The discovery documents that tell Helm what a cluster serves. */
import type { ApiKind } from "../../../resource/api-kind.ts";
import { groupBy } from "../../../resource/group.ts";
import { kindKeyOf, splitApiVersion } from "../../../resource/identity.ts";
import { at, type Fields, listAt, textAt } from "../../../resource/json.ts";
import { CRD } from "../../../resource/kinds.ts";
import type { KubeObject } from "../../../resource/object.ts";
import type { LookupQuery } from "../../../resource/release.ts";

export type ServedKind = LookupQuery["api"];

const VERBS: ApiKind["verbs"] = ["get", "list"];

/** The kinds that a CRD adds. Any other object adds none. */
export function kindsDefinedBy(object: KubeObject): ServedKind[] {
  if (kindKeyOf(object) !== CRD) return [];
  const text = (...path: string[]): string => textAt(object, "spec", ...path) ?? "";
  const served = listAt(object, "spec", "versions").filter((version) => at(version, "served") !== false);
  return served.map((version) => ({
    group: text("group"),
    version: textAt(version, "name") ?? "",
    kind: text("names", "kind"),
    plural: text("names", "plural"),
    namespaced: text("scope") !== "Cluster",
  }));
}

/** The aggregated discovery of `/api` or `/apis`, from which Helm's capabilities come out as exactly `apiVersions`. */
export function listGroups(apiVersions: readonly string[], isCore: boolean): Fields[] {
  const entries = apiVersions.map((name) => {
    const [, apiVersion = name, kind] = /^(.+)\/([A-Z][^/]*)$/.exec(name) ?? [];
    return { ...splitApiVersion(apiVersion), kind };
  });
  const wanted = entries.filter(({ group }) => (group === "") === isCore);
  return [...groupBy(wanted, ({ group }) => `/${group}`)].map(([name, ofGroup]) => ({
    metadata: { name: name.slice(1) },
    versions: [...groupBy(ofGroup, ({ version }) => version)].map(([version, ofVersion]) => ({
      version,
      // Helm uses the plural and the scope only to ask who owns an object, and is always told that there is none.
      resources: ofVersion.flatMap(({ group, kind }) =>
        kind
          ? { resource: kind.toLowerCase(), responseKind: { group, version, kind }, scope: "Namespaced", verbs: VERBS }
          : [],
      ),
    })),
  }));
}

/** The discovery of one API version, which `lookup` asks for. */
export function listResources(kinds: readonly ServedKind[], groupVersion: string): Fields {
  const resources = kinds.map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced, verbs: VERBS }));
  return { apiVersion: "v1", kind: "APIResourceList", groupVersion, resources };
}
