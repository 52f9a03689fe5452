/** What an installation of the controller must remember across restarts, in a Secret of its first namespace. */
import type { SettingsData } from "./objects.ts";

export const INSTALLATION_SECRET = "fairlead-installation";

export interface InstallationState {
  /** What its stamps are marked with, unless `argocd-cm` has an `installationID`. */
  readonly id: string;
  /** Whether it has ever seen an AppProject named `default`. The built-in one has then gone for good. */
  readonly hadDefaultProject: boolean;
}

/** Joins what is stored with what this replica knows. The stored ID wins, so that all replicas agree. */
export function mergeInstallation(stored: SettingsData, known: InstallationState): InstallationState {
  return {
    id: stored.id?.trim() || known.id,
    hadDefaultProject: known.hadDefaultProject || stored.hadDefaultProject === "true",
  };
}

/** The keys that the Secret lacks. None is ever taken back, so replicas may write in any order. */
export function findUnstoredKeys(stored: SettingsData, state: InstallationState): SettingsData {
  return {
    ...(!stored.id?.trim() && { id: state.id }),
    ...(state.hadDefaultProject && stored.hadDefaultProject !== "true" && { hadDefaultProject: "true" }),
  };
}
