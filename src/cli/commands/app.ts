import { type Command, InvalidArgumentError, Option } from "commander";
import type { GetFlags, SyncFlags, WaitFlags } from "../actions/app.ts";
import type { ListFlags } from "../actions/list.ts";
import { addReportFlag, collect } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

const NAME = "NAME or NAMESPACE/NAME; with no namespace, the first in fairlead, the context's and argocd";

const actions = () => import("../actions/app.ts");

function wholeNumber(text: string): number {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, such as 5 or -1.");
  return Number(text);
}

function addWaitFlags(command: Command): Command {
  const limit = "how many one-second checks in a row may find it failed; negative is no limit (default: 0)";
  addReportFlag(command);
  return command
    .option("--failed-phase-retry-limit <n>", limit, wholeNumber)
    .option("--timeout <duration>", "the limit for the whole run; 0 is none (default: 10m)");
}

export const declareApp: Declaration = (program, perform) => {
  const app = program.command("app").description("work with Applications, whether Fairlead or Argo CD runs them");
  const named = (verb: string, description: string) =>
    app.command(verb).description(description).argument("<name>", NAME);

  named("get", "show an Application's status")
    .option("--refresh", "have the controller compare it with its source first")
    .option("--hard-refresh", "the same, and render it afresh")
    .option("--timeout <duration>", "the limit for a refresh; 0 is none (default: 2m)")
    .action((name: string, flags: GetFlags) => perform(async (given) => (await actions()).get(name, flags, given)));
  app
    .command("list")
    .description("list the Applications in a namespace (default: fairlead, the context's and argocd)")
    .option("-A, --all-namespaces", "look in every namespace")
    .action((flags: ListFlags) => perform(async (given) => (await actions()).list(flags, given)));
  const sync = named("sync", "ask the controller for a sync, and wait for its result")
    .option("--revision <revision>", "sync this in place of targetRevision; repeat it for each source", collect)
    .option("--prune", "delete the objects that are no longer in the source")
    .option("--dry-run", "try the sync, and change nothing")
    .option("--resource <resource>", "sync only this, as GROUP:KIND:[NAMESPACE/]NAME; may be repeated", collect)
    .option("--supersede", "end an operation that is in progress")
    .addOption(new Option("--async", "do not wait").conflicts(["timeout", "failedPhaseRetryLimit"]));
  addWaitFlags(sync).action((name: string, flags: SyncFlags) =>
    perform(async (given) => (await actions()).sync(name, flags, given)),
  );
  addWaitFlags(named("wait", "wait until an Application is Synced and Healthy, or has failed; it only reads")).action(
    (name: string, flags: WaitFlags) => perform(async (given) => (await actions()).wait(name, flags, given)),
  );
  named("terminate", "ask the controller to end the operation in progress").action((name: string) =>
    perform(async (given) => (await actions()).terminate(name, given)),
  );
};
