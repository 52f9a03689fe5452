import { generateSet } from "../../../src/argo/appset/generate.ts";
import { object, withMetadata } from "../../support/objects.ts";

export const REPO = "https://git.example.com/deploy.git";

export const list = (...elements: object[]) => ({ list: { elements } });
export const named = (...names: string[]) => list(...names.map((name) => ({ name })));
export const git = (options: object) => ({ git: { repoURL: REPO, revision: "main", ...options } });
export const matrix = (...generators: object[]) => ({ matrix: { generators } });

export function setOf(generators: object[], spec: object = {}) {
  const template = { metadata: { name: "{{.name}}" }, spec: { project: "default" } };
  const set = object("argoproj.io/v1alpha1", "ApplicationSet", "apps", {
    spec: { goTemplate: true, generators, template, ...spec },
  });
  return withMetadata({ namespace: "home", uid: "set-uid" }, set);
}

export function cluster(name: string, labels: object = {}) {
  return { name, server: `https://${name}.example.com`, project: "", labels, annotations: {} };
}

export function generated(set, { files = {}, clusters = [], hasStrictGlobs = false, ask = undefined } = {}) {
  const tree = { files: Object.keys(files).sort(), read: async (file: string) => files[file] };
  return generateSet(set, { ask, hasStrictGlobs, clusters: () => clusters, tree: async () => tree });
}
