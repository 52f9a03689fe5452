import type { InstallProviderFlags } from "../actions/terraform.ts";
import type { Declaration } from "../invocation.ts";

export const declareTerraform: Declaration = (program, perform) => {
  program
    .command("terraform")
    .description("work with the provider for Terraform and OpenTofu")
    .command("install")
    .description("lay out the provider fairlead.dev/fairlead/fairlead as a filesystem mirror")
    .option("--dir <dir>", "the mirror's folder (default: ~/.terraform.d/plugins, which needs no configuration)")
    .action((flags: InstallProviderFlags) =>
      perform(async (invocation) => (await import("../actions/terraform.ts")).installProvider(flags, invocation)),
    );
};
