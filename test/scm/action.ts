/** Reads action.yml, and runs its steps as a runner does. */
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { load } from "js-yaml";
import { folderWith, start } from "../fronts/cli/program.ts";

export const ROOT = resolve(import.meta.dirname, "../..");

interface Action {
  readonly inputs: Record<string, { default: string }>;
  readonly runs: { steps: { id: string; run: string; env: Record<string, string> }[] };
}

export const ACTION = load(readFileSync(join(ROOT, "action.yml"), "utf8")) as Action;

export interface Job {
  readonly workspace: string;
  /** The runner's variables. */
  readonly env: Record<string, string>;
  readonly github: object;
  readonly inputs?: Record<string, string>;
  /** The outputs of steps that count as done. */
  readonly done?: Record<string, Record<string, string>>;
}

/** Knows as much of the expression language as the action uses: paths, and `||`. */
function evaluate(text: string, contexts: object): string {
  const lookUp = (path: string) => path.split(".").reduce((value, key) => value?.[key], contexts);
  return text.replace(/\$\{\{ (.*?) \}\}/g, (_, paths: string) =>
    String(paths.split(" || ").map(lookUp).find(Boolean) ?? ""),
  );
}

/** Runs the steps until one fails. */
export async function runAction({ workspace, env, github, inputs: given, done = {} }: Job) {
  const defaults = Object.entries(ACTION.inputs).map(([name, input]) => [name, evaluate(input.default, { github })]);
  const inputs = { ...Object.fromEntries(defaults), ...given };
  const steps = Object.fromEntries(Object.entries(done).map(([id, outputs]) => [id, { outputs }]));
  const summary = join(folderWith({ summary: "" }), "summary");
  let [code, log] = [0, ""];
  for (const step of ACTION.runs.steps) {
    if (code !== 0 || step.id in done) continue;
    const folder = folderWith({ script: step.run, output: "" });
    const own = Object.entries(step.env).map(([name, text]) => [name, evaluate(text, { github, inputs, steps })]);
    const files = { GITHUB_OUTPUT: join(folder, "output"), GITHUB_STEP_SUMMARY: summary };
    const ended = await start("bash", ["--noprofile", "--norc", "-eo", "pipefail", join(folder, "script")], {
      cwd: workspace,
      env: { GITHUB_ACTION_PATH: ROOT, ...env, ...files, ...Object.fromEntries(own) },
    }).ended;
    const outputs = [...readFileSync(files.GITHUB_OUTPUT, "utf8").matchAll(/^(.*?)=(.*)$/gm)];
    steps[step.id] = { outputs: Object.fromEntries(outputs.map(([, name, value]) => [name, value])) };
    [code, log] = [ended.code, log + ended.stdout + ended.stderr];
  }
  return { code, log, steps, summary: readFileSync(summary, "utf8") };
}
