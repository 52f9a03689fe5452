/** Runs `preview`. */
import { type ControllerName, type PreviewReport, previewRepository } from "../../../index.ts";
import { toConnectOptions } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { RepositoryFlags } from "../flags/repository.ts";
import { readRepositoryFlags } from "../input/repository.ts";
import type { Invocation } from "../invocation.ts";
import { openPullRequestRun, type PullRequestFlags } from "../pull-request.ts";
import { formatPreviewMarkdown } from "../render/preview/markdown.ts";
import { renderPreview } from "../render/preview/text.ts";

interface PreviewFlags extends RepositoryFlags, PullRequestFlags {
  readonly live?: boolean;
  readonly controller?: ControllerName;
}

function getExitCode({ applications, findings }: PreviewReport): number {
  const all = [...findings, ...applications.flatMap((app) => app.findings)];
  if (all.some(({ severity }) => severity === "failure")) return EXIT.refused;
  return applications.length > 0 || all.some(({ type }) => type === "not-rendered") ? EXIT.different : EXIT.done;
}

export async function runPreview(
  invocation: Invocation,
  path: string | undefined,
  flags: PreviewFlags,
): Promise<number> {
  const { globals, signal, print } = invocation;
  const pullRequest = await openPullRequestRun(invocation, path ?? ".", flags);
  let report: PreviewReport;
  try {
    const live = flags.live ? { ...toConnectOptions(globals), namespace: globals.namespace } : undefined;
    const options = {
      ...(await readRepositoryFlags(flags)),
      base: await pullRequest.findBase(),
      controller: flags.controller,
      live,
      signal,
    };
    report = await previewRepository(path, options);
  } catch (error) {
    await pullRequest.retractComment();
    throw error;
  }
  print(report, () => (globals.output === "markdown" ? formatPreviewMarkdown(report) : renderPreview(report)));
  const exitCode = getExitCode(report);
  const commentCode = await pullRequest.comment(
    (limit) => formatPreviewMarkdown(report, limit),
    exitCode !== EXIT.done,
  );
  // A pipeline that tolerates a lost comment must still stop for a predicted failure.
  return exitCode === EXIT.refused ? exitCode : (commentCode ?? exitCode);
}
