export { sandboxDown, sandboxUp } from "./daemon-client.ts";
export type { KeptSandbox, Sandbox, SandboxOptions, SandboxUpOptions } from "./sandbox.ts";
export { startSandbox } from "./sandbox.ts";
