import { type Command, Option } from "commander";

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
}

/** What a flag is for, as an error words it. */
export const PURPOSE_PHRASES = {
  folder: "a folder of manifests",
  git: "a Git URL",
  remoteChart: "a chart in a repository or registry",
  chart: "a Helm chart",
  anyChart: "a Helm chart, or a kustomization with charts",
  kustomization: "a kustomization",
  jsonnet: "Jsonnet",
} as const;

export type FlagPurpose = keyof typeof PURPOSE_PHRASES;

const MANY = true;

const FLAGS: Readonly<Record<FlagPurpose, readonly (readonly [flags: string, description: string, many?: boolean])[]>> =
  {
    folder: [
      ["-R, --recursive", "read subfolders too"],
      ["--include <glob>", "read only the files that match; may be repeated", MANY],
      ["--exclude <glob>", "leave out the files that match; may be repeated", MANY],
    ],
    git: [
      ["--revision <revision>", "a branch, tag or commit (default: HEAD)"],
      ["--path <path>", "the folder within the repository (default: its root)"],
    ],
    remoteChart: [
      ["--repo <url>", "the chart repository or registry in which PATH is a chart's name"],
      ["--chart-version <version>", "a version or a range (default: the latest)"],
    ],
    chart: [
      ["-f, --values <file>", "a file of values; may be repeated", MANY],
      ["--set <key=value>", "set values, as in Helm; may be repeated", MANY],
      ["--set-string <key=value>", "set values as text; may be repeated", MANY],
      ["--set-file <key=file>", "set values to the text of files; may be repeated", MANY],
      ["--reuse-values", "start from the values of the release's deployed revision"],
      ["--reset-values", "take the chart's defaults, although the release has values"],
      ["--skip-crds", "leave out the chart's crds folder"],
      ["--patch <file>", "a file of Kustomize patches for what the chart renders; may be repeated", MANY],
    ],
    anyChart: [["--rerender", "draw a chart's random values anew, although nothing has changed"]],
    kustomization: [
      ["--enable-helm", "render the kustomization's helmCharts"],
      ["--kustomize-option <flag>", "a flag for kustomize build; may be repeated", MANY],
    ],
    jsonnet: [
      ["--ext-str <name=text>", "an external variable; may be repeated", MANY],
      ["--ext-code <name=code>", "an external variable, as code; may be repeated", MANY],
      ["--tla-str <name=text>", "a top-level argument; may be repeated", MANY],
      ["--tla-code <name=code>", "a top-level argument, as code; may be repeated", MANY],
      ["-J, --jpath <dir>", "a folder of libraries; may be repeated", MANY],
    ],
  };

const PURPOSES = Object.keys(PURPOSE_PHRASES) as FlagPurpose[];

export function addSourceFlags(command: Command): Command {
  for (const purpose of PURPOSES) {
    for (const [flags, description, many] of FLAGS[purpose]) {
      const option = new Option(flags, description).helpGroup(`For ${PURPOSE_PHRASES[purpose]}:`);
      if (many) option.argParser((value, earlier: readonly string[] = []) => [...earlier, value]);
      command.addOption(option);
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
