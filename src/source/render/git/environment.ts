/** The environment in which git asks nothing and speaks only ordinary protocols, whoever starts it. */
import type { Environment } from "../program.ts";
import type { Workspace } from "../workspace.ts";
import { httpLogins, type Login, type Setting, sshLogins } from "./logins.ts";

/** Git sets these for its hooks, from which Fairlead may be run. They would turn every command on that repository. */
const OUTER_REPOSITORY = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_COMMON_DIR",
  "GIT_NAMESPACE",
  "GIT_OBJECT_DIRECTORY",
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_QUARANTINE_PATH",
];

const SETTINGS: readonly Setting[] = [
  ["core.hooksPath", "/dev/null"],
  ["core.autocrlf", "false"],
  ["core.fsmonitor", "false"],
  // Either would go on in the background, in a folder that is about to go.
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
];

export interface GitAccess {
  readonly logins: readonly Login[];
  /** Whether repositories on this machine may be read. */
  readonly local: boolean;
}

/** What to add to the workspace's. */
export async function gitEnvironment(workspace: Workspace, { logins, local }: GitAccess): Promise<Environment> {
  const { tenant } = workspace;
  const base = tenant ? {} : workspace.env;
  const first = Number(base.GIT_CONFIG_COUNT) || 0;
  const http = await httpLogins(logins, workspace);
  const settings = [...SETTINGS, ...http.settings];
  return {
    ...Object.fromEntries(OUTER_REPOSITORY.map((name) => [name, undefined])),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${first + index}`, key],
        [`GIT_CONFIG_VALUE_${first + index}`, value],
      ]),
    ),
    GIT_CONFIG_COUNT: String(first + settings.length),
    GIT_ALLOW_PROTOCOL: `https:http:ssh:git${(tenant?.allowLocalRepos ?? local) ? ":file" : ""}`,
    GIT_TERMINAL_PROMPT: "0",
    GIT_ASKPASS: "",
    SSH_ASKPASS_REQUIRE: "never",
    GCM_INTERACTIVE: "never",
    GIT_HTTP_LOW_SPEED_LIMIT: base.GIT_HTTP_LOW_SPEED_LIMIT ?? "1",
    GIT_HTTP_LOW_SPEED_TIME: base.GIT_HTTP_LOW_SPEED_TIME ?? "60",
    ...http.env,
    ...(tenant && (await sshLogins(logins, workspace))),
  };
}
