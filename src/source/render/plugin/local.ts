/** A plugin whose commands run on this machine, as the user who gave its `plugin.yaml`. */
import { join, posix } from "node:path";
import { withChildAbort } from "../../../core/abort.ts";
import { FairleadError } from "../../../core/errors.ts";
import { LONGEST_TIMER, SECOND } from "../../../core/units.ts";
import { isWithin } from "../../fetch/source-dir.ts";
import { compileFolderGlob, compileStrictGlob } from "../../fetch/tree.ts";
import type { PluginConfig } from "../../source.ts";
import { type ProgramExit, runCommand } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { findSecretsInYaml } from "../secrets.ts";
import { copyRepoFiles, type SourceFiles } from "./files.ts";
import { createTimeoutError, getTimeLimit, isNoMatch, type Plugin, type PluginEnv } from "./plugin.ts";

/** The time between SIGTERM and SIGKILL. */
const GRACE = 5 * SECOND;

type RunCommand = (command: readonly string[]) => Promise<ProgramExit>;

export function openLocalPlugin(
  config: PluginConfig,
  listFiles: () => Promise<SourceFiles>,
  workspace: Workspace,
): Plugin {
  const { name, discover, init, generate } = config;
  const requireOutput = (step: string, exit: ProgramExit): string => {
    if (exit.ok) return exit.stdout;
    for (const secret of [exit.stdout, exit.stderr].flatMap(findSecretsInYaml)) workspace.hide(secret);
    const status = exit.code === undefined ? "" : ` with status ${exit.code}`;
    const stderr = exit.stderr.trim() ? exit.stderr : "It gave no reason.";
    return workspace.requireOutput({ ...exit, stderr }, `The ${step} command of the plugin ${name} failed${status}`);
  };
  return {
    name,
    async match(env) {
      if (!discover) return undefined;
      const files = await listFiles();
      if ("fileName" in discover) return hasMatch(files, discover.fileName, compileFolderGlob);
      if ("glob" in discover) return hasMatch(files, discover.glob, compileStrictGlob);
      const exit = await runInCopy(config, files, env, workspace, (run) => run(discover.command));
      return !isNoMatch(exit.code, exit.stderr) && !["", "\n"].includes(requireOutput("discovery", exit));
    },
    async generate(env) {
      return runInCopy(config, await listFiles(), env, workspace, async (run) => {
        if (init) requireOutput("init", await run(init));
        return requireOutput("generate", await run(generate));
      });
    },
  };
}

/** Whether a glob that starts at the source's folder finds a file or a folder. It may climb with `..`. */
function hasMatch({ appPath, entries }: SourceFiles, glob: string, compile: typeof compileFolderGlob): boolean {
  const [, up = "", rest = ""] = /^((?:\.\.\/)*)(.*?)\/?$/s.exec(posix.join(".", glob)) ?? [];
  const start = posix.join(appPath, up);
  const matches = compile(rest);
  return entries.some(({ name }) => isWithin(start, name) && matches(posix.relative(start, name)));
}

/** Runs one call's commands in a fresh copy of the repository, within one time limit. */
async function runInCopy<T>(
  { name, preserveFileMode = false }: PluginConfig,
  files: SourceFiles,
  given: PluginEnv,
  workspace: Workspace,
  work: (run: RunCommand) => Promise<T>,
): Promise<T> {
  const cwd = join(await copyRepoFiles(files, preserveFileMode, workspace), files.appPath);
  const env = { ...workspace.env, ...given, PWD: cwd };
  const timeLimit = getTimeLimit(workspace.context);
  const createStartError = (program: string, problem: string) =>
    new FairleadError("input", `The plugin ${name} needs ${program}, which ${problem}.`);
  return withChildAbort([workspace.context.signal], async (scope) => {
    const stop = () => scope.abort(createTimeoutError(name, timeLimit));
    const timer = timeLimit > 0 ? setTimeout(stop, Math.min(timeLimit, LONGEST_TIMER)) : undefined;
    const options = { cwd, env, signal: scope.signal, maxBytes: workspace.tenant?.maxBytes, grace: GRACE };
    return work((command) => runCommand(command, { ...options, createStartError })).finally(() => clearTimeout(timer));
  });
}
