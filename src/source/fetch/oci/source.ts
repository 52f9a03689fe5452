/** Resolves and fetches a source that is an `oci://` address. Its manifest says whether it is a chart, which Helm pulls. */
import valid from "semver/functions/valid.js";
import { FairleadError } from "../../../core/errors.ts";
import type { Source } from "../../source.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { pullChart } from "../helm.ts";
import type { FetchedDir } from "../source-dir.ts";
import { pullArtifact } from "./artifact.ts";
import { isChartManifest, isIndex, type OciManifest } from "./manifest.ts";
import { findHighestTag, isNamedTag, parseDigest, parseManifestQuery, splitOciUrl } from "./reference.ts";
import { fetchManifest, listTags, RegistryAccessError } from "./registry.ts";
import { RegistryTransport } from "./transport.ts";

type OciSource = Source & { readonly repoURL: string };

/** What a source means now. */
export interface OciRevision {
  /** A digest, or a chart's version. */
  readonly revision: string;
  /** Whether it is a chart's exact version, which is not looked up again. */
  readonly isFixed?: boolean;
  readonly manifest?: OciManifest;
}

type Lookup =
  | { readonly kind: "artifact" | "chart"; readonly registry: RegistryTransport; readonly manifest: OciManifest }
  | { readonly kind: "unknown"; readonly error: FairleadError };

/** Finds what a source's revision means, with no pull of an artifact's layers. `last` is the answer before this one. */
export async function resolveOciSource(
  source: OciSource,
  workspace: Workspace,
  last?: OciRevision,
): Promise<OciRevision> {
  if (last?.isFixed) return last;
  const found = await lookUp(source, workspace, last?.manifest);
  const manifest = found.kind === "unknown" ? undefined : found.manifest;
  const revision = selectRevision(source);
  if (manifest && (found.kind === "artifact" || isNamedTag(revision))) {
    checkUrlReference(source, workspace);
    return { revision: manifest.digest, manifest };
  }
  const isFixed = valid(source.targetRevision) !== null;
  if (manifest && isFixed) return { revision, isFixed };
  // Helm itself chooses, so that a range means what it does there.
  const chart = await pullWithHelm(source, found, workspace);
  return isFixed ? { revision, isFixed } : { revision: chart.revision, manifest };
}

/** Fetches the whole artifact or chart into an empty folder, by default a scratch one. */
export async function pullOciSource(source: OciSource, workspace: Workspace, into?: string): Promise<FetchedDir> {
  const found = await lookUp(source, workspace);
  return found.kind === "artifact"
    ? pullArtifact(found.registry, found.manifest, workspace, into)
    : pullWithHelm(source, found, workspace, into);
}

/**
 * Pulls a chart. Helm is also tried where the manifest told nothing, since it may get further, as with an authority
 * that only the system trusts. If it fails too, the source may well be no chart, so the first error stands.
 */
async function pullWithHelm(given: OciSource, found: Lookup, workspace: Workspace, into?: string) {
  // Apps with different paths share one fetch, so each path is checked when it is opened.
  const source = { ...given, path: undefined };
  if (found.kind === "unknown") {
    return pullChart(source, workspace, into).catch((error: unknown) => {
      workspace.context.signal?.throwIfAborted();
      throw error instanceof FairleadError ? found.error : error;
    });
  }
  const { repoURL, reference } = splitOciUrl(source.repoURL);
  if (!isNamedTag(reference ?? source.targetRevision ?? "")) return pullChart(source, workspace, into);
  checkUrlReference(source, workspace);
  return pullChart({ ...source, repoURL, targetRevision: found.manifest.digest }, workspace, into);
}

async function lookUp(source: OciSource, workspace: Workspace, last?: OciManifest): Promise<Lookup> {
  const { repoURL } = splitOciUrl(source.repoURL);
  const registry = new RegistryTransport(repoURL, workspace.tenant?.credentialsFor(source.repoURL), workspace);
  try {
    const manifest = await findManifest(registry, selectRevision(source), last);
    if (isChartManifest(manifest)) return { kind: "chart", registry, manifest };
    if (isIndex(manifest)) {
      const message = `${registry.address}@${manifest.digest} is an index of manifests. Give the digest of one of them.`;
      return { kind: "unknown", error: new FairleadError("input", message) };
    }
    checkUrlReference(source, workspace);
    return { kind: "artifact", registry, manifest };
  } catch (error) {
    workspace.context.signal?.throwIfAborted();
    if (error instanceof RegistryAccessError) return { kind: "unknown", error };
    throw error;
  }
}

async function findManifest(registry: RegistryTransport, revision: string, last?: OciManifest): Promise<OciManifest> {
  const { reference, range } = parseManifestQuery(revision);
  const named = reference && (await fetchManifest(registry, reference, last));
  if (named) return named;
  const highest = range && findHighestTag(await listTags(registry), range);
  const manifest = highest && (await fetchManifest(registry, highest, last));
  if (manifest) return manifest;
  const refuse = (problem: string) => new FairleadError("input", `${registry.address}${problem}.`);
  const missing = range ? highest : reference;
  if (missing) throw refuse(`${parseDigest(missing) ? "@" : ":"}${missing}: not found`);
  throw refuse(revision === "HEAD" ? " has no tag latest, and no version" : ` has no tag in the range ${revision}`);
}

/** The revision that counts. A digest wins over a tag in the URL, which is how a later render stays with the first. */
function selectRevision({ repoURL, targetRevision }: OciSource): string {
  const revision = targetRevision || "HEAD";
  return parseDigest(revision) ?? splitOciUrl(repoURL).reference ?? revision;
}

/** Throws if the URL ends in a tag or a digest that it may not have, or that is at odds with the revision. */
function checkUrlReference(source: OciSource, { tenant }: Workspace): void {
  const { reference } = splitOciUrl(source.repoURL);
  // A project's rules and Secrets are matched against the URL, and would miss one that ends in a tag.
  if (reference && tenant) throw new FairleadError("input", "Move repoURL's tag or digest to targetRevision.");
  const revision = source.targetRevision || "HEAD";
  if (reference === undefined || revision === "HEAD" || revision === reference) return;
  const pinned = parseDigest(revision);
  if (pinned && pinned === (parseDigest(reference) ?? pinned)) return;
  throw new FairleadError("input", `The URL names ${reference}, so it cannot go with the revision ${revision}.`);
}
