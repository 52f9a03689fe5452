/** What argocd-cm and argocd-secret say. */
import * as z from "zod/mini";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { getText, toDigest } from "../../core/json.ts";
import { MINUTE, parseDuration } from "../../core/units.ts";
import { matchesSelector } from "../../core/view.ts";
import { loadIgnorer } from "../../engine/threads/ignore-rules.ts";
import { parseHealthScripts } from "../../health/lua/scripts.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import { parseKindFilter } from "../../plan/desired/exclusions.ts";
import { parseConfigIgnoreRules } from "../../plan/diff/ignore/rules.ts";
import { parseYaml } from "../../source/parse/manifests.ts";
import type { RenderLimits } from "../../source/source.ts";
import { parseSettingsField, type SettingsData, type SettingsObject, splitList } from "./objects.ts";
import type { GlobalProject } from "./projects.ts";
import type { AppConfig } from "./types.ts";
import { CONFIG_RULES, findUnsupportedKeys, type UnsupportedKey } from "./unsupported.ts";

export const CONFIG_MAP = "argocd-cm";

const DEFAULT_POLL = 2 * MINUTE;
const IMPERSONATION = "application.sync.impersonation";

/** The keys that `AppConfig` is made from. */
const CONFIG_KEYS =
  /^(resource\.(customizations(\..*)?|exclusions|inclusions)|kustomize\.buildOptions|timeout\.reconciliation)$/;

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
export interface ArgoCdConfig {
  readonly config: AppConfig;
  /** The digest of `config` alone. */
  readonly digest: string;
  readonly globalProjects: readonly GlobalProject[];
  readonly limits: RenderLimits;
  readonly installationId?: string;
  /** `application.instanceLabelKey`. */
  readonly trackingLabel?: string;
  readonly allowsInCluster: boolean;
  /** Whether a project that lists no service account is refused too. */
  readonly requiresAccount: boolean;
  /** The keys that ask for what Fairlead does not do. */
  readonly unsupported: readonly UnsupportedKey[];
}

export interface ArgoCdConfigState {
  /** The last valid `argocd-cm`, if there has been any. */
  readonly argoCdConfig?: ArgoCdConfig;
  /** Why the present `argocd-cm` is not in force. */
  readonly problem?: string;
}

export async function loadConfigOrKeepLast(data: SettingsData, last?: ArgoCdConfig): Promise<ArgoCdConfigState> {
  try {
    return { argoCdConfig: await loadArgoCdConfig(data, last) };
  } catch (error) {
    const outcome = last ? "its last good version stays in force" : "no Application runs until it is mended";
    return { argoCdConfig: last, problem: `${CONFIG_MAP} is not valid, so ${outcome}. ${getMessage(error)}` };
  }
}

export async function loadArgoCdConfig(data: SettingsData, last?: ArgoCdConfig): Promise<ArgoCdConfig> {
  const digest = toDigest(Object.fromEntries(Object.entries(data).filter(([key]) => CONFIG_KEYS.test(key))));
  const is = (key: string, word: string) => data[key]?.trim() === word;
  const [globals = []] = parseYaml(data.globalProjects ?? "", `${CONFIG_MAP}: globalProjects`);
  return {
    config: last?.digest === digest ? last.config : await loadAppConfig(data),
    digest,
    globalProjects: parseSettingsField(GLOBAL_PROJECTS, globals, "globalProjects").map(
      ({ projectName, labelSelector }) => ({
        name: projectName,
        selects: (labels) => matchesSelector(labelSelector, labels),
      }),
    ),
    limits: parseToolLimits(data),
    trackingLabel: data["application.instanceLabelKey"]?.trim() || undefined,
    installationId: data.installationID?.trim() || undefined,
    allowsInCluster: !is("cluster.inClusterEnabled", "false"),
    requiresAccount: is(`${IMPERSONATION}.enabled`, "true") && !is(`${IMPERSONATION}.enforced`, "false"),
    unsupported: findUnsupportedKeys(CONFIG_MAP, data, CONFIG_RULES),
  };
}

/** As in Argo CD, any word but `true` turns a tool off, and an empty list of schemes allows none. */
export function parseToolLimits(data: SettingsData): RenderLimits {
  const schemes = data["helm.valuesFileSchemes"];
  return {
    disabledTools: ["helm", "kustomize", "jsonnet"].filter((tool) => (data[`${tool}.enable`] || "true") !== "true"),
    valuesFileSchemes: schemes === undefined ? undefined : splitList(schemes.toLowerCase()),
  };
}

async function loadAppConfig(data: SettingsData): Promise<AppConfig> {
  const poll = data["timeout.reconciliation"]?.trim();
  const pollEvery = poll ? parseDuration(poll) : DEFAULT_POLL;
  if (pollEvery === undefined) {
    throw new FairleadError("input", "timeout.reconciliation must be a duration such as 120s, or 0 for never.");
  }
  const ignoreDifferences = parseConfigIgnoreRules(data, CONFIG_MAP, parseYaml);
  // A jq expression that does not compile would otherwise break every Application.
  await loadIgnorer(ignoreDifferences);
  return {
    healthCheck: await loadHealthCheck(data),
    ignoreDifferences,
    kindFilter: parseKindFilter(data, CONFIG_MAP, parseYaml),
    kustomizeBuildOptions: data["kustomize.buildOptions"]?.match(/\S+/g) ?? [],
    pollEvery,
  };
}

async function loadHealthCheck(data: SettingsData): Promise<HealthCheck | undefined> {
  const scripts = parseHealthScripts(data, CONFIG_MAP, parseYaml);
  if (scripts.length === 0) return undefined;
  const { loadScriptCheck } = await import("../../engine/threads/health-scripts.ts");
  return loadScriptCheck([scripts]);
}

export const MAIN_SECRET = "argocd-secret";
/** The label that a Secret needs in order to be referred to. */
export const REFERABLE = "app.kubernetes.io/part-of=argocd";

/** The value that `$key` names in `argocd-secret`, or `$name:key` in another Secret. */
export function resolveSecretReference(
  reference: string,
  main: SettingsData,
  referable: readonly SettingsObject[],
): string | undefined {
  const [first = "", second] = reference.trim().slice(1).split(":");
  const data = second === undefined ? main : referable.find(({ name }) => name === first)?.data;
  return getText(data, second ?? first)?.trim() || undefined;
}

/** The secret of a Git host's webhooks, which may be a reference. */
export function findWebhookSecret(
  host: string,
  main: SettingsData,
  referable: readonly SettingsObject[],
): { readonly secret?: string; readonly problem?: string } {
  const key = `webhook.${host}.secret`;
  const value = main[key];
  if (!value?.startsWith("$")) return { secret: value || undefined };
  const secret = resolveSecretReference(value, main, referable);
  // The reference itself would be a secret that anyone can guess.
  if (secret) return { secret };
  return {
    problem: `${key} in ${MAIN_SECRET} starts with $, but names no key there or in a Secret labelled ${REFERABLE}.`,
  };
}
