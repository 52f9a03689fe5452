import { resolve } from "node:path";
import {
  type Capabilities,
  FairleadError,
  type Manifest,
  manifestsOf,
  parseManifests,
  parsePatches,
  render,
  type Source,
  type SourceType,
  withoutCredentials,
} from "../index.ts";
import type { Occasion } from "./attempt.ts";

/** Where a sync's objects come from. Inline manifests may go beside a path. */
export interface SyncSource {
  /** A folder, file, chart or kustomization: on this machine, or in the Git repository `repoUrl`. */
  readonly path?: string;
  /** A Git repository or, with `chart`, a chart repository or OCI registry. */
  readonly repoUrl?: string;
  readonly targetRevision?: string;
  readonly chart?: string;
  /** Read a folder's subfolders too. */
  readonly recursive?: boolean;
  /** Paths from the chart's folder. */
  readonly valueFiles?: readonly string[];
  /** YAML, which wins over `valueFiles`. */
  readonly values?: string;
  /** As Helm's `--set`. It wins over `values`. */
  readonly set?: Readonly<Record<string, string>>;
  /** Kustomize patches for what the chart renders, as YAML. */
  readonly patches?: string;
  /** Start from the values of the Helm release's deployed revision. */
  readonly reuseValues?: boolean;
  /** Take the chart's defaults, although the Helm release has values. */
  readonly resetValues?: boolean;
  /** YAML or JSON texts, or objects. */
  readonly manifests?: readonly (string | object)[];
  /** A file with an `argocd-cm`, for its health scripts, ignore rules and Kustomize options. */
  readonly config?: string;
}

export interface Rendering {
  readonly manifests: readonly Manifest[];
  /** For the record. */
  readonly source: string;
}

export interface Setting extends Occasion {
  readonly name: string;
  readonly namespace: string;
  capabilities(): Promise<Capabilities>;
  /** Draw a chart's random values anew. */
  readonly rerender?: boolean;
  onDetect?(type: SourceType): void;
}

const NEEDING_A_LOCATION = ["targetRevision", "recursive", "valueFiles", "values", "set", "patches"] as const;

/** `spell` gives an option's name as the user writes it. */
export function checkSource(given: SyncSource, spell: (option: string) => string): void {
  const { path, repoUrl, chart, manifests } = given;
  const stray = path || repoUrl ? undefined : NEEDING_A_LOCATION.find((option) => given[option]);
  const either = `${spell("path")} or ${spell("repoUrl")}`;
  if (chart && !repoUrl)
    throw new FairleadError("input", `chart needs ${spell("repoUrl")}. For a local one, use path.`);
  if (stray) throw new FairleadError("input", `${spell(stray)} needs ${either}.`);
  if (!path && !repoUrl && !manifests) throw new FairleadError("input", `Give manifests, ${either}.`);
}

function sourceOf({ path, repoUrl, targetRevision, chart, recursive, valueFiles, values, set }: SyncSource): Source {
  // To a source, `$$` is `$`.
  const parameters = Object.entries(set ?? {}).map(([name, value]) => ({ name, value: value.replaceAll("$", "$$$$") }));
  return {
    ...{ repoURL: repoUrl, path: path ?? (chart ? undefined : "."), targetRevision, chart },
    directory: { recurse: recursive },
    helm: { valueFiles, values, parameters },
  };
}

function inlineOf({ manifests = [] }: SyncSource): Manifest[] {
  const objects = manifests.filter((each) => typeof each !== "string");
  const texts = manifests.flatMap((each, index) =>
    typeof each === "string" ? parseManifests(each, `manifests[${index}]`) : [],
  );
  return [...texts, ...manifestsOf(objects)];
}

export async function renderingOf(given: SyncSource, setting: Setting): Promise<Rendering> {
  const inline = inlineOf(given);
  const { path, repoUrl, chart, config, reuseValues, resetValues } = given;
  if (!path && !repoUrl) return { manifests: inline, source: "inline manifests" };
  const patches = given.patches ? await parsePatches(given.patches, "patches") : undefined;
  const onDetect = (type: SourceType): void => {
    setting.onDetect?.(type);
    if (patches?.length && type !== "Helm")
      throw new FairleadError("input", "patches is for a Helm chart, but this is not one.");
  };
  const { manifests, revision } = await render(sourceOf(given), {
    ...setting,
    config,
    patches,
    reuseValues,
    resetValues,
    onDetect,
  });
  const place = repoUrl ? [withoutCredentials(repoUrl), chart ?? path].join(" ").trim() : resolve(path ?? "");
  return { manifests: [...manifests, ...inline], source: revision ? `${place} at ${revision}` : place };
}
