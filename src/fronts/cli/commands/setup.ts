/** Declares the commands that install or start a part of Fairlead: ui, controller, render-server, install, terraform and sandbox. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { collect, collectCommas, collectNamespaces, LOG_LEVELS } from "../flags/common.ts";
import type { LazyHandler } from "../invocation.ts";

const NAMESPACES_HELP = "\n-n says where Applications are, and may be repeated.";

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}

/** The options that the server shares with the controller, since it reads the same settings and renders as that does. */
function addControllerOptions(command: Command): Command {
  return collectNamespaces(command)
    .addHelpText("after", `${NAMESPACES_HELP}\nThe first also holds the settings (default: fairlead).`)
    .option("--allow-local-repos", "let Applications name Git repositories on this machine")
    .option("--render-server <dir>", "have the render server of this folder run Helm, Kustomize and Jsonnet")
    .option("--plugin-sockets <dir>", "use the plugins whose sidecars have their sockets here, each in a subfolder")
    .addOption(new Option("--log-level <level>", "the least that is logged").choices(LOG_LEVELS).default("info"));
}

export function declareSetupCommands(program: Command, lazy: LazyHandler): void {
  program
    .command("ui")
    .description("serve a live web page of what each app is waiting for, and print its address")
    .addHelpText("after", "\nIt lists the apps of every namespace, or only those of -n.")
    .option("--port <port>", "listen on this port of 127.0.0.1 (default: a free one)", parsePort)
    .option("--allow-actions", "let the page sync, roll back and terminate, and pause rollouts")
    .action(lazy(async () => (await import("../actions/ui.ts")).runUi));

  addControllerOptions(program.command("controller"))
    .description("keep clusters as their Argo CD Applications say, until it is stopped")
    .option("--install-crds", "add the CRDs and the first namespace, where they are absent")
    .option("--listen <host:port>", "serve health, metrics and webhooks; :8080 is every address")
    .option("--poll <duration>", "how often to poll repositories; 0 is never (default: argocd-cm's, else 2m)")
    .action(lazy(async () => (await import("../actions/controller.ts")).runController));

  addControllerOptions(program.command("server"))
    .description("serve the web page and Argo CD's API to a team, until it is stopped")
    .option("--listen <host:port>", "where to listen; :8080 is every address (default: 127.0.0.1:8080)")
    .option("--tls-cert <file>", "serve HTTPS with this certificate")
    .option("--tls-key <file>", "the key of that certificate")
    .action(lazy(async () => (await import("../actions/server.ts")).runServer));

  program
    .command("render-server")
    .description("run Helm, Kustomize and Jsonnet for a controller, away from its credentials")
    .argument("<dir>", "a folder that it shares with the controller, at the same path")
    .action(lazy(async () => (await import("../actions/controller.ts")).runRenderServer));

  collectNamespaces(program.command("install"))
    .description("print the manifests that run the controller and the server in a cluster")
    .addHelpText("after", `${NAMESPACES_HELP}\nBoth run in the first (default: fairlead).`)
    .option("--image <image>", "the image that you built from Fairlead's Dockerfile (default: fairlead:VERSION)")
    .option("--destination <namespace>", "let it deploy only here, and not anywhere; may be repeated", collectCommas)
    .option(
      "--crds",
      "print the CRDs too, which replace Argo CD's (default: the controller adds those that are absent)",
    )
    .option("--no-crds", "do not let the controller add the CRDs")
    .option("--no-server", "leave out the server of the web page and the API")
    .option("--sidecar <file>", "plugins' sidecars and ConfigMaps, as written for Argo CD; may be repeated", collect)
    .option("--argocd-image <image>", "the image from which the sidecars get argocd-cmp-server (default: Argo CD's)")
    .action(lazy(async () => (await import("../actions/offline.ts")).runInstall));

  program
    .command("terraform")
    .description("work with the provider for Terraform and OpenTofu")
    .command("install")
    .description("lay out the provider fairlead.dev/fairlead/fairlead as a filesystem mirror")
    .option("--dir <dir>", "the mirror's folder (default: ~/.terraform.d/plugins, which needs no configuration)")
    .action(lazy(async () => (await import("../actions/offline.ts")).runTerraformInstall));

  const sandbox = program.command("sandbox").description("keep a local control plane running, with a simulated node");
  sandbox
    .command("up")
    .description("start the sandbox if it is not running, and print its kubeconfig's path")
    .option("--binaries <dir>", "a folder with etcd and the Kubernetes servers (default: $FAIRLEAD_SANDBOX_BIN)")
    .option("--admission-webhooks", "let the API server call admission webhooks")
    .action(lazy(async () => (await import("../actions/sandbox.ts")).runSandboxUp));
  sandbox
    .command("down")
    .description("stop the sandbox and remove its data")
    .action(lazy(async () => (await import("../actions/sandbox.ts")).runSandboxDown));
}
