import { FairleadError } from "../../resource/errors.ts";
import type { Manifest } from "../../resource/object.ts";
import { chooseType, typesAt } from "./detect.ts";
import { renderDirectory } from "./directory.ts";
import { fetchSource } from "./fetch.ts";
import { renderChart } from "./helm/helm.ts";
import { renderKustomization } from "./kustomize/kustomize.ts";
import { withOverrides } from "./overrides.ts";
import { nameOf, type Place } from "./place.ts";
import { checkSource } from "./schema.ts";
import type { RenderContext, Rendered, Source } from "./source.ts";
import { expanderFor } from "./variables.ts";
import { Workspace } from "./workspace.ts";

export async function renderSource(given: Source, context: RenderContext): Promise<Rendered> {
  const source = checkSource(given, "The source");
  const workspace = new Workspace(context);
  try {
    const place = await fetchSource(source, workspace);
    const onlyLendsValues = source.ref && !source.path && !source.chart;
    const manifests = onlyLendsValues ? [] : await renderPlace(source, place, workspace);
    return { manifests, ...(place.revision && { revision: place.revision }) };
  } catch (error) {
    context.signal?.throwIfAborted();
    throw fitToShow(error, workspace);
  } finally {
    await workspace.close();
  }
}

async function renderPlace(given: Source, place: Place, workspace: Workspace): Promise<Manifest[]> {
  const types = await typesAt(place.path);
  workspace.context.onDetect?.(types[0]);
  const source = await withOverrides(given, place.path, workspace);
  const job = { place, workspace, expand: expanderFor(source, workspace.context, place.revision) };
  switch (chooseType(source, types, nameOf(place, place.path))) {
    case "Helm":
      return renderChart(source.helm ?? {}, job);
    case "Kustomize":
      return renderKustomization(source.kustomize ?? {}, job);
    case "Directory":
      return renderDirectory(source.directory ?? {}, job);
  }
}

function fitToShow(error: unknown, workspace: Workspace): unknown {
  if (!(error instanceof Error)) return error;
  const message = workspace.tidy(error.message);
  if (error instanceof FairleadError) return message === error.message ? error : new FairleadError(error.code, message);
  // A full disk, or a folder that may not be read, is no bug.
  return "syscall" in error ? new FairleadError("input", `The source cannot be rendered: ${message}`) : error;
}
