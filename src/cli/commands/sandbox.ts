import type { UpFlags } from "../actions/sandbox.ts";
import type { Declaration } from "../invocation.ts";

export const declareSandbox: Declaration = (program, perform) => {
  const sandbox = program.command("sandbox").description("keep a local control plane running, with a simulated node");
  sandbox
    .command("up")
    .description("start the sandbox if it is not running, and print its kubeconfig's path")
    .option("--binaries <dir>", "a folder with etcd and the Kubernetes servers (default: $FAIRLEAD_SANDBOX_BIN)")
    .option("--admission-webhooks", "let the API server call admission webhooks")
    .action((flags: UpFlags) =>
      perform(async (invocation) => (await import("../actions/sandbox.ts")).up(flags, invocation)),
    );
  sandbox
    .command("down")
    .description("stop the sandbox and remove its data")
    .action(() => perform(async (invocation) => (await import("../actions/sandbox.ts")).down(invocation)));
};
