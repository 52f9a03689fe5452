/** Argo CD's objects where they are not manifests: in the values of its own charts, and in kustomizations. Pure. */
import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../application/names.ts";
import { CONFIG_MAP } from "../controller/settings/config.ts";
import { PARAMETERS } from "../controller/settings/parameters.ts";
import { apiVersionOf } from "../resource/identity.ts";
import { at, type Fields, fieldsAt, isFields, listAt, type Path, textAt, textsAt, toJson } from "../resource/json.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { lineAt, type Outline } from "../source/outline.ts";

/** A chart's values are at the top, or under its name in a chart that depends on it. */
const ROOTS: readonly Path[] = [[], ["argo-cd"], ["argocd"], ["argocd-apps"]];

/** Each with a field that tells it from another chart's value of that name. */
const LISTS = [
  { key: "applications", api: APPLICATIONS, mark: "destination" },
  { key: "applicationsets", api: APPLICATION_SETS, mark: "generators" },
  { key: "projects", api: PROJECTS, mark: "destinations" },
];
const CONFIG_MAPS = { cm: CONFIG_MAP, params: PARAMETERS };

function configMap(name: string, fields: Fields): KubeObject {
  const textOf = (value: unknown): string => (typeof value === "object" ? toJson(value) : String(value));
  const entries = Object.entries(fields).flatMap(([key, value]) => (value === null ? [] : [[key, textOf(value)]]));
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: Object.fromEntries(entries) };
}

/** The fields of its `spec` or `data` are written right at `base`. */
function manifestAt(object: KubeObject, file: string, outline: Outline, base: Path): Manifest {
  const lineOf = ([, ...path]: Path): number => lineAt(outline, [...base, ...path]);
  return { object, origin: { file, line: lineOf([]) }, lineOf };
}

/** What the charts argo-cd and argocd-apps would make. They are on the network, and their values say enough. */
export function objectsInValues(outline: Outline, file: string): Manifest[] {
  return ROOTS.flatMap((root) => {
    const settings = Object.entries(CONFIG_MAPS).flatMap(([key, name]) => {
      const base = [...root, "configs", key];
      const fields = at(outline.value, ...base);
      return isFields(fields) ? manifestAt(configMap(name, fields), file, outline, base) : [];
    });
    const listed = LISTS.flatMap(({ key, api, mark }) =>
      // Before version 2 of the chart they are lists, whose items have names.
      Object.entries(at(outline.value, ...root, key) ?? {}).flatMap(([entry, item]) => {
        if (!at(item, mark)) return [];
        const {
          name = entry,
          namespace,
          additionalLabels,
          additionalAnnotations,
          finalizers,
          ...spec
        } = fieldsAt(item);
        const metadata = { name: String(name), namespace: textAt(namespace) };
        const object = { apiVersion: apiVersionOf(api), kind: api.kind, metadata, spec };
        return manifestAt(object, file, outline, [...root, key, entry]);
      }),
    );
    return [...settings, ...listed];
  });
}

/** What its generators put in Argo CD's ConfigMaps. */
export function objectsInKustomization(outline: Outline, file: string): Manifest[] {
  return listAt(outline.value, "configMapGenerator").flatMap((generator, index) => {
    const name = Object.values(CONFIG_MAPS).find((each) => each === at(generator, "name"));
    const pairs = textsAt(generator, "literals").map((literal) => literal.split(/=(.*)/s, 2));
    const data = Object.fromEntries(pairs.map(([key, value = ""]) => [key, value.replace(/^(["'])(.*)\1$/s, "$2")]));
    return name ? manifestAt(configMap(name, data), file, outline, ["configMapGenerator", index]) : [];
  });
}
