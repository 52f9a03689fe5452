/** Declares the `app` commands that look into an Application: diff, history, manifests and logs, and `notify test`. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { collect, collectCommas, TIMEOUT } from "../flags/common.ts";
import type { LazyHandler } from "../invocation.ts";

const NAME_HELP = "NAME or NAMESPACE/NAME; with no namespace, the first in fairlead, the context's and argocd";

const loadActions = () => import("../actions/app-inspect.ts");

function parseCount(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, such as 20.");
  return Number(text);
}

function parseExitCode(text: string): number {
  if (parseCount(text) > 255) throw new InvalidArgumentError("It must be at most 255.");
  return Number(text);
}

function collectPositions(text: string, earlier: readonly number[] = []): number[] {
  return [...earlier, ...text.split(",").map(parseCount)];
}

/** Takes `--flag=true` and `--flag=false` as `argocd` does. An optional value would swallow the name after the flag. */
function addBooleanValues(command: Command, flag: string): Command {
  const name = new Option(flag).attributeName();
  for (const value of [true, false])
    command.addOption(new Option(`${flag}=${value}`).hideHelp().implies({ [name]: value }));
  return command;
}

function addSourceFlags(command: Command): Command {
  const conflicting = (flags: string, help: string, ...others: string[]) => new Option(flags, help).conflicts(others);
  return command
    .addOption(conflicting("--revision <revision>", "render this in place of targetRevision", "revisions", "local"))
    .addOption(
      conflicting("--revisions <revision>", "the same for one of several sources; may be repeated", "local").argParser(
        collect,
      ),
    )
    .option("--source-positions <n>", "the source of each --revisions, or of --local, from 1", collectPositions)
    .addOption(
      conflicting("--source-names <name>", "the same, by the sources' names", "sourcePositions").argParser(
        collectCommas,
      ),
    )
    .option("--local <dir>", "render this folder in place of the source's path")
    .option("--local-repo-root <dir>", "the root of that folder's repository (default: its Git work tree)")
    .option("--plugin <file>", "a plugin.yaml whose commands may be run on this machine; may be repeated", collect)
    .option(...TIMEOUT);
}

function declareDiff(command: Command, lazy: LazyHandler): void {
  addSourceFlags(command)
    .option("--refresh", "have the controller compare it with its source first")
    .option("--hard-refresh", "the same, and render it afresh")
    .option("--exit-code", "exit with 1 if there are differences, as is the default; --exit-code=false exits with 0")
    .option("--diff-exit-code <n>", "the exit code for differences (default: 1)", parseExitCode)
    .option("--server-side-diff", "has no effect, as every diff is the server's dry run")
    .addOption(new Option("--server-side-generate").hideHelp())
    .action(lazy(async () => (await loadActions()).runAppDiff));
  for (const flag of ["--exit-code", "--server-side-diff"]) addBooleanValues(command, flag);
}

function declareLogs(command: Command, lazy: LazyHandler): void {
  command
    .option("-f, --follow", "go on, also with new pods and restarted containers")
    .option("--tail <n>", "start with this many of each container's last lines; 0 is all", parseCount)
    .option("--since-seconds <n>", "only the lines of the last so many seconds", parseCount)
    .option("--until-time <time>", "only the lines up to this time, such as 2030-01-31T12:00:00Z")
    .option("-c, --container <name>", "only this container (default: all)")
    .option("-p, --previous", "what containers logged before their last restart")
    .option("--group <group>", "only the pods of objects in this API group")
    .option("--kind <kind>", "only the pods of objects of this kind")
    .option("--name <name>", "only the pods of objects with this name")
    .option("--resource-namespace <name>", "only the pods in this namespace")
    .option("--filter <text>", "only the lines with this text or, after a leading !, without it")
    .option("-m, --match-case", "let --filter tell upper from lower case")
    .option("--prefix", "start each line with its pod and container")
    .action(lazy(async () => (await loadActions()).runAppLogs));
}

export function declareAppInspectCommands(program: Command, lazy: LazyHandler): void {
  const app = program.commands.find((command) => command.name() === "app") ?? program.command("app");
  const named = (verb: string, description: string) =>
    app
      .command(verb)
      .description(description)
      .argument("<name>", NAME_HELP)
      .option("-N, --app-namespace <name>", "the Application's namespace, as -n");

  declareDiff(named("diff", "show how a sync would change an Application's objects"), lazy);
  named("history", "list an Application's syncs; -o id prints only their numbers").action(
    lazy(async () => (await loadActions()).runAppHistory),
  );
  addSourceFlags(named("manifests", "print an Application's objects, with no Secret's value"))
    .addOption(
      new Option("--source <source>", "render its sources, or read the cluster (default: git)").choices([
        "git",
        "live",
      ]),
    )
    .action(lazy(async () => (await loadActions()).runAppManifests));
  declareLogs(named("logs", "print the logs of an Application's pods, with no Secret's value"), lazy);
  program
    .command("notify")
    .description("work with notifications")
    .command("test")
    .description("show what a trigger would send for an Application")
    .argument("<name>", NAME_HELP)
    .argument("<trigger>", "one in argocd-notifications-cm, or a built-in one such as on-sync-failed")
    .option(
      "--recipient <recipient>",
      "SERVICE or SERVICE:RECIPIENT, in place of the subscribers; may be repeated",
      collect,
    )
    .option("--send", "send it too, from this machine")
    .action(lazy(async () => (await loadActions()).runNotifyTest));
}
