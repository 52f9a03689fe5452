import { FairleadError } from "../../resource/errors.ts";
import { kindKeyOf } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Health, HealthCheck } from "../verdict.ts";
import { translate } from "./dialect.ts";
import { Interpreter } from "./interpreter.ts";
import { type HealthScript, scriptFinder } from "./lookup.ts";
import { CHECK_SYNTAX, RUN_SCRIPT } from "./programs.ts";
import { checkSecret } from "./secrets.ts";

const STATUSES = ["Healthy", "Progressing", "Suspended", "Degraded", "Missing", "Unknown"] as const;
const NEEDS_OPEN_LIBS = /global '(string|math|coroutine)'|index a string value|no module (string|math|coroutine)/;

/** A check that runs these scripts, of which an earlier source's win. It throws if any has a syntax error. */
export function scriptCheck(sources: readonly (readonly HealthScript[])[], luaBinary: Uint8Array): HealthCheck {
  const interpreter = new Interpreter(luaBinary);
  const problems = sources.flat().flatMap((script) => syntaxErrorsOf(script, interpreter));
  if (problems.length > 0) throw new FairleadError("input", problems.join("\n"));
  const find = scriptFinder(sources);
  // A sync judges one version of an object many times, and a run that times out holds up the whole process.
  const timedOut = new WeakMap<KubeObject, Health>();

  function run(script: HealthScript, object: KubeObject): Health {
    const now = Math.floor(Date.now() / 1000);
    const outcome = interpreter.run(RUN_SCRIPT, [translate(script.text), object, script.useOpenLibs, now]);
    if ("results" in outcome) return healthFrom(outcome.results, script);
    const health = unknown(script, outcome.problem);
    if (outcome.timedOut) timedOut.set(object, health);
    return health;
  }

  return (object) => {
    const kind = kindKeyOf(object);
    const script = find(kind);
    if (!script) return undefined;
    const runOn = (subject: KubeObject): Health => timedOut.get(object) ?? run(script, subject);
    return kind === "Secret" ? checkSecret(object, script.text, runOn) : runOn(object);
  };
}

function syntaxErrorsOf({ name, text }: HealthScript, interpreter: Interpreter): string[] {
  const outcome = interpreter.run(CHECK_SYNTAX, [translate(text)]);
  const errors = "results" in outcome ? outcome.results : [outcome.problem];
  return errors.map((error) => `${name} is not valid Lua: ${readable(error)}`);
}

function healthFrom([first, message]: readonly string[], script: HealthScript): Health {
  if (first === undefined) return { status: "", message: "" };
  if (message === undefined) return unknown(script, `returned ${first}`);
  const status = STATUSES.find((known) => known === first);
  if (status) return { status, message };
  const given = first ? `the status ${JSON.stringify(first)}` : "no status";
  return unknown(script, `returned ${given}. It must give one of ${STATUSES.join(", ")}.`);
}

function unknown({ name, useOpenLibs }: HealthScript, problem: string): Health {
  const hint = !useOpenLibs && NEEDS_OPEN_LIBS.test(problem) ? ". The string and math libraries need useOpenLibs." : "";
  return { status: "Unknown", message: `${name} ${readable(problem)}${hint}` };
}

/** Only the script's own lines mean anything to its author. */
function readable(error: string): string {
  return error.replace(/\bscript:(\d+):/, "line $1:").replace(/\blibrary:\d+: /, "");
}
