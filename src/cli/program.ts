import type { Command } from "commander";
import { declareApp } from "./commands/app.ts";
import { declareAppSet } from "./commands/appset.ts";
import { declareCheck } from "./commands/check.ts";
import { declareCompletion } from "./commands/completion.ts";
import { declareController } from "./commands/controller.ts";
import { declareDelete } from "./commands/delete.ts";
import { declareDiff } from "./commands/diff.ts";
import { declareHealth } from "./commands/health.ts";
import { declareHistory } from "./commands/history.ts";
import { declareInstall } from "./commands/install.ts";
import { declareList } from "./commands/list.ts";
import { declarePlan } from "./commands/plan.ts";
import { declareRollback } from "./commands/rollback.ts";
import { declareSandbox } from "./commands/sandbox.ts";
import { declareStatus } from "./commands/status.ts";
import { declareSync } from "./commands/sync.ts";
import { declareTerraform } from "./commands/terraform.ts";
import { declareTest } from "./commands/test.ts";
import { declareUi } from "./commands/ui.ts";
import { declareWhy } from "./commands/why.ts";
import { addGlobalFlags, type GlobalFlags, objectionToFormat } from "./flags.ts";
import type { Perform } from "./invocation.ts";
import type { Terminal } from "./terminal.ts";
import { VersionedProgram, visibleGlobalOptions } from "./version.ts";

const COMMANDS = [
  declareSync,
  declarePlan,
  declareDiff,
  declareList,
  declareStatus,
  declareWhy,
  declareHealth,
  declareHistory,
  declareRollback,
  declareTest,
  declareDelete,
  declareApp,
  declareAppSet,
  declareCheck,
  declareUi,
  declareController,
  declareInstall,
  declareTerraform,
  declareSandbox,
  declareCompletion,
];

/** The command tree. It throws a CommanderError where commander would exit. */
export function createProgram(terminal: Terminal, perform: Perform): Command {
  // Subcommands copy these settings when they are added.
  const program = new VersionedProgram("fairlead")
    .description("Deploys to Kubernetes, and always knows what it is waiting for.")
    .exitOverride()
    .configureHelp({ showGlobalOptions: true, visibleGlobalOptions })
    .configureOutput({
      writeOut: (text) => terminal.write(text),
      writeErr: (text) => terminal.writeError(text),
      // They are reported with every other error.
      outputError: () => {},
    })
    .hook("preAction", (root, command) => {
      const objection = objectionToFormat(root.opts<GlobalFlags>().output ?? "text", command);
      if (objection) command.error(objection);
    });
  addGlobalFlags(program);
  for (const declare of COMMANDS) declare(program, perform);
  return program;
}
