import { dump } from "js-yaml";
import { onTestFinished } from "vitest";
import { createRepository, type Files } from "../support/git.ts";
import { object } from "../support/objects.ts";

/** Nothing answers here, and nothing may ask. */
export const OWN = "https://git.invalid/team/deploy.git";
export const CHARTS = "https://charts.invalid";

export const yamlOf = (value: object) => dump(value, { noRefs: true, skipInvalid: true });

export function specOf(source: object, more: object = {}) {
  const destination = { name: "in-cluster", namespace: "prod" };
  return { project: "default", source: { repoURL: OWN, ...source }, destination, ...more };
}

/** Of the folder that has its name. */
export function application(name: string, source: object = { path: name }, more: object = {}) {
  return object("argoproj.io/v1alpha1", "Application", name, { spec: specOf(source, more) });
}

export function applicationSet(name: string, generators: object[] = [overFolders()]) {
  const template = { metadata: { name: "{{path.basename}}" }, spec: specOf({ path: "{{path}}" }) };
  return object("argoproj.io/v1alpha1", "ApplicationSet", name, { spec: { generators, template } });
}

export function overFolders(repoURL = OWN) {
  return { git: { repoURL, revision: "main", directories: [{ path: "apps/*" }] } };
}

export async function repositoryWith(files: Files, remote = "git@git.invalid:team/deploy") {
  const repository = await createRepository();
  onTestFinished(repository.remove);
  await repository.git("remote", "add", "origin", remote);
  await repository.commit(files);
  return repository;
}
