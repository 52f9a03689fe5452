export interface SettingsOptions {
  /** Files with `argocd-cm`, `argocd-cmd-params-cm`, AppProjects or cluster Secrets. They win over those that are found. */
  readonly config?: readonly string[];
  readonly signal?: AbortSignal;
}

export interface CheckOptions extends SettingsOptions {
  /** The addresses by which Applications name this repository, besides its Git remotes. */
  readonly repoURLs?: readonly string[];
  /** Fetch other repositories, charts and remote bases. Without it, nothing leaves this machine. */
  readonly fetch?: boolean;
}

export interface GenerateOptions extends SettingsOptions {
  /** A folder that Git generators read, in place of their repositories. */
  readonly local?: string;
  readonly onWarning?: (message: string) => void;
}
