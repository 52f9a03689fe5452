/** Declares the commands for Argo CD's resources: app, appset and check. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { ALL_NAMESPACES, collect, REPORT, TIMEOUT } from "../flags/common.ts";
import { addRepositoryFlags, SETTINGS } from "../flags/repository.ts";
import type { LazyHandler } from "../invocation.ts";

const NAME_HELP = "NAME or NAMESPACE/NAME; with no namespace, the first in fairlead, the context's and argocd";

function parseInteger(text: string): number {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, such as 5 or -1.");
  return Number(text);
}

function addWaitFlags(command: Command): Command {
  const limit = "how many one-second checks in a row may find it failed; negative is no limit (default: 0)";
  return command
    .option(...REPORT)
    .option("--failed-phase-retry-limit <n>", limit, parseInteger)
    .option(...TIMEOUT);
}

function createAsyncOption(): Option {
  return new Option("--async", "do not wait").conflicts(["timeout", "failedPhaseRetryLimit"]);
}

export function declareArgoCommands(program: Command, lazy: LazyHandler): void {
  const app = program.command("app").description("work with Applications, whether Fairlead or Argo CD runs them");
  const named = (verb: string, description: string) =>
    app.command(verb).description(description).argument("<name>", NAME_HELP);

  named("get", "show an Application's status")
    .option("--refresh", "have the controller compare it with its source first")
    .option("--hard-refresh", "the same, and render it afresh")
    .option("--timeout <duration>", "the limit for a refresh; 0 is none (default: 2m)")
    .action(lazy(async () => (await import("../actions/app.ts")).runAppGet));
  app
    .command("list")
    .description("list the Applications in a namespace (default: fairlead, the context's and argocd)")
    .option(...ALL_NAMESPACES)
    .action(lazy(async () => (await import("../actions/app.ts")).runAppList));
  const sync = named("sync", "ask the controller for a sync, and wait for its result")
    .option("--revision <revision>", "sync this in place of targetRevision; repeat it for each source", collect)
    .option("--prune", "delete the objects that are no longer in the source")
    .option("--dry-run", "try the sync, and change nothing")
    .option("--resource <resource>", "sync only this, as GROUP:KIND:[NAMESPACE/]NAME; may be repeated", collect)
    .option("--supersede", "end an operation that is in progress")
    .option("--force", "do not wait for its dependencies, an earlier wave or step, or a paused rollout")
    .addOption(createAsyncOption());
  addWaitFlags(sync).action(lazy(async () => (await import("../actions/app.ts")).runAppSync));
  const rollback = named("rollback", "go back to an earlier sync, and stay there until the manifests change")
    .argument("[id]", "from app history; default: the last sync that succeeded before what runs now", parseInteger)
    .option(
      "--prune",
      "delete what that sync did not declare, unless it may hold data (default: as automated syncs do)",
    )
    .option("--no-prune", "delete nothing")
    .option("--supersede", "end a manual operation that is in progress")
    .addOption(createAsyncOption());
  addWaitFlags(rollback).action(lazy(async () => (await import("../actions/app.ts")).runAppRollback));
  const wait = app
    .command("wait")
    .description("wait until Applications are Synced and Healthy, or one has failed")
    .argument("[names...]", NAME_HELP)
    .option("-l, --selector <selector>", "wait for the Applications with these labels, as in env=prod,tier!=db")
    .option(...ALL_NAMESPACES)
    .option("--recursive", "also wait for their children, and for what their ApplicationSets generate")
    .option("--revision <sha>", "refresh them, and wait until this commit or a descendant is running");
  addWaitFlags(wait).action(lazy(async () => (await import("../actions/app-wait.ts")).runAppWait));
  named("terminate", "ask the controller to end the operation in progress").action(
    lazy(async () => (await import("../actions/app.ts")).runAppTerminate),
  );
  app
    .command("adopt")
    .description("move an Application or a set from Argo CD to the namespace -n (default: fairlead), or back")
    .argument("<name>", "NAME or applicationset/NAME; the Applications below it move too")
    .requiredOption("--from <namespace>", "the namespace that has it now")
    .option("--dry-run", "print the checks and the steps, and change nothing")
    .option("--force", "go on if the first sync would change objects, or if that cannot be checked")
    .option("--timeout <duration>", "how long a set's controller gets to stop; 0 is no limit (default: 1m)")
    .action(lazy(async () => (await import("../actions/app-adopt.ts")).runAppAdopt));

  const appset = program.command("appset").description("work with ApplicationSets");
  appset
    .command("generate")
    .description("print the Applications that a set would make, with no cluster")
    .argument("<file>", "a file with ApplicationSets, or - for standard input")
    .option(...SETTINGS, collect)
    .option("--local <dir>", "have Git generators read this work tree, in place of their repositories")
    .action(lazy(async () => (await import("../actions/offline.ts")).runAppSetGenerate));
  const namedSet = (verb: string, description: string) =>
    appset.command(verb).description(description).argument("<name>", NAME_HELP);
  const loadSetActions = () => import("../actions/appset.ts");
  namedSet("status", "show where a set's RollingSync stands, and what stops it").action(
    lazy(async () => (await loadSetActions()).runAppSetStatus),
  );
  namedSet("pause", "keep a set's RollingSync from starting further syncs").action(
    lazy(async () => (await loadSetActions()).runAppSetPause),
  );
  namedSet("resume", "let a paused RollingSync go on").action(
    lazy(async () => (await loadSetActions()).runAppSetResume),
  );

  addRepositoryFlags(program.command("check"))
    .description("tell whether an Argo CD repository will work, with no cluster")
    .option("--strict", "also fail for a hazard, and for what needs the network or a plugin")
    .action(lazy(async () => (await import("../actions/offline.ts")).runCheck));
}
