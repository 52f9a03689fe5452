/** What `argocd-cmd-params-cm` says of operations, of rendering, and of all ApplicationSets. */
import { parseQuantity, SECOND } from "../../core/units.ts";
import type { RenderLimits } from "../../source/source.ts";
import { POLICIES } from "../appset/spec.ts";
import { parseBoolean, type SettingsData, splitList } from "./objects.ts";
import { findUnsupportedKeys, GIT_GENERATOR_RULES, OCI_RULES } from "./unsupported.ts";

export const PARAMETERS = "argocd-cmd-params-cm";

export const SYNC_TIMEOUT = "controller.sync.timeout.seconds";

/** The time limit of an operation, in milliseconds. As in Argo CD, there is none unless it is a positive number. */
export function parseSyncTimeout(parameters: SettingsData = {}): number | undefined {
  const seconds = Number(parameters[SYNC_TIMEOUT]);
  return seconds > 0 && Number.isFinite(seconds) ? seconds * SECOND : undefined;
}

export function parseRepoLimits(parameters: SettingsData = {}): RenderLimits {
  const size = parseQuantity(parameters["reposerver.max.combined.directory.manifests.size"]?.trim());
  return {
    forbidsSubmodules: parseBoolean(parameters["reposerver.enable.git.submodule"]) === false,
    maxDirectoryBytes: size > 0 ? size : undefined,
  };
}

/** Why Git generators, or `oci://` sources, may not be used, as a clause. */
export function checkParameters(subject: "a Git generator" | "an oci:// source", parameters: SettingsData = {}) {
  const rules = subject === "a Git generator" ? GIT_GENERATOR_RULES : OCI_RULES;
  const [first] = findUnsupportedKeys(PARAMETERS, parameters, rules);
  return first && `${subject} cannot be used while ${PARAMETERS} has ${first.key}, which is not supported`;
}

const PREFIX = "applicationsetcontroller.";

/** The limits on the generators that ask a Git host's API. */
export interface ScmConfig {
  readonly isEnabled: boolean;
  /** The addresses that a set may give as `api`. If there are none, the administrator's sets may give any. */
  readonly allowed: readonly string[];
  /** Whether a `tokenRef` must name a Secret that is labelled for it. */
  readonly hasStrictTokenRefs: boolean;
}

export interface AppSetConfig {
  readonly scm: ScmConfig;
  readonly hasStrictGlobs: boolean;
  /** The sync policy for a set that names none, and for every set unless `mayOverride`. */
  readonly policy: string;
  readonly mayOverride: boolean;
  readonly preserved: { readonly labels: readonly string[]; readonly annotations: readonly string[] };
  /** Why no set may change anything. */
  readonly halt?: string;
  /** The key that is the cause of `halt`. */
  readonly haltKey?: string;
}

export function parseAppSetConfig(parameters: SettingsData = {}): AppSetConfig {
  const textOf = (key: string): string => parameters[PREFIX + key]?.trim() ?? "";
  const flagOf = (key: string): boolean | undefined => parseBoolean(textOf(key));
  const namesOf = (key: string): string[] => splitList(textOf(`global.preserved.${key}`));
  const policy = textOf("policy") || "sync";
  const [flaw] = [
    ...(Object.hasOwn(POLICIES, policy)
      ? []
      : [{ key: `${PREFIX}policy`, problem: `must be one of ${Object.keys(POLICIES).join(", ")}` }]),
    ...(flagOf("dryrun") ? [{ key: `${PREFIX}dryrun`, problem: "is true" }] : []),
  ];
  return {
    scm: {
      isEnabled: flagOf("enable.scm.providers") ?? true,
      allowed: splitList(textOf("allowed.scm.providers")),
      hasStrictTokenRefs: flagOf("enable.tokenref.strict.mode") ?? false,
    },
    hasStrictGlobs: flagOf("enable.new.git.file.globbing") ?? false,
    policy,
    mayOverride: flagOf("enable.policy.override") ?? textOf("policy") === "",
    preserved: { labels: namesOf("labels"), annotations: namesOf("annotations") },
    halt: flaw && `In ${PARAMETERS}, ${flaw.key} ${flaw.problem}, so no set changes anything.`,
    haltKey: flaw?.key,
  };
}
