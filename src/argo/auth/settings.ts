/** All that decides who gets into the server, and what they may do there. */
import { FairleadError } from "../../core/errors.ts";
import { getList } from "../../core/json.ts";
import { HOUR, parseDuration } from "../../core/units.ts";
import { tryParseYaml } from "../../source/parse/manifests.ts";
import { trimSlashes } from "../../source/url.ts";
import { resolveSecretReference } from "../settings/config.ts";
import { parseBoolean, type SettingsData, type SettingsObject } from "../settings/objects.ts";
import { type Account, parseAccounts } from "./accounts.ts";
import { type OidcConfig, parseOidcConfig } from "./oidc.ts";
import { Enforcer, parseRbacConfig, type RbacConfig } from "./policy.ts";

export const SIGNING_KEY = "server.secretkey";

/** The data of `argocd-cm`, `argocd-rbac-cm` and `argocd-secret`, and the Secrets that those may refer to. */
export interface AuthSources {
  readonly config: SettingsData;
  readonly rbac: SettingsData;
  readonly secret: SettingsData;
  /** That of `argocd-cmd-params-cm`. */
  readonly parameters?: SettingsData;
  readonly referable: readonly SettingsObject[];
  readonly projects: readonly SettingsObject[];
}

export interface AuthSettings {
  /** The addresses at which people reach the server, the usual one first. */
  readonly urls: readonly string[];
  readonly accounts: ReadonlyMap<string, Account>;
  readonly projects: readonly SettingsObject[];
  readonly oidc?: OidcConfig;
  readonly isProviderBroken: boolean;
  readonly skipsOidcTlsCheck: boolean;
  readonly rbac: RbacConfig;
  readonly enforcer: Enforcer;
  readonly allowsAnonymous: boolean;
  readonly sessionDuration: number;
  /** Whether a rollback needs `rollback` and not `sync`, and a sync to another revision `override` too. */
  readonly hasRollbackRight: boolean;
  readonly needsOverride: boolean;
  readonly allowsReplace: boolean;
  /** A sentence on each thing that is not in force. */
  readonly problems: readonly string[];
}

/** A policy that is not valid leaves the `last` one in force, and with none only the local `admin` has a right. */
export function parseAuthSettings(sources: AuthSources, last?: AuthSettings): AuthSettings {
  const { config, secret, referable, projects } = sources;
  const problems: string[] = [];
  const attempt = <T>(parse: () => T, outcome: string): T | undefined => {
    try {
      return parse();
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      problems.push(`${error.message} ${outcome}`);
      return undefined;
    }
  };
  const isOn = (key: string): boolean => parseBoolean(config[key]) === true;
  const provider = config["oidc.config"]?.trim();
  const resolve = (reference: string) => resolveSecretReference(reference, secret, referable);
  const oidc = provider
    ? attempt(() => parseOidcConfig(provider, resolve), "Nobody can sign in through it.")
    : undefined;
  if (!provider && config["dex.config"]?.trim())
    problems.push("dex.config is not supported. Name your provider, or a Dex that you run, in oidc.config.");
  const outcome = last ? "Its last good version stays in force." : "It gives no right until it is mended.";
  const rbac = attempt(() => parseRbacConfig(sources.rbac), outcome) ?? last?.rbac ?? parseRbacConfig({});
  const enforcer = new Enforcer(rbac, projects);
  const urls = [config.url, ...getList(tryParseYaml(config.additionalUrls ?? "")?.[0])].map((each) =>
    trimSlashes(String(each ?? "").trim()),
  );
  return {
    urls: urls.filter((each) => /^https?:\/\//.test(each) && URL.canParse(each)),
    accounts: parseAccounts(config, secret),
    projects,
    oidc,
    isProviderBroken: Boolean(provider) && !oidc,
    skipsOidcTlsCheck: isOn("oidc.tls.insecure.skip.verify"),
    rbac,
    enforcer,
    allowsAnonymous: isOn("users.anonymous.enabled"),
    sessionDuration: parseDuration(config["users.session.duration"]?.trim() ?? "") || 24 * HOUR,
    hasRollbackRight: isOn("server.rbac.rollback.enforce.enable"),
    needsOverride: isOn("application.sync.requireOverridePrivilegeForRevisionSync"),
    allowsReplace: parseBoolean(sources.parameters?.["server.sync.replace.allowed"]) !== false,
    problems: [...problems, ...enforcer.problems],
  };
}
