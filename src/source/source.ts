/** The public types of a source, and of the context that it is rendered in. */
import type { ObjectRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import type { ClusterApis } from "../core/release.ts";
import type { ClusterValues, ValuesReader, ValuesReference } from "../core/values-reference.ts";
import type { ReleaseOptions, ReleaseRenderer } from "./render/helm/chart.ts";

/** A change to what a chart renders: an entry of Kustomize's `patches`, with its text inlined. */
export interface Patch {
  /** A strategic-merge patch or a JSON patch (RFC 6902), in YAML or JSON. */
  readonly patch: string;
  /** The objects to patch. Without it, a strategic-merge patch applies to the object that it names. */
  readonly target?: PatchTarget;
  readonly options?: { readonly allowNameChange?: boolean; readonly allowKindChange?: boolean };
  /** Where it was written, as errors and warnings name it. It has no effect on the result. */
  readonly origin?: string;
}

/** The objects that a patch applies to. All fields but the selectors are regular expressions for the whole value. */
export interface PatchTarget {
  readonly group?: string;
  readonly version?: string;
  readonly kind?: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly annotationSelector?: string;
}

/** Where an app's manifests come from, with the shape of an Argo CD Application's `spec.source`. */
export interface Source {
  /** A Git repository, an `oci://` artifact or, with `chart`, a chart repository. Without it, `path` is on this machine. */
  readonly repoURL?: string;
  /** A branch, tag, commit or range of tags; for a chart, a version, range or digest. Default: HEAD, or the latest. */
  readonly targetRevision?: string;
  /** What the tags start with, where `targetRevision` is a version or a range, as in `web/` for `web/v1.2.0`. */
  readonly tagPrefix?: string;
  /** A folder, a file or a packaged chart. */
  readonly path?: string;
  readonly chart?: string;
  /** Lets another source's value files say `$ref/path`. With no `path` or `chart`, this source has no manifests. */
  readonly ref?: string;
  readonly name?: string;
  readonly directory?: DirectoryOptions;
  readonly helm?: HelmOptions;
  readonly kustomize?: KustomizeOptions;
  /** Has a config management plugin render it, even if this is empty. */
  readonly plugin?: PluginOptions;
}

export interface DirectoryOptions {
  readonly recurse?: boolean;
  /** A glob for paths within the folder, in which `*` also matches `/`. */
  readonly include?: string;
  /** A glob for paths to leave out. It wins over `include`. */
  readonly exclude?: string;
  readonly disableExtensionFilter?: boolean;
  readonly jsonnet?: JsonnetOptions;
}

export interface JsonnetOptions {
  readonly extVars?: readonly JsonnetVariable[];
  readonly tlas?: readonly JsonnetVariable[];
  /** Library folders, from the repository's root or, for a local source, from the current folder. */
  readonly libs?: readonly string[];
}

export interface JsonnetVariable {
  readonly name: string;
  readonly value: string;
  readonly code?: boolean;
}

export interface HelmOptions {
  /** The release's name. Default: the app's name. */
  readonly releaseName?: string;
  /** The release's namespace. Default: the app's namespace. */
  readonly namespace?: string;
  /** Files of values: paths or globs from the chart's folder, or URLs. In a repository, `/` is its root. */
  readonly valueFiles?: readonly string[];
  readonly ignoreMissingValueFiles?: boolean;
  /** Values as YAML, which win over `valueFiles`. */
  readonly values?: string;
  /** Values as an object, which replace `values`. */
  readonly valuesObject?: Readonly<Record<string, unknown>>;
  /** Single values, as `--set`, or `--set-string`. They win over all values. */
  readonly parameters?: readonly HelmParameter[];
  readonly fileParameters?: readonly { readonly name: string; readonly path: string }[];
  readonly skipCrds?: boolean;
  readonly skipTests?: boolean;
  readonly skipSchemaValidation?: boolean;
  readonly passCredentials?: boolean;
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
  /** Helm's version. It is ignored, as it is by Argo CD. */
  readonly version?: string;
}

export interface HelmParameter {
  readonly name: string;
  readonly value?: string;
  readonly forceString?: boolean;
}

export interface KustomizeOptions {
  readonly namePrefix?: string;
  readonly nameSuffix?: string;
  readonly namespace?: string;
  /** Images to replace, as `kustomize edit set image` takes them. */
  readonly images?: readonly string[];
  readonly replicas?: readonly { readonly name: string; readonly count: number | string }[];
  readonly patches?: readonly Readonly<Record<string, unknown>>[];
  readonly components?: readonly string[];
  readonly ignoreMissingComponents?: boolean;
  readonly commonLabels?: Readonly<Record<string, string>>;
  readonly forceCommonLabels?: boolean;
  readonly labelWithoutSelector?: boolean;
  readonly labelIncludeTemplates?: boolean;
  readonly commonAnnotations?: Readonly<Record<string, string>>;
  readonly forceCommonAnnotations?: boolean;
  readonly commonAnnotationsEnvsubst?: boolean;
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
  /** Kustomize's version. It is ignored, with a warning. */
  readonly version?: string;
}

export interface PluginOptions {
  /** The plugin's name, followed by `-` and its version if it has one. Default: the first whose discovery matches. */
  readonly name?: string;
  /** Variables, which the plugin gets with `ARGOCD_ENV_` before their names. */
  readonly env?: readonly { readonly name: string; readonly value?: string }[];
  readonly parameters?: readonly PluginParameter[];
}

export interface PluginParameter {
  readonly name: string;
  readonly string?: string;
  readonly array?: readonly string[];
  readonly map?: Readonly<Record<string, string>>;
}

/** What a `plugin.yaml` says. Each command is a program and its arguments. */
export interface PluginConfig {
  /** The name by which a source asks for it. */
  readonly name: string;
  readonly init?: readonly string[];
  readonly generate: readonly string[];
  readonly discover?:
    | { readonly fileName: string }
    | { readonly glob: string }
    | { readonly command: readonly string[] };
  /** Whether its copy of the repository keeps the files' modes. Otherwise no file there is executable. */
  readonly preserveFileMode?: boolean;
}

/** What a chart may ask about a cluster. */
export interface Capabilities extends ClusterApis {
  /** @internal Renders a chart with the cluster's objects and its release's history. */
  readonly renderRelease?: ReleaseRenderer;
  /** @internal Reads values in the app's namespace. */
  readonly readValues?: ValuesReader;
}

export type SourceType = "Directory" | "Helm" | "Kustomize" | "Plugin";

/** How to reach one Git repository, chart repository or registry. Certificates and keys are in PEM. */
export interface RepositoryCredentials {
  readonly username?: string;
  readonly password?: string;
  readonly bearerToken?: string;
  readonly sshPrivateKey?: string;
  /** The host keys to trust, as in a `known_hosts` file. */
  readonly sshKnownHosts?: string;
  readonly tlsClientCert?: string;
  readonly tlsClientKey?: string;
  /** The authorities to trust. */
  readonly ca?: string;
  /** Check neither the server's certificate nor its host key. */
  readonly insecure?: boolean;
  /** Reach a registry without TLS. */
  readonly plainHttp?: boolean;
  readonly proxy?: string;
  /** The hosts that are reached without `proxy`, as in `NO_PROXY`. */
  readonly noProxy?: string;
  /** Send the password with the first request, for a Git host that does not ask for it. */
  readonly forceHttpBasicAuth?: boolean;
  /** Log in to a Git repository with this App's tokens. */
  readonly githubApp?: GitHubApp;
  /** Fetch the files that are in Git LFS. */
  readonly enableLfs?: boolean;
}

export interface GitHubApp {
  readonly id: number;
  /** Default: the App's installation for the repository's owner. */
  readonly installationId?: number;
  readonly privateKey: string;
  /** The root of GitHub's API, with no slash at its end. */
  readonly apiUrl: string;
  /** The authorities to trust for `apiUrl`. */
  readonly ca?: string;
}

/** A chart's dependency. Its repository is a URL, `@name` or `alias:name`. */
export interface DependencyRef {
  readonly name: string;
  readonly repository: string;
}

/** A dependency's repository with its credentials, or why it may not be used, as a clause. */
export type DependencyAccess =
  { readonly url: string; readonly credentials?: RepositoryCredentials } | { readonly refusal: string };

/** @internal What an administrator has ruled out for every render. */
export interface RenderLimits {
  /** Those of `helm`, `kustomize` and `jsonnet` that are turned off. */
  readonly disabledTools?: readonly string[];
  /** The URL schemes of value files. Default: `http` and `https`. */
  readonly valuesFileSchemes?: readonly string[];
  readonly forbidsSubmodules?: boolean;
  /** Whether a kustomization that builds the configs of its plugins gets none of the build options. */
  readonly confinesBuiltPlugins?: boolean;
  /** The limit on the manifests of a plain folder. */
  readonly maxDirectoryBytes?: number;
}

export interface RenderContext extends ReleaseOptions {
  /** The app's name. */
  readonly name: string;
  /**
   * The name in `$ARGOCD_APP_NAME` and in that of the app's override file, if it is not `name`. Argo CD calls an
   * Application outside its own namespace `<namespace>_<name>`.
   */
  readonly instanceName?: string;
  /** The app's namespace. */
  readonly namespace: string;
  /** The Argo CD project, for `$ARGOCD_APP_PROJECT_NAME`. */
  readonly project?: string;
  /**
   * Gives what the cluster serves, and is called only for a chart or a plugin. With no answer, it is a first install,
   * with Helm's default APIs and nothing to look up.
   */
  readonly capabilities?: () => Promise<Capabilities | undefined>;
  /** Flags for `kustomize build`. They can let a kustomization run programs, so take them only from an administrator. */
  readonly kustomizeBuildOptions?: readonly string[];
  /** @internal */
  readonly limits?: RenderLimits;
  /** The plugins that may render it, from `readPlugins`. Their commands run on this machine, as this user. */
  readonly plugins?: readonly PluginConfig[];
  /** The time that a plugin has to discover, and again to generate, in milliseconds; 0 is no limit. Default: a minute. */
  readonly pluginTimeout?: number;
  /** @internal The folder in which the sidecars of plugins have their sockets, each in a subfolder. */
  readonly pluginSockets?: string;
  /** @internal Called before a render fails for want of a plugin, with a phrase such as "the plugin helmfile". */
  readonly onMissingPlugin?: (wanted: string) => void;
  /** A file with an `argocd-cm` ConfigMap, whose `kustomize.buildOptions` go before those above. */
  readonly config?: string;
  /** The app's other sources, for `$ref` in value files. */
  readonly sources?: readonly Source[];
  /** Secrets and ConfigMaps in the app's namespace with values for its charts. They win over value files. */
  readonly valuesFrom?: readonly ValuesReference[];
  /** If given, a render waits for those of `valuesFrom` that are absent, and this is told what for. Otherwise it fails. */
  readonly onValuesWait?: (message: string) => void;
  /** @internal What `valuesFrom` stands for, once it has been read. */
  readonly clusterValues?: readonly ClusterValues[];
  /** Patches that are applied in order to what a chart renders. They need `kustomize`. */
  readonly patches?: readonly Patch[];
  /** The environment of the programs that are run. Default: this process's. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly signal?: AbortSignal;
  /** Called with what the source's files, or a plugin, show it to be, before it is rendered. It may throw to refuse that. */
  readonly onDetect?: (type: SourceType) => void;
  readonly onWarning?: (message: string) => void;
}

export interface Rendered {
  readonly manifests: Manifest[];
  /** The commit, the artifact's digest or the chart's version. */
  readonly revision?: string;
  /** @internal A sentence for each thing that is left out, as when its tool is turned off. */
  readonly skipped?: readonly string[];
  /** The objects in files that are left out unasked. They are not applied, and must not be pruned either. */
  readonly unread?: readonly ObjectRef[];
  /** The files that are no valid YAML, and that were skipped since nothing in them looks like a manifest. */
  readonly unparsed?: readonly string[];
}
