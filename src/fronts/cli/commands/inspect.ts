/** Declares the commands that show what a sync would do, or how an app is doing. */
import type { Command } from "commander";
import { ALL_NAMESPACES, addHealthFlags, REPORT } from "../flags/common.ts";
import { addPlanFlags } from "../flags/policy.ts";
import type { LazyHandler } from "../invocation.ts";
import { declarePreview } from "./preview.ts";

/** A command that judges health has this flag among its health flags. */
const CONFIG = ["--config <file>", "an argocd-cm ConfigMap, for its ignoreDifferences rules and exclusions"] as const;

export function declareInspectCommands(program: Command, lazy: LazyHandler): void {
  addPlanFlags(program.command("plan"))
    .description("show the order of a sync and its hazards, and write nothing")
    .option(...CONFIG)
    .option("--offline", "use no cluster, and say what was assumed")
    .action(lazy(async () => (await import("../actions/plan.ts")).runPlan));
  addPlanFlags(program.command("diff"))
    .description("show what a sync would change, and write nothing; the exit code is 1 if anything differs")
    .option(...CONFIG)
    .option(...REPORT)
    .action(lazy(async () => (await import("../actions/plan.ts")).runDiff));
  declarePreview(program, lazy);
  program
    .command("list")
    .description("list the apps in a namespace")
    .option(...ALL_NAMESPACES)
    .action(lazy(async () => (await import("../actions/inspect.ts")).runList));
  addHealthFlags(program.command("status"))
    .description("show an app's last run, and how its objects are doing now")
    .argument("<name>", "the app's name")
    .action(lazy(async () => (await import("../actions/inspect.ts")).runStatus));
  addHealthFlags(program.command("why"))
    .description("explain an app, a Helm release, an Argo CD Application or any object; it only reads")
    .argument("<target>", "NAME, KIND/NAME, release/NAME or application/NAME")
    .action(lazy(async () => (await import("../actions/inspect.ts")).runWhy));
  addHealthFlags(program.command("health"))
    .description("judge saved objects, with no cluster")
    .argument("<file...>", "files or folders of objects with their status, or - for standard input")
    .action(lazy(async () => (await import("../actions/inspect.ts")).runHealth));
  program
    .command("history")
    .description("list an app's revisions")
    .argument("<name>", "the app's name")
    .action(lazy(async () => (await import("../actions/inspect.ts")).runHistory));
}
