import { FairleadError } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import { type ChartRender, collectRenders, getRender, withRender } from "../../core/release.ts";
import { fetchSource } from "../fetch/fetch.ts";
import { readChartVersion } from "../fetch/helm.ts";
import { formatSourcePath, type SourceDir } from "../fetch/source-dir.ts";
import { refuseEmbeddedPointers } from "../parse/gaps.ts";
import { checkSource } from "../schema.ts";
import type { RenderContext, Rendered, Source, SourceType } from "../source.ts";
import { Workspace } from "../workspace/workspace.ts";
import { chooseType, detectTypes, readOverrides } from "./detect.ts";
import { renderDirectory } from "./directory.ts";
import { refuseChartGaps } from "./helm/files.ts";
import { renderChart } from "./helm/helm.ts";
import { patchManifests, warnOfIdlePatches } from "./helm/patches.ts";
import { createVariableExpander } from "./job.ts";
import { renderKustomization } from "./kustomize/kustomize.ts";

export async function renderSource(given: Source, context: RenderContext): Promise<Rendered> {
  const source = checkSource(given, "The source");
  const { manifests, revision } = await runInWorkspace(new Workspace(context), (workspace) =>
    renderChecked(source, workspace),
  );
  const [render] = collectRenders(manifests);
  if (!render) return { manifests, revision };
  const pinned = source.repoURL && revision ? { ...source, targetRevision: revision } : source;
  const renderAgain: ChartRender["renderAgain"] = async (given) => {
    const own = given.filter((manifest) => getRender(manifest)?.id === render.id);
    const isIntact =
      own.length === manifests.length && own.every(({ object }, index) => object === manifests[index]?.object);
    if (!isIntact) return undefined;
    const others = given.filter((manifest) => getRender(manifest)?.id !== render.id);
    return [...(await renderSource(pinned, context)).manifests, ...others];
  };
  const repeatable = { ...render, renderAgain };
  return { manifests: manifests.map((manifest) => withRender(manifest, repeatable)), revision };
}

/** Closes the workspace after the work, whose errors it makes fit to show. Work on files that were damaged fails. */
export async function runInWorkspace<T>(workspace: Workspace, work: (workspace: Workspace) => Promise<T>): Promise<T> {
  try {
    return await work(workspace).finally(() => workspace.refuseDamage());
  } catch (error) {
    workspace.context.signal?.throwIfAborted();
    throw toDisplayError(error, workspace);
  } finally {
    await workspace.close();
  }
}

/** With no type if the source only lends value files. */
export type RenderResult = Rendered & { readonly type?: SourceType };

export async function renderChecked(source: Source, workspace: Workspace): Promise<RenderResult> {
  const place = await fetchSource(source, workspace);
  const onlyLendsValues = source.ref && !source.path && !source.chart;
  if (onlyLendsValues) return { manifests: [], revision: place.revision };
  const rendered = await workspace.labelWait(
    `${formatSourcePath(place, place.path)} to be rendered`,
    renderSourceDir(source, place, workspace),
  );
  refuseEmbeddedPointers(rendered.manifests);
  return rendered;
}

async function renderSourceDir(given: Source, place: SourceDir, workspace: Workspace): Promise<RenderResult> {
  const types = await detectTypes(place.path);
  const witness = workspace.tenant?.witness;
  witness?.reads(place.path);
  workspace.context.onDetect?.(types[0]);
  const source = await readOverrides(given, place, workspace);
  const { revision } = place;
  if (toJson(source).includes("ARGOCD_APP_REVISION")) witness?.roams();
  const job = {
    repoURL: source.repoURL,
    place,
    workspace,
    expand: createVariableExpander(source, workspace.context, revision),
  };
  const type = chooseType(source, types, formatSourcePath(place, place.path));
  if (type !== "Helm") await warnOfIdlePatches(job);
  switch (type) {
    case "Helm":
      await refuseChartGaps(place);
      return {
        type,
        manifests: await patchManifests(await renderChart(source.helm ?? {}, job), job),
        revision: revision ?? (await readChartVersion(place.path)),
      };
    case "Kustomize":
      return { type, manifests: await renderKustomization(source.kustomize ?? {}, job), revision };
    case "Directory":
      return { type, manifests: await renderDirectory(source.directory ?? {}, job), revision };
  }
}

function toDisplayError(error: unknown, workspace: Workspace): unknown {
  if (!(error instanceof Error)) return error;
  const message = workspace.cleanMessage(error.message);
  if (error instanceof FairleadError) return message === error.message ? error : new FairleadError(error.code, message);
  // A full disk, or a folder that may not be read, is no bug.
  return "syscall" in error ? new FairleadError("input", `The source cannot be rendered: ${message}`) : error;
}
