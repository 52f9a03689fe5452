/** Runs the commands that need no cluster: appset generate, check and install. */

import manifest from "../../../../package.json" with { type: "json" };
import { toExactYaml } from "../../../core/yaml.ts";
import { checkRepository, type Finding, generateApplications, installManifests } from "../../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { collectFindings, formatCheckMarkdown, isFailure, renderCheck } from "../render/check.ts";

/** Prints objects in a form that kubectl takes. */
export function printManifests(items: readonly object[], { globals, terminal }: Invocation): void {
  if (globals.output === "json") terminal.printJson({ apiVersion: "v1", kind: "List", items });
  else terminal.write(items.map(toExactYaml).join("---\n"));
}

export interface GenerateFlags {
  readonly config?: readonly string[];
  readonly local?: string;
}

export async function runAppSetGenerate(file: string, flags: GenerateFlags, invocation: Invocation): Promise<number> {
  const { terminal, interrupts } = invocation;
  const options = { ...flags, signal: interrupts.signal, onWarning: terminal.warn };
  printManifests(await generateApplications(file, options), invocation);
  return EXIT.done;
}

export interface CheckFlags {
  readonly config?: readonly string[];
  readonly repoUrl?: readonly string[];
  readonly fetch?: boolean;
  readonly strict?: boolean;
}

export async function runCheck(path: string, flags: CheckFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const { config, repoUrl: repoURLs, fetch, strict } = flags;
  const report = await checkRepository(path, { config, repoURLs, fetch, signal: interrupts.signal });
  if (globals.output === "json") terminal.printJson(report);
  else if (globals.output === "markdown") terminal.write(formatCheckMarkdown(report));
  else terminal.print(renderCheck(report));
  const fails = (finding: Finding): boolean => (strict ? finding.type !== "note" : isFailure(finding));
  return collectFindings(report).some(fails) ? EXIT.failed : EXIT.done;
}

export interface InstallFlags {
  readonly image?: string;
  readonly destination?: readonly string[];
  readonly crds: boolean;
}

export function runInstall(
  namespaces: readonly string[] | undefined,
  { image = `fairlead:${manifest.version}`, destination, crds }: InstallFlags,
  invocation: Invocation,
): number {
  printManifests(installManifests({ image, namespaces, destinations: destination, crds }), invocation);
  return EXIT.done;
}
