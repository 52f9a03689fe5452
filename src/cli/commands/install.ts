import type { InstallFlags } from "../actions/install.ts";
import { collectCommas, namespacesGivenTo } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareInstall: Declaration = (program, perform) => {
  const namespaces = namespacesGivenTo(program);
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
      perform(async (invocation) => (await import("../actions/install.ts")).install(namespaces(), flags, invocation)),
    );
};
