export { sandboxDown, sandboxUp } from "./daemon-client.ts";
export { type KeptSandbox, type Sandbox, type SandboxOptions, type SandboxUpOptions, startSandbox } from "./sandbox.ts";
