/**
 * wasmoon's build of Lua 5.4, without its JavaScript wrapper. That wrapper can only start asynchronously, and an
 * instance that was stopped in mid-run must be replaced at once. It would also give Lua the C library's I/O.
 */

type Pointer = number;

/** The part of Lua's C API, and of Emscripten's runtime, that is used. */
export interface LuaApi {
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
  luaopen_base(state: Pointer): number;
  luaopen_coroutine(state: Pointer): number;
  luaopen_math(state: Pointer): number;
  luaopen_string(state: Pointer): number;
  luaopen_table(state: Pointer): number;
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

/** Node's types leave this global out. */
declare const WebAssembly: {
  readonly Module: {
    new (binary: Uint8Array): object;
    imports(module: object): { readonly module: string; readonly name: string }[];
  };
  readonly Instance: new (module: object, imports: Imports) => { readonly exports: LuaApi };
};

export const MEMORY_LIMIT_MIB = 64;

const PAGE = 65_536;
const LONG_JUMP = Symbol("longjmp");

/** Compiles once, and gives a function that makes instances. */
export function compileLua(binary: Uint8Array): () => LuaApi {
  const module = new WebAssembly.Module(binary);
  return () => {
    const granted = grantedImports(() => api);
    const imports: Imports = {};
    for (const { module: from, name } of WebAssembly.Module.imports(module)) {
      imports[from] = { ...imports[from], [name]: granted[name] ?? refusal(name) };
    }
    const api = new WebAssembly.Instance(module, imports).exports;
    api.emscripten_stack_init();
    api.__wasm_call_ctors();
    return api;
  };
}

function refusal(name: string): () => never {
  return () => {
    throw new Error(`Lua called ${name}`);
  };
}

/** All that Lua can reach outside its own memory. */
function grantedImports(apiOf: () => LuaApi): Record<string, unknown> {
  return {
    // Lua raises errors by longjmp, which Emscripten builds from these two.
    _emscripten_throw_longjmp: () => {
      throw LONG_JUMP;
    },
    invoke_vii: (index: number, a: number, b: number) => {
      const api = apiOf();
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
      const { memory } = apiOf();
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
