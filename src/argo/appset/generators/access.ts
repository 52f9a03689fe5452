/** Which hosts a set may name, and whose login may go there. */
import { FairleadError } from "../../../core/errors.ts";
import { PARAMETERS, type ScmConfig } from "../../settings/parameters.ts";
import type { ScmHost } from "./remote.ts";

const PUBLIC_APIS = { github: "https://api.github.com", gitlab: "https://gitlab.com/api/v4", gitea: undefined };
const API_FOLDERS = { github: "/api/v3", gitlab: "/api/v4", gitea: "/api/v1" };

export const ALLOWED_PROVIDERS = `applicationsetcontroller.allowed.scm.providers in ${PARAMETERS}`;

/** An address that paths can be joined to, with no slash at its end. Undefined for one with a login or a query. */
export function toBaseUrl(text: string): string | undefined {
  const url = /^https?:\/\/[^\s@?#{}]+$/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  return url && url.origin + url.pathname.replace(/\/+$/, "");
}

/** The root of a host's API, from either that or the host's own address. */
export function toApiRoot(provider: ScmHost["provider"], address: string): string | undefined {
  const base = toBaseUrl(address);
  if (!base) return undefined;
  const isApiHost = provider === "github" && /(^|\.)api\./.test(new URL(base).hostname);
  return isApiHost || base.endsWith(API_FOLDERS[provider]) ? base : base + API_FOLDERS[provider];
}

/** A host that the settings let a set ask. */
export interface AllowedHost {
  readonly apiUrl: string;
  /** Whether the administrator has listed it. */
  readonly isListed: boolean;
  /** Whether it is github.com or gitlab.com. */
  readonly isPublic: boolean;
}

/** Throws unless a set may ask this host. A tenant's set is one outside the controller's first namespace. */
export function checkHost(host: ScmHost, config: ScmConfig, isTenant: boolean): AllowedHost {
  const { provider, api, tokenRef, appSecretName, isApiTemplated } = host;
  const refuse = (clause: string): FairleadError => new FairleadError("input", clause);
  if (!config.isEnabled) throw refuse(`applicationsetcontroller.enable.scm.providers in ${PARAMETERS} is false`);
  const apiUrl = api === undefined ? PUBLIC_APIS[provider] : toApiRoot(provider, api);
  // The text is not repeated, as it may have a token in it.
  if (!apiUrl) throw refuse("api must be an http(s) URL with no login or query");
  const isListed = config.allowed.some((each) => toApiRoot(provider, each) === apiUrl);
  const isPublic = apiUrl === PUBLIC_APIS[provider];
  if (isTenant && appSecretName)
    throw refuse("only a set in the controller's first namespace may use appSecretName. Use tokenRef");
  if (api !== undefined && !isListed) {
    const unlisted = `${api} is not among ${ALLOWED_PROVIDERS}`;
    if (config.allowed.length > 0) throw refuse(unlisted);
    if (isTenant && !isPublic) throw refuse(`${unlisted}, which a set outside the controller's first namespace needs`);
    if (isApiTemplated && (tokenRef || appSecretName))
      throw refuse(`${unlisted}, so it gets no token, since api is a template`);
  }
  return { apiUrl, isListed, isPublic };
}
