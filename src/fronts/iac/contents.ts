/** Renders a sync resource's manifests, and digests them for the state. */
import { resolve } from "node:path";
import { truncateList } from "../../core/errors.ts";
import { type FieldPath, getIn, toDigest, toJson } from "../../core/json.ts";
import { isMeantAsSecret, mayHoldSecrets } from "../../core/redact.ts";
import {
  type App,
  type Difference,
  FairleadError,
  formatRef,
  type KubeObject,
  type Manifest,
  manifestsOf,
  parseManifests,
  parsePatches,
  type RenderContext,
  render,
  type Source,
  type SourceType,
  withoutCredentials,
} from "../../index.ts";
import type { ProviderContext } from "./lifecycle.ts";

/** Where a sync's objects come from. Inline manifests may go beside a path. */
export interface SyncSource {
  /** A folder, file, chart or kustomization: on this machine, or in the Git repository `repoUrl`. */
  readonly path?: string;
  /** A Git repository, an `oci://` artifact or, with `chart`, a chart repository or registry. */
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

export interface RenderedSync {
  readonly manifests: readonly Manifest[];
  /** Where the manifests came from, for the record. */
  readonly source: string;
}

const NEEDING_A_LOCATION = ["targetRevision", "recursive", "valueFiles", "values", "set", "patches"] as const;

/** Refuses options that do not go together. `spell` gives an option's name as the user writes it. */
export function checkSource(given: SyncSource, spell: (option: string) => string): void {
  const { path, repoUrl, chart, manifests } = given;
  const stray = path || repoUrl ? undefined : NEEDING_A_LOCATION.find((option) => given[option]);
  const either = `${spell("path")} or ${spell("repoUrl")}`;
  if (chart && !repoUrl)
    throw new FairleadError("input", `chart needs ${spell("repoUrl")}. For a local one, use path.`);
  if (stray) throw new FairleadError("input", `${spell(stray)} needs ${either}.`);
  if (!path && !repoUrl && !manifests) throw new FairleadError("input", `Give manifests, ${either}.`);
}

function toSource({ path, repoUrl, targetRevision, chart, recursive, valueFiles, values, set }: SyncSource): Source {
  // To a source, `$$` is `$`.
  const parameters = Object.entries(set ?? {}).map(([name, value]) => ({ name, value: value.replaceAll("$", "$$$$") }));
  return {
    repoURL: repoUrl,
    path: path ?? (chart ? undefined : "."),
    targetRevision,
    chart,
    directory: { recurse: recursive },
    helm: { valueFiles, values, parameters },
  };
}

function parseInlineManifests({ manifests = [] }: SyncSource): Manifest[] {
  const objects = manifests.filter((each) => typeof each !== "string");
  const texts = manifests.flatMap((each, index) =>
    typeof each === "string" ? parseManifests(each, `manifests[${index}]`) : [],
  );
  return [...texts, ...manifestsOf(objects)];
}

export async function renderSync(
  given: SyncSource & App,
  { connect, signal, onWarning }: ProviderContext,
  options: Pick<RenderContext, "rerender" | "onDetect"> = {},
): Promise<RenderedSync> {
  const inline = parseInlineManifests(given);
  const { name, namespace, path, repoUrl, chart, config, reuseValues, resetValues } = given;
  if (!path && !repoUrl) return { manifests: inline, source: "inline manifests" };
  const patches = given.patches ? await parsePatches(given.patches, "patches") : undefined;
  const onDetect = (type: SourceType): void => {
    options.onDetect?.(type);
    if (patches?.length && type !== "Helm")
      throw new FairleadError("input", "patches is for a Helm chart, but this is not one.");
  };
  const capabilities = async () => (await connect()).capabilities({ signal });
  const context = { ...options, name, namespace, signal, onWarning, capabilities, onDetect };
  const helm = { patches, reuseValues, resetValues };
  const { manifests, revision } = await render(toSource(given), { ...context, ...helm, config });
  const place = repoUrl ? [withoutCredentials(repoUrl), chart ?? path].join(" ").trim() : resolve(path ?? "");
  return { manifests: [...manifests, ...inline], source: revision ? `${place} at ${revision}` : place };
}

/**
 * A line for each object, as in `{"ConfigMap/settings": "3fa1c2d4"}`. A plan's lines come from the manifests alone, and
 * a refresh adds to the state's how the cluster differs. So comparing the two shows both edits and drift.
 */
export type ObjectDigests = Readonly<Record<string, string>>;

export interface SyncContents {
  readonly objects: ObjectDigests;
  /** The digest of every object, Secrets too, so it is not to be shown. */
  readonly digest: string;
}

const MAX_FIELDS = 3;
const DRIFT_NOTE = / ?\(.*\)$/s;

function findDifferingPaths(a: unknown, b: unknown, path: FieldPath = []): FieldPath[] {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b ? [] : [path];
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...keys].flatMap((key) => findDifferingPaths(getIn(a, key), getIn(b, key), [...path, key]));
}

function formatObjectName({ kind, metadata }: KubeObject, home: string): string {
  const { name, generateName, namespace } = metadata;
  return formatRef({ group: "", kind, namespace, name: name ?? `${generateName ?? ""}*` }, home);
}

export function digestContents(rendered: RenderedSync, namespace: string): SyncContents {
  const objects = rendered.manifests.map(({ object }) => object);
  // A guess at a Secret's value could be tried against its digest.
  const toLine = (object: KubeObject): string =>
    isMeantAsSecret(object) || mayHoldSecrets(object) ? "secret" : toDigest(object).slice(0, 8);
  return {
    objects: Object.fromEntries(objects.map((object) => [formatObjectName(object, namespace), toLine(object)])),
    digest: toDigest(objects),
  };
}

/** Whether a sync of `declared` has nothing to do, by the contents that the state has. */
export function isDeployed(declared: SyncContents, stored: SyncContents): boolean {
  return declared.digest === stored.digest && toJson(declared.objects) === toJson(stored.objects);
}

export function withoutDrift(digests: ObjectDigests): ObjectDigests {
  const lines = Object.entries(digests).map(([name, line]) => [name, line.replace(DRIFT_NOTE, "")]);
  return Object.fromEntries(lines.filter(([, line]) => line));
}

/** Says how an object differs. It names fields, and never their values. */
export function describeDifference({ action, before, after }: Difference): string {
  if (action === "create") return "missing";
  if (action === "prune") return "no longer declared";
  const fields = findDifferingPaths(before, after).map((path) => path.join("."));
  return `differs at ${truncateList(fields, MAX_FIELDS).join(", ")}`;
}

export function withDrift(digests: ObjectDigests, differences: readonly Difference[], home: string): ObjectDigests {
  const drifted = differences.map((difference) => {
    const name = formatRef(difference.ref, home);
    return [name, `${digests[name] ?? ""} (${describeDifference(difference)})`.trim()];
  });
  return { ...digests, ...Object.fromEntries(drifted) };
}
