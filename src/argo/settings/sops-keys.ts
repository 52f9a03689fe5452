/** The Secrets in which the controller has keys for SOPS, and which projects each one serves. */
import { toDigest } from "../../core/json.ts";
import { getSecretProject, type SettingsData, type SettingsObject } from "./objects.ts";

export const SOPS_SECRET = "fairlead.dev/secret-type=sops";

/** The keys of one project. */
export interface ProjectKeys {
  /** The data of its Secrets, its own before those that all share. */
  readonly secrets: readonly SettingsData[];
  readonly digest: string;
}

/** Selects a project's keys. Unlike a repository's, a Secret that names no project serves none: sharing a key is asked for. */
export function selectProjectKeys(project: string, all: readonly SettingsObject[] = []): ProjectKeys {
  const serving = [project, "*"].flatMap((name) => all.filter((secret) => getSecretProject(secret) === name));
  return { secrets: serving.map(({ data }) => data), digest: toDigest(serving.map(({ digest }) => digest)) };
}

/** A sentence for each Secret that serves no project. */
export function describeUnusedKeys(all: readonly SettingsObject[]): string[] {
  return all
    .filter((secret) => !getSecretProject(secret))
    .map(({ name }) => `The SOPS keys in Secret/${name} serve no project. Give it the key project, with a name or *.`);
}
