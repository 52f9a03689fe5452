/** Declares the commands that install or start a part of Fairlead: controller, install, terraform and sandbox. */
import { Option } from "commander";
import type { ControllerFlags } from "../actions/controller.ts";
import type { InstallFlags } from "../actions/offline.ts";
import type { UpFlags } from "../actions/sandbox.ts";
import type { InstallProviderFlags } from "../actions/terraform.ts";
import { collectCommas, collectNamespaces } from "../flags/common.ts";
import type { DeclareCommand } from "../invocation.ts";
import { LOG_LEVELS } from "../terminal.ts";

export const declareController: DeclareCommand = (program, perform) => {
  const namespaces = collectNamespaces(program);
  program
    .command("controller")
    .description("keep clusters as their Argo CD Applications say, until it is stopped")
    .addHelpText(
      "after",
      "\n-n says where Applications are, and may be repeated.\nThe first also holds the settings (default: fairlead).",
    )
    .option("--install-crds", "add the CRDs and the first namespace, where they are absent")
    .option("--allow-local-repos", "let Applications name Git repositories on this machine")
    .option("--listen <host:port>", "serve health, metrics and webhooks; :8080 is every address")
    .option("--poll <duration>", "how often to poll repositories; 0 is never (default: argocd-cm's, else 2m)")
    .addOption(new Option("--log-level <level>", "the least that is logged").choices(LOG_LEVELS).default("info"))
    .action((flags: ControllerFlags) =>
      perform(async (invocation) =>
        (await import("../actions/controller.ts")).runController(namespaces(), flags, invocation),
      ),
    );
};

export const declareInstall: DeclareCommand = (program, perform) => {
  const namespaces = collectNamespaces(program);
  program
    .command("install")
    .description("print the manifests that run the controller in a cluster")
    .addHelpText(
      "after",
      "\n-n says where Applications are, and may be repeated.\nThe controller runs in the first (default: fairlead).",
    )
    .option("--image <image>", "the image that you built from Fairlead's Dockerfile (default: fairlead:VERSION)")
    .option("--destination <namespace>", "let it deploy only here, and not anywhere; may be repeated", collectCommas)
    .option("--no-crds", "leave out the CRDs, where Argo CD has installed its own")
    .action((flags: InstallFlags) =>
      perform(async (invocation) =>
        (await import("../actions/offline.ts")).runInstall(namespaces(), flags, invocation),
      ),
    );
};

export const declareTerraform: DeclareCommand = (program, perform) => {
  program
    .command("terraform")
    .description("work with the provider for Terraform and OpenTofu")
    .command("install")
    .description("lay out the provider fairlead.dev/fairlead/fairlead as a filesystem mirror")
    .option("--dir <dir>", "the mirror's folder (default: ~/.terraform.d/plugins, which needs no configuration)")
    .action((flags: InstallProviderFlags) =>
      perform(async (invocation) => (await import("../actions/terraform.ts")).runTerraformInstall(flags, invocation)),
    );
};

export const declareSandbox: DeclareCommand = (program, perform) => {
  const sandbox = program.command("sandbox").description("keep a local control plane running, with a simulated node");
  sandbox
    .command("up")
    .description("start the sandbox if it is not running, and print its kubeconfig's path")
    .option("--binaries <dir>", "a folder with etcd and the Kubernetes servers (default: $FAIRLEAD_SANDBOX_BIN)")
    .option("--admission-webhooks", "let the API server call admission webhooks")
    .action((flags: UpFlags) =>
      perform(async (invocation) => (await import("../actions/sandbox.ts")).runSandboxUp(flags, invocation)),
    );
  sandbox
    .command("down")
    .description("stop the sandbox and remove its data")
    .action(() => perform(async (invocation) => (await import("../actions/sandbox.ts")).runSandboxDown(invocation)));
};
