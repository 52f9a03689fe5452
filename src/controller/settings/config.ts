import * as z from "zod/mini";
import { scriptsInConfig } from "../../health/lua/customizations.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import { kindFilterIn } from "../../plan/exclusions.ts";
import { rulesInConfig } from "../../plan/ignore/customizations.ts";
import { MINUTE, parseDuration } from "../../resource/duration.ts";
import { FairleadError, messageOf } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import { selects } from "../../resource/selector.ts";
import { readLuaBinary } from "../../source/lua-binary.ts";
import { parseYaml } from "../../source/parse.ts";
import { loadIgnorer } from "../../sync/ignorer.ts";
import { checked, type Data } from "./entry.ts";
import type { GlobalProject } from "./project.ts";
import type { Config } from "./settings.ts";

export const CONFIG_MAP = "argocd-cm";

const DEFAULT_POLL = 2 * MINUTE;
const IMPERSONATION = "application.sync.impersonation";

/** The keys that `Config` is made from. */
const CONFIG_KEYS =
  /^(resource\.(customizations(\..*)?|exclusions|inclusions)|kustomize\.buildOptions|timeout\.reconciliation)$/;
/** Keys that would make Argo CD fetch or render in another way. */
const UNSUPPORTED_KEYS = /^(repositories|repository\.credentials|helm\.valuesFileSchemes|configManagementPlugins)$/;
const TOOL_SWITCHES = /^(helm|kustomize|jsonnet)\.enable$/;

const GLOBAL_PROJECTS = z.array(
  z.object({
    projectName: z.string(),
    labelSelector: z._default(
      z.strictObject({
        matchLabels: z.optional(z.record(z.string(), z.string())),
        matchExpressions: z.optional(
          z.array(
            z.object({
              key: z.string(),
              operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
              values: z.optional(z.array(z.string())),
            }),
          ),
        ),
      }),
      {},
    ),
  }),
);

/** All that is read from `argocd-cm`. */
export interface Policy {
  readonly config: Config;
  /** Of `config` alone. */
  readonly digest: string;
  readonly globalProjects: readonly GlobalProject[];
  readonly allowsInCluster: boolean;
  /** Whether a project that lists no service account is refused too. */
  readonly requiresAccount: boolean;
  readonly unsupported: readonly string[];
}

export interface PolicyReading {
  /** The last good one, if there has been any. */
  readonly policy?: Policy;
  /** Why the present `argocd-cm` is not in force. */
  readonly problem?: string;
}

export async function readPolicy(data: Data, last?: Policy): Promise<PolicyReading> {
  try {
    return { policy: await policyOf(data, last) };
  } catch (error) {
    const outcome = last ? "its last good version stays in force" : "no Application runs until it is mended";
    return { policy: last, problem: `${CONFIG_MAP} is not valid, so ${outcome}. ${messageOf(error)}` };
  }
}

export async function policyOf(data: Data, last?: Policy): Promise<Policy> {
  const digest = digestOf(Object.fromEntries(Object.entries(data).filter(([key]) => CONFIG_KEYS.test(key))));
  const is = (key: string, word: string) => data[key]?.trim() === word;
  const [globals = []] = parseYaml(data.globalProjects ?? "", `${CONFIG_MAP}: globalProjects`);
  return {
    config: last?.digest === digest ? last.config : await configOf(data),
    digest,
    globalProjects: checked(GLOBAL_PROJECTS, globals, "globalProjects").map(({ projectName, labelSelector }) => ({
      name: projectName,
      selects: (labels) => selects(labelSelector, labels),
    })),
    allowsInCluster: !is("cluster.inClusterEnabled", "false"),
    requiresAccount: is(`${IMPERSONATION}.enabled`, "true") && !is(`${IMPERSONATION}.enforced`, "false"),
    unsupported: Object.keys(data)
      .filter((key) => (UNSUPPORTED_KEYS.test(key) && !is(key, "")) || (TOOL_SWITCHES.test(key) && is(key, "false")))
      .map((key) => `${CONFIG_MAP} has ${key}, which is not supported.`),
  };
}

async function configOf(data: Data): Promise<Config> {
  const poll = data["timeout.reconciliation"]?.trim();
  const pollEvery = poll ? parseDuration(poll) : DEFAULT_POLL;
  if (pollEvery === undefined) {
    throw new FairleadError("input", "timeout.reconciliation must be a duration such as 120s, or 0 for never.");
  }
  const ignoreDifferences = rulesInConfig(data, CONFIG_MAP, parseYaml);
  // A jq expression that does not compile would otherwise break every Application.
  await loadIgnorer(ignoreDifferences);
  return {
    healthCheck: await healthCheckOf(data),
    ignoreDifferences,
    kindFilter: kindFilterIn(data, CONFIG_MAP, parseYaml),
    kustomizeBuildOptions: data["kustomize.buildOptions"]?.match(/\S+/g) ?? [],
    pollEvery,
  };
}

async function healthCheckOf(data: Data): Promise<HealthCheck | undefined> {
  const scripts = scriptsInConfig(data, CONFIG_MAP, parseYaml);
  if (scripts.length === 0) return undefined;
  const [{ scriptCheck }, binary] = await Promise.all([import("../../health/lua/script-check.ts"), readLuaBinary()]);
  return scriptCheck([scripts], binary);
}
