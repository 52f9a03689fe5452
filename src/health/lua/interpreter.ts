/** Runs Lua in WebAssembly, within a limit of memory. A run may be stopped anywhere, and the next is sound. */
import { getMessage } from "../../core/errors.ts";
import { isFields } from "../../core/json.ts";

/*
 * wasmoon's build of Lua 5.4, without its JavaScript wrapper. That wrapper can only start asynchronously, and an
 * instance that was stopped in mid-run must be replaced at once. It would also give Lua the C library's I/O.
 */

type Pointer = number;

const LIBRARIES = ["coroutine", "math", "string", "table"] as const;

/** The part of Lua's C API, and of Emscripten's runtime, that is used. */
interface LuaApi extends Record<`luaopen_${"base" | (typeof LIBRARIES)[number]}`, (state: Pointer) => number> {
  readonly memory: { readonly buffer: ArrayBuffer; grow(pages: number): number };
  readonly __indirect_function_table: { get(index: number): (a: number, b: number) => void };
  __wasm_call_ctors(): void;
  emscripten_stack_init(): void;
  stackSave(): Pointer;
  stackRestore(to: Pointer): void;
  setThrew(threw: number, value: number): void;
  malloc(size: number): Pointer;
  free(block: Pointer): void;
  luaL_newstate(): Pointer;
  luaL_loadbufferx(state: Pointer, text: Pointer, size: number, name: Pointer, mode: Pointer): number;
  lua_checkstack(state: Pointer, slots: number): number;
  lua_close(state: Pointer): void;
  lua_createtable(state: Pointer, items: number, fields: number): void;
  lua_gettop(state: Pointer): number;
  lua_pcallk(state: Pointer, args: number, results: number, handler: 0, context: 0, continuation: 0): number;
  lua_pushboolean(state: Pointer, value: number): void;
  lua_pushlstring(state: Pointer, text: Pointer, size: number): Pointer;
  lua_pushnil(state: Pointer): void;
  lua_pushnumber(state: Pointer, value: number): void;
  lua_rawset(state: Pointer, index: number): void;
  lua_setglobal(state: Pointer, name: Pointer): void;
  lua_settop(state: Pointer, index: number): void;
  lua_tolstring(state: Pointer, index: number, size: Pointer): Pointer;
}

type Imports = Record<string, Record<string, unknown>>;

/** The part of the WebAssembly global that is used. Node's types leave it out. */
declare const WebAssembly: {
  readonly Module: {
    new (binary: Uint8Array): object;
    imports(module: object): { readonly module: string; readonly name: string }[];
  };
  readonly Instance: new (module: object, imports: Imports) => { readonly exports: LuaApi };
};

const MEMORY_LIMIT_MIB = 64;

const PAGE = 65_536;
const LONG_JUMP = Symbol("longjmp");

function instantiate(module: object): LuaApi {
  const granted = createGrantedImports(() => api);
  const imports: Imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const deny = () => {
      throw new Error(`Lua called ${name}`);
    };
    imports[from] = { ...imports[from], [name]: granted[name] ?? deny };
  }
  const api = new WebAssembly.Instance(module, imports).exports;
  api.emscripten_stack_init();
  api.__wasm_call_ctors();
  return api;
}

/** All that Lua can reach outside its own memory. */
function createGrantedImports(getApi: () => LuaApi): Record<string, unknown> {
  return {
    // Lua raises errors by longjmp, which Emscripten builds from these two.
    _emscripten_throw_longjmp: () => {
      throw LONG_JUMP;
    },
    invoke_vii: (index: number, a: number, b: number) => {
      const api = getApi();
      const stack = api.stackSave();
      try {
        api.__indirect_function_table.get(index)(a, b);
      } catch (thrown) {
        if (thrown !== LONG_JUMP) throw thrown;
        api.stackRestore(stack);
        api.setThrew(1, 0);
      }
    },
    emscripten_resize_heap: (signedSize: number) => {
      const { memory } = getApi();
      const size = signedSize >>> 0;
      const limit = MEMORY_LIMIT_MIB * 2 ** 20;
      if (size > limit) return 0;
      // All at once, as each growth is slow and untouched pages cost nothing.
      memory.grow((limit - memory.buffer.byteLength) / PAGE);
      return 1;
    },
    // Lua reads the clock only for its seeds.
    emscripten_date_now: () => 0,
    _emscripten_get_now_is_monotonic: () => 1,
    // The C library reads the environment as it starts. New memory is zero, which says that it is empty.
    environ_sizes_get: () => 0,
    environ_get: () => 0,
  };
}

const ALL_RESULTS = -1;
const OUT_OF_MEMORY = "not enough memory";

/** What a program returned, or its `problem`, which reads on from the script's name. */
type LuaResult = { readonly results: readonly string[] } | { readonly problem: string };

/** Makes a function that runs a Lua 5.4 program in a new state. It gets `args` as `...` and returns strings. */
export function createInterpreter(binary: Uint8Array): (program: string, args: readonly unknown[]) => LuaResult {
  const module = new WebAssembly.Module(binary);
  let idle: LuaApi | undefined;

  return (program, args) => {
    const api = idle ?? instantiate(module);
    // An instance that is stopped in mid-run has a broken heap, so only one that ends its run is kept.
    idle = undefined;
    try {
      const outcome = runInNewState(api, program, args);
      idle = api;
      return outcome;
    } catch (error) {
      return { problem: `crashed: ${getMessage(error)}` };
    }
  };
}

function runInNewState(api: LuaApi, program: string, args: readonly unknown[]): LuaResult {
  const state = api.luaL_newstate();
  api.luaopen_base(state);
  for (const library of LIBRARIES) {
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
  const results = Array.from({ length: api.lua_gettop(state) }, (_, index) => getStackText(api, state, index + 1));
  api.lua_close(state);
  if (!failure) return { results };
  const [error] = results;
  return { problem: error === OUT_OF_MEMORY ? `needs more than ${MEMORY_LIMIT_MIB} MiB` : `failed: ${error}` };
}

/** Pushes a value on Lua's stack. As in Argo CD, every number is a float, and a list closes up over its nulls. */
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

function getStackText(api: LuaApi, state: number, index: number): string {
  return withText(api, "size", (cell) => {
    const pointer = api.lua_tolstring(state, index, cell);
    const memory = Buffer.from(api.memory.buffer);
    return memory.toString("utf8", pointer, pointer + memory.readUInt32LE(cell));
  });
}
