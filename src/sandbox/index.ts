export { sandboxDown, sandboxUp } from "./kept.ts";
export type { KeptSandbox, Sandbox, SandboxOptions, SandboxUpOptions } from "./options.ts";
export { startSandbox } from "./sandbox.ts";
