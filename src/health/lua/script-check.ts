/** Makes a health check of users' Lua scripts. It is loaded on demand. */

import { FairleadError } from "../../core/errors.ts";
import { compileGlob, stripWildcards } from "../../core/glob.ts";
import { getKindKey } from "../../core/identity.ts";
import { getFields, getText, withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { runWithin, TIMED_OUT } from "../../core/time-limit.ts";
import { SECOND } from "../../core/units.ts";
import type { Health, HealthCheck } from "../verdict.ts";
import { createInterpreter } from "./interpreter.ts";
import { NUMBERS, STRINGS, TABLES, TIME } from "./library.ts";
import type { HealthScript } from "./scripts.ts";

const TOKEN = new RegExp(
  [
    /(?:--)?\[(?<level>=*)\[[\s\S]*?(?:\]\k<level>\]|$)/,
    /--[^\r\n]*/,
    /"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*"?/,
    /'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*'?/,
    /[A-Za-z_]\w*/,
    /\.\.\.?/,
    /0[xX][\da-fA-F]+/,
    /(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const KNOWN_ESCAPE = /[abfnrtv\\"'\r\n\d]/;

/**
 * A script as a Lua 5.4 chunk with the same line numbers, whose one argument is the `joiner` of `NUMBERS`. Argo CD runs
 * gopher-lua, which is Lua 5.1 with `goto`.
 */
function translate(script: string): string {
  return `local __joiner = ...; ${script.replace(TOKEN, translateToken)}`;
}

function translateToken(token: string): string {
  // 5.4 would join 2.0 as "2.0". With a table between the operands, a metamethod does the joining.
  if (token === "..") return " .. __joiner .. ";
  // 5.1 has no integers, so nothing wraps around, and 1 % 0 is no error.
  if (/^\d+$/.test(token)) return `${token}.0 `;
  if (/^0x/i.test(token)) return `${token}p0 `;
  if (!/^["']/.test(token)) return token;
  return token.replace(/\\([\s\S])/g, (whole, escaped: string) => (KNOWN_ESCAPE.test(escaped) ? whole : escaped));
}

/** The program that takes a translated script, and returns its syntax error if it has one. */
const CHECK_SYNTAX = `
local chunk, problem = load(..., "=script", "t")
if not chunk then return problem end
`;

/** Lua that makes a script's globals: a table of its own, which holds only what is named here. */
const GLOBALS = `
local function globalsFor(object, useOpenLibs, now)
  local globals = {
    _VERSION = "Lua 5.1", obj = object, print = function() end,
    tonumber = toNumber, tostring = toText, setmetatable = setMetatable,
    ipairs = checked("ipairs", ipairs), pairs = checked("pairs", sortedPairs), unpack = checked("unpack", table.unpack),
  }
  local unchanged = "assert collectgarbage error getmetatable next pcall rawequal rawget rawset select type xpcall"
  for name in string.gmatch(unchanged, "%a+") do globals[name] = _G[name] end

  local modules = { _G = globals, os = osLibrary(now), table = tableLibrary() }
  if useOpenLibs then modules.string, modules.math, modules.coroutine = stringLibrary(), mathLibrary(), coroutine end
  for name, module in pairs(modules) do globals[name] = module end
  getmetatable("").__index = modules.string

  function globals.require(name)
    return modules[name] or error("there is no module " .. toText(name), 2)
  end
  function globals.loadstring(text)
    return load(text, "=string", "t", globals)
  end
  return globals
end
`;

/**
 * The program that runs a health script. It takes a translated script, the object, `useOpenLibs` and the time in
 * seconds. It returns nothing for an empty result, a status and a message, or one text that says what is wrong with the
 * result.
 */
const RUN_SCRIPT = `
${NUMBERS}${STRINGS}${TABLES}${TIME}${GLOBALS}
local script, object, useOpenLibs, now = ...
local chunk = assert(load(script, "=script", "t", globalsFor(object, useOpenLibs, now)))
local ended = table.pack(pcall(chunk, joiner))
if not ended[1] then error(toText(ended[2]), 0) end

-- Argo CD takes the last value that is returned, and reads its keys in any case.
local result = ended[math.max(ended.n, 2)]
if result == nil then return end
if type(result) ~= "table" then return "a " .. type(result) .. ", not a table" end
if next(result) == nil then return end
local fields = { status = "", message = "" }
for key, value in sortedPairs(result) do fields[string.lower(toText(key))] = value end
for _, name in ipairs({ "status", "message" }) do
  if type(fields[name]) ~= "string" then return "a " .. type(fields[name]) .. " as its " .. name .. ", not a string" end
end
return fields.status, fields.message
`;

const MASK = "[redacted]";
const LAST_APPLIED = ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];
const WITHHELD = "The script's message is withheld, as it depends on the Secret's values.";

/**
 * Runs a script on a Secret, and keeps its values out of the message. A script may cut or decode a value, so no search
 * could find it in the message. The script runs again with the values masked, and the message is shown only as that run
 * gives it, or if it is a constant of the script.
 */
function checkSecret(secret: KubeObject, script: string, run: (object: KubeObject) => Health): Health {
  const { status, message } = run(secret);
  if (message === "" || [`"${message}"`, `'${message}'`].some((literal) => script.includes(literal))) {
    return { status, message: createRedactor([secret])(message) };
  }
  const paths = [
    ...["data", "stringData"].flatMap((field) => Object.keys(getFields(secret, field)).map((key) => [field, key])),
    ...(getText(secret, ...LAST_APPLIED) ? [LAST_APPLIED] : []),
  ];
  const masked = run(paths.reduce((object, path) => withField(object, path, MASK), secret)).message;
  const values = paths.flatMap((path) => getText(secret, ...path) || []).sort((a, b) => b.length - a.length);
  const redacted = values.reduce((text, value) => text.replaceAll(value, MASK), message);
  return { status, message: masked === message || masked === redacted ? masked : WITHHELD };
}

const STATUSES = ["Healthy", "Progressing", "Suspended", "Degraded", "Missing", "Unknown"] as const;
const NEEDS_OPEN_LIBS = /global '(string|math|coroutine)'|index a string value|no module (string|math|coroutine)/;

/** The processor time that a script gets for one object. */
export const SCRIPT_TIME_LIMIT = SECOND;

/** Runs a script on an object, with no limit of time. */
export type ScriptRunner = (script: HealthScript, object: KubeObject) => Health;

export function createScriptRunner(luaBinary: Uint8Array, runLua = createInterpreter(luaBinary)): ScriptRunner {
  return (script, object) => {
    const [program, now] = [translate(script.text), Math.floor(Date.now() / 1000)];
    const runOn = (subject: KubeObject): Health => {
      const outcome = runLua(RUN_SCRIPT, [program, subject, script.useOpenLibs, now]);
      return "results" in outcome ? toHealth(outcome.results, script) : toUnknownHealth(script, outcome.problem);
    };
    return getKindKey(object) === "Secret" ? checkSecret(object, script.text, runOn) : runOn(object);
  };
}

export function toTimedOutHealth(script: HealthScript): Health {
  return toUnknownHealth(script, `ran for more than ${SCRIPT_TIME_LIMIT / SECOND}s`);
}

/**
 * A check that runs these scripts on the caller's thread, and the way to find an object's script. An earlier source's
 * scripts win. It throws if any has a syntax error.
 */
export function createScriptCheck(
  sources: readonly (readonly HealthScript[])[],
  luaBinary: Uint8Array,
): { readonly check: HealthCheck; findScript(object: KubeObject): HealthScript | undefined } {
  const runLua = createInterpreter(luaBinary);
  const problems = sources.flat().flatMap(({ name, text }) => {
    const outcome = runLua(CHECK_SYNTAX, [translate(text)]);
    const errors = "results" in outcome ? outcome.results : [outcome.problem];
    return errors.map((error) => `${name} is not valid Lua: ${formatLuaError(error)}`);
  });
  if (problems.length > 0) throw new FairleadError("input", problems.join("\n"));
  const ranked = sources
    .flatMap((scripts) => scripts.toSorted(compareSpecificity))
    .map((script) => ({ script, matches: compileGlob(script.pattern) }));
  const findScript = (object: KubeObject) => ranked.find(({ matches }) => matches(getKindKey(object)))?.script;
  const runScript = createScriptRunner(luaBinary, runLua);
  // One version of an object may be judged many times.
  const timedOut = new WeakSet<KubeObject>();
  const check: HealthCheck = (object) => {
    const script = findScript(object);
    if (!script) return undefined;
    const health = timedOut.has(object) ? TIMED_OUT : runWithin(SCRIPT_TIME_LIMIT, () => runScript(script, object));
    if (health !== TIMED_OUT) return health;
    timedOut.add(object);
    return toTimedOutHealth(script);
  };
  return { check, findScript };
}

/** Sorts the most specific pattern first. Argo CD picks at random among globs that overlap. */
function compareSpecificity(a: HealthScript, b: HealthScript): number {
  const measure = (pattern: string): number =>
    stripWildcards(pattern) === pattern ? Number.MAX_SAFE_INTEGER : stripWildcards(pattern).length;
  return measure(b.pattern) - measure(a.pattern) || (a.pattern < b.pattern ? -1 : 1);
}

function toHealth([first, message]: readonly string[], script: HealthScript): Health {
  if (first === undefined) return { status: "", message: "" };
  if (message === undefined) return toUnknownHealth(script, `returned ${first}`);
  const status = STATUSES.find((known) => known === first);
  if (status) return { status, message };
  const given = first ? `the status ${JSON.stringify(first)}` : "no status";
  return toUnknownHealth(script, `returned ${given}. It must give one of ${STATUSES.join(", ")}.`);
}

function toUnknownHealth({ name, useOpenLibs }: HealthScript, problem: string): Health {
  const hint = !useOpenLibs && NEEDS_OPEN_LIBS.test(problem) ? ". The string and math libraries need useOpenLibs." : "";
  return { status: "Unknown", message: `${name} ${formatLuaError(problem)}${hint}` };
}

/** An error with only the script's own line numbers, since no others mean anything to its author. */
function formatLuaError(error: string): string {
  return error.replace(/\bscript:(\d+):/, "line $1:").replace(/\blibrary:\d+: /, "");
}
