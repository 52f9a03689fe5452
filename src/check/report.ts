/** The public options and report of `check`. */
import type { Origin } from "../core/object.ts";
import type { RenderContext } from "../source/source.ts";

export interface OfflineSettingsOptions {
  /** Files with `argocd-cm`, `argocd-cmd-params-cm`, AppProjects or cluster Secrets. They win over those that are found. */
  readonly config?: readonly string[];
  readonly signal?: AbortSignal;
}

export interface CheckOptions extends OfflineSettingsOptions, Pick<RenderContext, "plugins" | "pluginTimeout"> {
  /** The addresses by which Applications name this repository, besides its Git remotes. */
  readonly repoURLs?: readonly string[];
  /** Fetch other repositories, charts and remote bases, and run the generators that ask a host. Without it, nothing leaves this machine. */
  readonly fetch?: boolean;
}

export interface GenerateOptions extends OfflineSettingsOptions {
  /** A folder that Git generators read, in place of their repositories. */
  readonly local?: string;
  readonly onWarning?: (message: string) => void;
}

export interface CheckFinding {
  /**
   * - `unsupported`: Fairlead would refuse it, or do without it.
   * - `needs-network`: it could be rendered with `fetch`.
   * - `needs-plugin`: it could be rendered with a plugin that is not among `plugins`.
   * - `needs-secrets`: it could not be rendered without its encrypted values, or those in the cluster.
   * - `broken`: it could not be read or rendered.
   * - `hazard`: it goes wrong under Argo CD.
   * - `note`: worth knowing, and no obstacle.
   */
  readonly type: "unsupported" | "needs-network" | "needs-plugin" | "needs-secrets" | "broken" | "hazard" | "note";
  readonly hazard?: "claim-deadlock" | "late-prerequisite" | "lease-never-created";
  readonly message: string;
  readonly origin?: Origin;
}

export interface Checked {
  readonly name: string;
  /** Where it is declared. For a generated Application, that is where its set is. */
  readonly origin: Origin;
  readonly verdict: "works" | "unsupported" | "not-rendered";
  readonly findings: readonly CheckFinding[];
}

export interface CheckedApplication extends Checked {
  /** The set that generates it. */
  readonly applicationSet?: string;
  /** How many objects it declares, if it was rendered. */
  readonly objects?: number;
}

export interface CheckedSet extends Checked {
  /** How many Applications it generates, if it was expanded. */
  readonly applications?: number;
}

/** The result of a check, as plain data, with no object's content. Files are named from the repository's root. */
export interface CheckReport {
  readonly version: 1;
  readonly applications: readonly CheckedApplication[];
  readonly applicationSets: readonly CheckedSet[];
  readonly projects: readonly string[];
  /** The findings on settings, and on files that could not be read. */
  readonly findings: readonly CheckFinding[];
  /** What was taken for granted, for want of a cluster. */
  readonly assumptions: readonly string[];
}
