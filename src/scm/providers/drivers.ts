import type { ScmProvider } from "../pull-request.ts";
import type { ScmDriver } from "./client.ts";
import { GITEA } from "./gitea.ts";
import { GITHUB } from "./github.ts";
import { GITLAB } from "./gitlab.ts";

/** The driver of each provider. */
export const DRIVERS: Readonly<Record<ScmProvider, ScmDriver>> = { github: GITHUB, gitlab: GITLAB, gitea: GITEA };
