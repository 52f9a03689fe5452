import { type Command, Option } from "commander";
import { collect } from "./common.ts";

/** The flags that say how PATH is fetched and rendered. */
export interface SourceFlags {
  readonly recursive?: boolean;
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  readonly revision?: string;
  readonly path?: string;
  readonly repo?: string;
  readonly chartVersion?: string;
  readonly values?: readonly string[];
  readonly valuesFrom?: readonly string[];
  readonly set?: readonly string[];
  readonly setString?: readonly string[];
  readonly setFile?: readonly string[];
  readonly skipCrds?: boolean;
  readonly reuseValues?: boolean;
  readonly resetValues?: boolean;
  readonly rerender?: boolean;
  readonly patch?: readonly string[];
  readonly enableHelm?: boolean;
  readonly kustomizeOption?: readonly string[];
  readonly extStr?: readonly string[];
  readonly extCode?: readonly string[];
  readonly tlaStr?: readonly string[];
  readonly tlaCode?: readonly string[];
  readonly jpath?: readonly string[];
  readonly plugin?: readonly string[];
  readonly pluginName?: string;
  readonly pluginEnv?: readonly string[];
  readonly pluginParam?: readonly string[];
  readonly pluginParamJson?: readonly string[];
  readonly pluginTimeout?: string;
  /** An `argocd-cm`. Each command declares this flag itself, as each reads other parts of the file. */
  readonly config?: string;
}

/** What a flag is for, as an error words it. */
export const PURPOSE_PHRASES = {
  folder: "a folder of manifests",
  repository: "a Git or OCI URL",
  remoteChart: "a chart in a repository or registry",
  chart: "a Helm chart",
  anyChart: "a Helm chart, or a kustomization with charts",
  kustomization: "a kustomization",
  jsonnet: "Jsonnet",
  plugin: "a folder that a plugin renders",
} as const;

export type FlagPurpose = keyof typeof PURPOSE_PHRASES;

type Flag = readonly [flags: string, description: string, parse?: typeof collect];

const FLAGS: Readonly<Record<FlagPurpose, readonly Flag[]>> = {
  folder: [
    ["-R, --recursive", "read subfolders too"],
    ["--include <glob>", "read only the files that match; may be repeated", collect],
    ["--exclude <glob>", "leave out the files that match; may be repeated", collect],
  ],
  repository: [
    ["--revision <revision>", "a branch, tag, range, commit or digest (default: HEAD, or latest)"],
    ["--path <path>", "the folder within the repository or artifact (default: its root)"],
  ],
  remoteChart: [
    ["--repo <url>", "the chart repository or registry in which PATH is a chart's name"],
    ["--chart-version <version>", "a version or a range (default: the latest)"],
  ],
  chart: [
    ["-f, --values <file>", "a file of values; may be repeated", collect],
    ["--values-from <kind/name[:key]>", "a Secret or ConfigMap of values in the namespace; may be repeated", collect],
    ["--set <key=value>", "set values, as in Helm; may be repeated", collect],
    ["--set-string <key=value>", "set values as text; may be repeated", collect],
    ["--set-file <key=file>", "set values to the text of files; may be repeated", collect],
    ["--reuse-values", "start from the values of the release's deployed revision"],
    ["--reset-values", "take the chart's defaults, although the release has values"],
    ["--skip-crds", "leave out the chart's crds folder"],
    ["--patch <file>", "a file of Kustomize patches for what the chart renders; may be repeated", collect],
  ],
  anyChart: [["--rerender", "draw a chart's random values anew, although nothing has changed"]],
  kustomization: [
    ["--enable-helm", "render the kustomization's helmCharts"],
    ["--kustomize-option <flag>", "a flag for kustomize build; may be repeated", collect],
  ],
  jsonnet: [
    ["--ext-str <name=text>", "an external variable; may be repeated", collect],
    ["--ext-code <name=code>", "an external variable, as code; may be repeated", collect],
    ["--tla-str <name=text>", "a top-level argument; may be repeated", collect],
    ["--tla-code <name=code>", "a top-level argument, as code; may be repeated", collect],
    ["-J, --jpath <dir>", "a folder of libraries; may be repeated", collect],
  ],
  plugin: [
    ["--plugin <file>", "a plugin.yaml whose commands may be run on this machine; may be repeated", collect],
    ["--plugin-name <name>", "which of them renders PATH (default: the only one, or the first that discovers it)"],
    ["--plugin-env <name=value>", "a variable, which it gets as ARGOCD_ENV_name; may be repeated", collect],
    ["--plugin-param <name=text>", "a parameter that is a string; may be repeated", collect],
    ["--plugin-param-json <name=json>", "a parameter that is an array or a map; may be repeated", collect],
    ["--plugin-timeout <duration>", "the time that it has; 0 is no limit (default: 1m)"],
  ],
};

export const PURPOSES = Object.keys(PURPOSE_PHRASES) as FlagPurpose[];

export function addSourceFlags(command: Command): Command {
  for (const purpose of PURPOSES) {
    for (const [flags, description, parse] of FLAGS[purpose]) {
      const option = new Option(flags, description).helpGroup(`For ${PURPOSE_PHRASES[purpose]}:`);
      command.addOption(parse ? option.argParser(parse) : option);
    }
  }
  return command;
}

/** The source flags that were used. */
export function findGivenFlags(given: SourceFlags): { readonly flag: string; readonly purpose: FlagPurpose }[] {
  return PURPOSES.flatMap((purpose) =>
    FLAGS[purpose]
      .map(([flags]) => new Option(flags))
      .filter((option) => given[option.attributeName() as keyof SourceFlags] !== undefined)
      .map((option) => ({ flag: `--${option.name()}`, purpose })),
  );
}
