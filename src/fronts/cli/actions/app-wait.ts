/** Runs `app wait`, for one Application or for many. */
import { type App, type Client, FairleadError } from "../../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT_ON_OUTCOME } from "../exit-codes.ts";
import type { ListFlags } from "../flags/common.ts";
import type { Invocation } from "../invocation.ts";
import { renderChanges, renderConclusion, renderReports } from "../render/app.ts";
import { joinBlocks } from "../render/line.ts";
import {
  chooseNamespaces,
  listInNamespaces,
  locateApplication,
  parseWaitFlags,
  printResult,
  type WaitFlags,
  waitForOne,
} from "./app.ts";

interface AppWaitFlags extends WaitFlags, ListFlags {
  readonly selector?: string;
  readonly recursive?: boolean;
  readonly revision?: string;
}

/** Where a selector looks: in the namespace of `-n`, or else in those of the usual ones that the user may read. */
async function findNamespaces(client: Client, selector: string, invocation: Invocation): Promise<readonly string[]> {
  const namespaces = chooseNamespaces(client, invocation.globals.namespace);
  return namespaces.length === 1 ? namespaces : (await listInNamespaces(client, namespaces, invocation, selector)).read;
}

export function runAppWait(invocation: Invocation, targets: readonly string[], flags: AppWaitFlags): Promise<number> {
  const { selector, allNamespaces, recursive, revision } = flags;
  const [first, ...others] = targets;
  if (selector === undefined) {
    if (allNamespaces) throw new FairleadError("input", "-A goes with -l. For a name, give NAMESPACE/NAME.");
    if (first === undefined) throw new FairleadError("input", "Name an Application, or give -l SELECTOR.");
    if (others.length === 0 && !recursive && revision === undefined) return waitForOne(invocation, first, flags);
  }
  const options = { ...parseWaitFlags(flags), selector, allNamespaces, recursive, revision, signal: invocation.signal };
  return withClient(invocation, async (client) => {
    const applications: App[] = await Promise.all(targets.map((each) => locateApplication(client, each, invocation)));
    const result = await client.waitForApplications({
      ...options,
      applications,
      namespaces: selector && !allNamespaces ? await findNamespaces(client, selector, invocation) : undefined,
      onProgress: (changed) => invocation.terminal.log(renderChanges(changed)),
    });
    const [details, conclusion] = [renderReports(result), renderConclusion(result)];
    printResult(invocation, result, joinBlocks([details, conclusion]));
    const [headline = { text: result.outcome }, ...cause] = conclusion;
    invocation.report?.conclude({ headline, cause, details });
    return EXIT_ON_OUTCOME[result.outcome];
  });
}
