/** The flags of the commands that read a whole GitOps repository. */
import type { Command } from "commander";
import { collect } from "./common.ts";

export const SETTINGS = [
  "--config <file>",
  "argocd-cm, projects or cluster Secrets, as kubectl prints them; may be repeated",
] as const;

export interface RepositoryFlags {
  readonly config?: readonly string[];
  readonly repoUrl?: readonly string[];
  readonly fetch?: boolean;
  readonly plugin?: readonly string[];
  readonly pluginTimeout?: string;
}

export function addRepositoryFlags(command: Command): Command {
  return command
    .argument("[path]", "a repository, or a folder or file in one", ".")
    .option(...SETTINGS, collect)
    .option("--repo-url <url>", "an address by which Applications name this repository; may be repeated", collect)
    .option("--fetch", "fetch other repositories, charts and remote bases, and let generators ask their hosts")
    .option("--plugin <file>", "a plugin.yaml whose commands may be run on this machine; may be repeated", collect)
    .option("--plugin-timeout <duration>", "the time that a plugin has for each app (default: 1m)");
}
