import type { RenderContext, Rendered, Source } from "./source.ts";

/**
 * The manifests of a folder, chart, kustomization or Jsonnet program, on this machine or in a repository. It changes
 * none of the source's files, and rejects with a `FairleadError` or with the reason of its aborted signal.
 */
export async function render(source: Source, context: RenderContext): Promise<Rendered> {
  const { renderSource } = await import("./render.ts");
  return renderSource(source, context);
}
