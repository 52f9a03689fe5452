/** The environment in which git asks nothing and speaks only ordinary protocols, whoever starts it. */
import type { Environment } from "../program.ts";
import type { Remote } from "../url.ts";

type Setting = readonly [key: string, value: string];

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

/** Fixed text. The credentials themselves travel in the environment, where other users cannot see them. */
const HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$FAIRLEAD_GIT_USERNAME" "$FAIRLEAD_GIT_PASSWORD"; }; f`;

export interface GitAccess {
  readonly remote?: Remote;
  /** Whether repositories on this machine may be read. */
  readonly local: boolean;
}

/** What to add to `base`. */
export function gitEnvironment(base: Environment, { remote, local }: GitAccess): Environment {
  const first = Number(base.GIT_CONFIG_COUNT) || 0;
  const settings = [...SETTINGS, ...credentialSettings(remote)];
  return {
    ...Object.fromEntries(OUTER_REPOSITORY.map((name) => [name, undefined])),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${first + index}`, key],
        [`GIT_CONFIG_VALUE_${first + index}`, value],
      ]),
    ),
    GIT_CONFIG_COUNT: String(first + settings.length),
    GIT_ALLOW_PROTOCOL: `https:http:ssh:git${local ? ":file" : ""}`,
    GIT_TERMINAL_PROMPT: "0",
    GIT_ASKPASS: "",
    SSH_ASKPASS_REQUIRE: "never",
    GCM_INTERACTIVE: "never",
    GIT_HTTP_LOW_SPEED_LIMIT: base.GIT_HTTP_LOW_SPEED_LIMIT ?? "1",
    GIT_HTTP_LOW_SPEED_TIME: base.GIT_HTTP_LOW_SPEED_TIME ?? "60",
    FAIRLEAD_GIT_USERNAME: remote?.username,
    FAIRLEAD_GIT_PASSWORD: remote?.password,
  };
}

/** For the repository's own host, so that a redirect or a submodule does not take them elsewhere. */
function credentialSettings(remote: Remote | undefined): Setting[] {
  if (!remote?.username && !remote?.password) return [];
  const scope = `credential.${new URL(remote.url).origin}`;
  const helper: Setting = [`${scope}.helper`, HELPER];
  // An empty helper drops the user's own, which would store the password. A name alone may still need them.
  return [remote.password ? [`${scope}.helper`, ""] : [`${scope}.username`, remote.username ?? ""], helper];
}
