/** Declares the command that previews a pull request. */
import { type Command, Option } from "commander";
import { addRepositoryFlags } from "../flags/repository.ts";
import type { LazyHandler } from "../invocation.ts";

export function declarePreview(program: Command, lazy: LazyHandler): void {
  const command = addRepositoryFlags(
    program
      .command("preview")
      .description(
        "tell what merging this work tree will do to every Application; the exit code is 1 for changes, 3 for a failure",
      )
      .option(
        "--base <ref>",
        "the branch that it is merged into (default: the pull request's base, or the default branch)",
      )
      .option("--live", "compare with the clusters too, by dry runs; -n names the controller's namespace")
      .addOption(
        new Option(
          "--controller <name>",
          "what runs the apps (default: what --live finds, or else tell of both)",
        ).choices(["fairlead", "argocd"]),
      )
      .option("--comment [url]", "keep the report in one comment on the pull request (default: the CI job's own)")
      .option("--comment-key <key>", "a name that tells this preview's comment from others on the pull request"),
  );
  command.registeredArguments[0]?.default(undefined, "the whole repository");
  command.action(lazy(async () => (await import("../actions/preview.ts")).runPreview));
}
