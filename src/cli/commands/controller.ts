import { Option } from "commander";
import type { ControllerFlags } from "../actions/controller.ts";
import { namespacesGivenTo } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { LOG_LEVELS } from "../json-log.ts";

export const declareController: Declaration = (program, perform) => {
  const namespaces = namespacesGivenTo(program);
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
        (await import("../actions/controller.ts")).controller(namespaces(), flags, invocation),
      ),
    );
};
