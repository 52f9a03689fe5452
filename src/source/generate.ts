/** The one pipeline from sources to manifests, for the library and its fronts, the controller and `check`. */

import { join } from "node:path";
import { FairleadError, truncateList } from "../core/errors.ts";
import { formatRef, toKey, toRef } from "../core/identity.ts";
import { formatOrigin, type Manifest } from "../core/object.ts";
import { type ChartRender, collectRenders, getRender, withRender } from "../core/release.ts";
import { fetchSource } from "./fetch/fetch.ts";
import { confine, type FetchedDir, formatSourcePath } from "./fetch/source-dir.ts";
import { refuseEmbeddedPointers } from "./parse/gaps.ts";
import { parsePatches } from "./render/helm/patch-list.ts";
import { type RenderResult, recordSourceInputs, renderSource } from "./render/render.ts";
import { checkSource } from "./schema.ts";
import { markSensitiveFields } from "./sensitive.ts";
import type { RenderContext, Rendered, Source, SourceType } from "./source.ts";
import { refuseUnresolvedSecrets } from "./unresolved-secrets.ts";
import { readClusterValues, requireChart } from "./values-from.ts";
import { type InputSurvey, runInWorkspace, Workspace, type WorkspaceTask } from "./workspace/workspace.ts";

export interface GenerateRequest {
  /** The sources as the user wrote them, not yet checked. */
  readonly sources: readonly Source[];
  readonly context: RenderContext;
  /** Patches that are still YAML, in place of the context's, and the name that errors give them. */
  readonly patches?: { readonly yaml: string; readonly name: string };
}

/** What the sources declare. The lists go by the order of the sources. */
export interface ManifestResponse extends Pick<Rendered, "unread" | "unparsed"> {
  /** The manifests. Where sources declare the same object, they have only the last one's. */
  readonly manifests: readonly Manifest[];
  /** Commits, and charts' versions. */
  readonly revisions: readonly string[];
  /** The type of each source, or undefined for one that only lends value files. */
  readonly types: readonly (SourceType | undefined)[];
  /** The digests of the values that came from the cluster, which are inputs as the revisions are. */
  readonly valuesDigests?: readonly string[];
  /** A sentence for each object that more than one source declares. */
  readonly repeated: readonly string[];
  /** A sentence for each thing that is left out, as when its tool is turned off. */
  readonly skipped?: readonly string[];
}

/** What differs between fronts: which sources are allowed, where their files come from, and how programs are run. */
export interface SourceHost<S extends { readonly source: Source }> {
  /** Checks the sources, and says where each one's files come from. */
  resolve(sources: readonly Source[]): readonly S[];
  /** Fetches the files of each source. One that is left out is fetched by its own workspace. */
  fetch(sources: readonly S[]): Promise<ReadonlyMap<Source, FetchedDir>>;
  /** Runs a task in a new workspace for one source. */
  run<T>(
    source: S,
    fetched: ReadonlyMap<Source, FetchedDir>,
    context: RenderContext,
    task: WorkspaceTask<T>,
  ): Promise<T>;
  /** Whether an object that is declared twice stays so, for the planner to refuse. */
  readonly keepsRepeated?: boolean;
}

export async function generateManifests<S extends { readonly source: Source }>(
  request: GenerateRequest,
  host: SourceHost<S>,
): Promise<ManifestResponse> {
  const sources = host.resolve(request.sources);
  const fetched = await host.fetch(sources);

  const { patches } = request;
  const clusterValues = request.context.clusterValues ?? (await readClusterValues(request.context));
  const context = {
    ...request.context,
    clusterValues,
    ...(patches && { patches: parsePatches(patches.yaml, patches.name) }),
  };
  const results: RenderResult[] = [];
  for (const each of sources) {
    results.push(await host.run(each, fetched, context, (workspace) => openAndRender(each.source, workspace)));
  }
  const types = results.map(({ type }) => type);
  if (clusterValues.length > 0) requireChart(types);

  const bySource = results.map(({ manifests }) => manifests);
  const merged = host.keepsRepeated ? undefined : mergeManifests(bySource, context.namespace);
  return {
    manifests: merged?.manifests ?? bySource.flat(),
    repeated: merged?.repeated ?? [],
    skipped: results.flatMap(({ skipped = [] }) => skipped),
    unread: results.flatMap(({ unread = [] }) => unread),
    unparsed: results.flatMap(({ unparsed = [] }) => unparsed),
    revisions: results.map(({ revision = "" }) => revision),
    types,
    ...(clusterValues.length > 0 && { valuesDigests: clusterValues.map(({ digest }) => digest) }),
  };
}

/** Tells the survey which files the manifests would come from. The host's tenant must have it for its recorder. */
export async function surveyInputs<S extends { readonly source: Source }>(
  { sources: given, context }: GenerateRequest,
  host: SourceHost<S>,
  survey: InputSurvey,
): Promise<void> {
  const sources = host.resolve(given);
  const fetched = await host.fetch(sources);
  for (const each of sources) {
    const { source } = each;
    const found = fetched.get(source);
    if (!found || isOnlyLender(source)) continue;
    const dir = { ...found, path: join(found.root, source.path ?? "") };
    const record = async (workspace: Workspace): Promise<void> => {
      await confine(dir, dir.path, `The path ${source.path}`);
      await recordSourceInputs(source, dir, workspace, survey);
    };
    await host.run(each, fetched, context, record).catch((error: unknown) => {
      if (!(error instanceof FairleadError)) throw error;
      // A render fails in the same way, until one of the files that led here changes.
      survey.recordRead(dir.path);
    });
  }
}

/** Whether a source only lends value files to the others. */
function isOnlyLender({ ref, path, chart }: Source): boolean {
  return Boolean(ref) && !path && !chart;
}

async function openAndRender(source: Source, workspace: Workspace): Promise<RenderResult> {
  const dir = await fetchSource(source, workspace);
  if (isOnlyLender(source)) return { manifests: [], revision: dir.revision };
  const label = `${formatSourcePath(dir, dir.path)} to be rendered`;
  const result = await workspace.labelWait(label, renderSource(source, dir, workspace));
  refuseEmbeddedPointers(result.manifests);
  refuseUnresolvedSecrets(result.manifests);
  // A release may have values of an earlier render, as with `reuseValues`.
  const inherited = collectRenders(result.manifests).flatMap(({ summary }) => summary.sensitiveValues ?? []);
  return { ...result, manifests: markSensitiveFields(result.manifests, [...workspace.sensitiveValues, ...inherited]) };
}

/** Joins the manifests of all sources. As in Argo CD, the last declaration of an object wins, within one source too. */
function mergeManifests(bySource: readonly (readonly Manifest[])[], namespace: string) {
  const declared = new Map<string | Manifest, { readonly manifest: Manifest; readonly origins: string[] }>();
  for (const [index, manifests] of bySource.entries()) {
    for (const manifest of manifests) {
      // Each object with only a generateName is one of its own.
      const key = manifest.object.metadata.name ? toKey({ namespace, ...toRef(manifest.object) }) : manifest;
      const origins = declared.get(key)?.origins ?? [];
      origins.push(formatOrigin(manifest.origin) + (bySource.length > 1 ? ` of source ${index + 1}` : ""));
      declared.set(key, { manifest, origins });
    }
  }
  const manifests: Manifest[] = [];
  const repeated: string[] = [];
  for (const { manifest, origins } of declared.values()) {
    manifests.push(manifest);
    if (origins.length === 1) continue;
    const name = formatRef(toRef(manifest.object), namespace);
    const places = truncateList(origins).join(", ");
    repeated.push(`${name} is declared ${origins.length} times, and the last is used: ${places}.`);
  }
  return { manifests, repeated };
}

/** The host of the library and its fronts. It has the user's own files, settings and logins. */
const USER_HOST: SourceHost<{ readonly source: Source }> = {
  resolve: (sources) => sources.map((source) => ({ source: checkSource(source, "The source") })),
  fetch: async () => new Map(),
  run: (_source, _fetched, context, task) => runInWorkspace(new Workspace(context), task),
  keepsRepeated: true,
};

/** Renders one source as the user. A chart's manifests carry a way to render it again, at the same revision. */
export async function renderAsUser(given: Source, context: RenderContext): Promise<Rendered> {
  const source = checkSource(given, "The source");
  const response = await generateManifests({ sources: [source], context }, USER_HOST);
  const manifests = [...response.manifests];
  const revision = response.revisions[0] || undefined;
  const [render] = collectRenders(manifests);
  if (!render) return { manifests, revision };
  const pinned = source.repoURL && revision ? { ...source, targetRevision: revision } : source;
  const renderAgain: ChartRender["renderAgain"] = async (all) => {
    const own = all.filter((manifest) => getRender(manifest)?.id === render.id);
    const isIntact =
      own.length === manifests.length && own.every(({ object }, index) => object === manifests[index]?.object);
    if (!isIntact) return undefined;
    const others = all.filter((manifest) => getRender(manifest)?.id !== render.id);
    return [...(await renderAsUser(pinned, context)).manifests, ...others];
  };
  const repeatable = { ...render, renderAgain };
  return { manifests: manifests.map((manifest) => withRender(manifest, repeatable)), revision };
}
