import { checkRepository, type Finding } from "../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { findingsIn, isFailure, renderCheck } from "../render/check.ts";
import { markdownOfCheck } from "../render/check-markdown.ts";

export interface CheckFlags {
  readonly config?: readonly string[];
  readonly repoUrl?: readonly string[];
  readonly fetch?: boolean;
  readonly strict?: boolean;
}

export async function check(path: string, flags: CheckFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const { config, repoUrl: repoURLs, fetch, strict } = flags;
  const report = await checkRepository(path, { config, repoURLs, fetch, signal: interrupts.signal });
  if (globals.output === "json") terminal.printJson(report);
  else if (globals.output === "markdown") terminal.write(markdownOfCheck(report));
  else terminal.print(renderCheck(report));
  const fails = (finding: Finding): boolean => (strict ? finding.type !== "note" : isFailure(finding));
  return findingsIn(report).some(fails) ? EXIT.failed : EXIT.done;
}
