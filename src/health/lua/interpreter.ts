import { createContext, Script } from "node:vm";
import { messageOf } from "../../resource/errors.ts";
import { at, isFields } from "../../resource/json.ts";
import { compileLua, type LuaApi, MEMORY_LIMIT_MIB } from "./wasm.ts";

const TIME_LIMIT_MS = 1000;
const ALL_RESULTS = -1;
const OUT_OF_MEMORY = "not enough memory";

/** A `problem` reads on from the script's name. */
export type Outcome = { readonly results: readonly string[] } | { readonly problem: string; readonly timedOut?: true };

/** Runs Lua 5.4 programs within limits, each in a new state. */
export class Interpreter {
  readonly #instantiate: () => LuaApi;
  /** Its timeout stops WebAssembly too, and so a pattern that backtracks, where Lua's own hooks never run. */
  readonly #watchdog = new Script("task()");
  readonly #context = createContext();
  #api: LuaApi | undefined;

  constructor(binary: Uint8Array) {
    this.#instantiate = compileLua(binary);
  }

  /** The program gets `args` as `...`, and returns strings. */
  run(program: string, args: readonly unknown[]): Outcome {
    const api = this.#api ?? this.#instantiate();
    // An instance that is stopped in mid-run has a broken heap, so only one that ends its run is kept.
    this.#api = undefined;
    this.#context.task = () => runInNewState(api, program, args);
    try {
      const outcome: Outcome = this.#watchdog.runInContext(this.#context, { timeout: TIME_LIMIT_MS });
      this.#api = api;
      return outcome;
    } catch (error) {
      if (at(error, "code") !== "ERR_SCRIPT_EXECUTION_TIMEOUT") return { problem: `crashed: ${messageOf(error)}` };
      return { problem: `ran for more than ${TIME_LIMIT_MS / 1000}s`, timedOut: true };
    } finally {
      this.#context.task = undefined;
    }
  }
}

function runInNewState(api: LuaApi, program: string, args: readonly unknown[]): Outcome {
  const state = api.luaL_newstate();
  api.luaopen_base(state);
  for (const library of ["coroutine", "math", "string", "table"] as const) {
    api[`luaopen_${library}`](state);
    withText(api, library, (name) => api.lua_setglobal(state, name));
  }
  api.lua_settop(state, 0);
  let failure = withText(api, program, (text, size) =>
    withText(api, "=library", (name) => api.luaL_loadbufferx(state, text, size, name, 0)),
  );
  if (!failure) {
    for (const arg of args) push(api, state, arg);
    failure = api.lua_pcallk(state, args.length, ALL_RESULTS, 0, 0, 0);
  }
  const results = Array.from({ length: api.lua_gettop(state) }, (_, index) => textOnStack(api, state, index + 1));
  api.lua_close(state);
  if (!failure) return { results };
  const [error] = results;
  return { problem: error === OUT_OF_MEMORY ? `needs more than ${MEMORY_LIMIT_MIB} MiB` : `failed: ${error}` };
}

/** As in Argo CD, every number is a float, and a list closes up over its nulls. */
function push(api: LuaApi, state: number, value: unknown): void {
  if (!api.lua_checkstack(state, 3)) throw new Error(OUT_OF_MEMORY);
  if (typeof value === "string") withText(api, value, (text, size) => api.lua_pushlstring(state, text, size));
  else if (typeof value === "number" || typeof value === "bigint") api.lua_pushnumber(state, Number(value));
  else if (typeof value === "boolean") api.lua_pushboolean(state, Number(value));
  else if (isFields(value)) pushTable(api, state, Object.entries(value));
  else if (Array.isArray(value)) {
    const entries = value.filter((item) => item !== null).map((item, index) => [index + 1, item] as const);
    pushTable(api, state, entries);
  } else api.lua_pushnil(state);
}

function pushTable(api: LuaApi, state: number, entries: readonly (readonly [unknown, unknown])[]): void {
  api.lua_createtable(state, 0, 0);
  for (const [key, value] of entries) {
    push(api, state, key);
    push(api, state, value);
    api.lua_rawset(state, -3);
  }
}

/** Lends `use` a copy of the text in Lua's memory. */
function withText<T>(api: LuaApi, text: string, use: (pointer: number, size: number) => T): T {
  const size = Buffer.byteLength(text);
  const pointer = api.malloc(size + 1);
  if (!pointer) throw new Error(OUT_OF_MEMORY);
  Buffer.from(api.memory.buffer, pointer, size + 1).write(`${text}\0`);
  const result = use(pointer, size);
  api.free(pointer);
  return result;
}

function textOnStack(api: LuaApi, state: number, index: number): string {
  return withText(api, "size", (cell) => {
    const pointer = api.lua_tolstring(state, index, cell);
    const memory = Buffer.from(api.memory.buffer);
    return memory.toString("utf8", pointer, pointer + memory.readUInt32LE(cell));
  });
}
