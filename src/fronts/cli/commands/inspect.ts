/** Declares the commands that show what a sync would do, or how an app is doing. */

import { InvalidArgumentError } from "commander";
import type { ListFlags } from "../actions/inspect.ts";
import type { DiffFlags, PlanFlags } from "../actions/preview.ts";
import type { UiFlags } from "../actions/ui.ts";
import { addHealthFlags, addInputFlags, addReportFlag, type HealthFlags } from "../flags/common.ts";
import { addConfigFlag, addPolicyFlags } from "../flags/policy.ts";
import type { DeclareCommand } from "../invocation.ts";

export const declarePlan: DeclareCommand = (program, perform) => {
  addConfigFlag(addPolicyFlags(addInputFlags(program.command("plan"))))
    .description("show the order of a sync and its hazards, and write nothing")
    .option("--offline", "use no cluster, and say what was assumed")
    .action((paths: string[], flags: PlanFlags) =>
      perform(async (invocation) => (await import("../actions/preview.ts")).runPlan(paths, flags, invocation)),
    );
};

export const declareDiff: DeclareCommand = (program, perform) => {
  addReportFlag(addConfigFlag(addPolicyFlags(addInputFlags(program.command("diff")))))
    .description("show what a sync would change, and write nothing; the exit code is 1 if anything differs")
    .action((paths: string[], flags: DiffFlags) =>
      perform(async (invocation) => (await import("../actions/preview.ts")).runDiff(paths, flags, invocation)),
    );
};

export const declareList: DeclareCommand = (program, perform) => {
  program
    .command("list")
    .description("list the apps in a namespace")
    .option("-A, --all-namespaces", "look in every namespace")
    .action((flags: ListFlags) =>
      perform(async (invocation) => (await import("../actions/inspect.ts")).runList(flags, invocation)),
    );
};

export const declareStatus: DeclareCommand = (program, perform) => {
  addHealthFlags(program.command("status"))
    .description("show an app's last run, and how its objects are doing now")
    .argument("<name>", "the app's name")
    .action((name: string, flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/inspect.ts")).runStatus(name, flags, invocation)),
    );
};

export const declareHistory: DeclareCommand = (program, perform) => {
  program
    .command("history")
    .description("list an app's revisions")
    .argument("<name>", "the app's name")
    .action((name: string) =>
      perform(async (invocation) => (await import("../actions/inspect.ts")).runHistory(name, invocation)),
    );
};

export const declareWhy: DeclareCommand = (program, perform) => {
  addHealthFlags(program.command("why"))
    .description("explain an app, a Helm release, an Argo CD Application or any object; it only reads")
    .argument("<target>", "NAME, KIND/NAME, release/NAME or application/NAME")
    .action((target: string, flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/inspect.ts")).runWhy(target, flags, invocation)),
    );
};

export const declareHealth: DeclareCommand = (program, perform) => {
  addHealthFlags(program.command("health"))
    .description("judge saved objects, with no cluster")
    .argument("<file...>", "files or folders of objects with their status, or - for standard input")
    .action((files: string[], flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/inspect.ts")).runHealth(files, flags, invocation)),
    );
};

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}

export const declareUi: DeclareCommand = (program, perform) => {
  program
    .command("ui")
    .description("serve a live web page of what each app is waiting for, and print its address")
    .addHelpText("after", "\nIt lists the apps of every namespace, or only those of -n.")
    .option("--port <port>", "listen on this port of 127.0.0.1 (default: a free one)", parsePort)
    .option("--allow-actions", "let the page refresh and sync Applications")
    .action((flags: UiFlags) =>
      perform(async (invocation) => (await import("../actions/ui.ts")).runUi(flags, invocation)),
    );
};
