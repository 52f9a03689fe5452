/** Runs `preview`. */
import { type PreviewReport, previewRepository } from "../../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { RepositoryFlags } from "../flags/repository.ts";
import { readRepositoryFlags } from "../input/repository.ts";
import type { Invocation } from "../invocation.ts";
import { formatPreviewMarkdown } from "../render/preview/markdown.ts";
import { renderPreview } from "../render/preview/text.ts";

interface PreviewFlags extends RepositoryFlags {
  readonly base?: string;
}

function getExitCode({ applications, findings }: PreviewReport): number {
  const all = [...findings, ...applications.flatMap((app) => app.findings)];
  if (all.some(({ severity }) => severity === "failure")) return EXIT.refused;
  return applications.length > 0 || all.some(({ type }) => type === "not-rendered") ? EXIT.different : EXIT.done;
}

export async function runPreview(
  { globals, signal, print }: Invocation,
  path: string,
  flags: PreviewFlags,
): Promise<number> {
  const report = await previewRepository(path, { ...(await readRepositoryFlags(flags)), base: flags.base, signal });
  print(report, () => (globals.output === "markdown" ? formatPreviewMarkdown(report) : renderPreview(report)));
  return getExitCode(report);
}
