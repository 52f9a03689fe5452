/** Declares the command that previews a pull request. */
import type { Command } from "commander";
import { addRepositoryFlags } from "../flags/repository.ts";
import type { LazyHandler } from "../invocation.ts";

export function declarePreview(program: Command, lazy: LazyHandler): void {
  addRepositoryFlags(
    program
      .command("preview")
      .description(
        "tell what merging this work tree will do to every Application; the exit code is 1 for changes, 3 for a failure",
      )
      .option("--base <ref>", "the branch that it is merged into (default: the remote's default branch, or main)"),
  ).action(lazy(async () => (await import("../actions/preview.ts")).runPreview));
}
