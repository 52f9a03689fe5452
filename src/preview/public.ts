import type { PreviewOptions, PreviewReport } from "./report.ts";

export type * from "./report.ts";

/**
 * Tells what merging a repository's work tree will do to its Argo CD Applications. It needs no cluster. With no `path`,
 * it takes the whole of the repository that the current folder is in.
 */
export async function previewRepository(path?: string, options: PreviewOptions = {}): Promise<PreviewReport> {
  return (await import("./preview.ts")).previewRepository(path, options);
}
