/** Argo CD's local accounts and project tokens: which exist, and whether a token's claims still hold. */
import { type Fields, getList, getNumber, getText, parseJson } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import { parseBoolean, type SettingsData, type SettingsObject, splitList } from "../settings/objects.ts";
import type { Identity } from "./policy.ts";

/** The issuer of the tokens that the server signs itself. */
export const LOCAL_ISSUER = "argocd";

export interface Account {
  readonly capabilities: readonly string[];
  /** A bcrypt hash. */
  readonly password?: string;
  /** Tokens from before this are void. */
  readonly passwordChangedAt: number;
  /** The IDs of its API keys. */
  readonly tokens: readonly string[];
}

/** The accounts that are enabled, from `argocd-cm` and `argocd-secret`. */
export function parseAccounts(config: SettingsData, secret: SettingsData): Map<string, Account> {
  const names = Object.keys(config).flatMap((key) => /^accounts\.([^.]+)$/.exec(key)?.[1] ?? []);
  const accounts = [...new Set(["admin", ...names])].flatMap((name): [string, Account][] => {
    const prefix = name === "admin" ? name : `accounts.${name}`;
    const switches = [`${prefix}.enabled`, `accounts.${name}.enabled`].map((key) => config[key]?.trim() || "true");
    if (!switches.every(parseBoolean)) return [];
    const account = {
      capabilities: [...splitList(config[`accounts.${name}`]), ...(name === "admin" ? ["login"] : [])],
      password: secret[`${prefix}.password`]?.trim() || undefined,
      passwordChangedAt: Date.parse(secret[`${prefix}.passwordMtime`]?.trim() ?? "") || 0,
      tokens: getList(parseJson(secret[`${prefix}.tokens`] ?? "")).flatMap((each) => getText(each, "id") ?? []),
    };
    return [[name, account]];
  });
  return new Map(accounts);
}

export function canLogIn(account: Account | undefined): account is Account & { readonly password: string } {
  return account?.password !== undefined && account.capabilities.includes("login");
}

/** Only the spec counts. The status lists the tokens too, but keeps them when they are revoked with no Argo CD running. */
function isProjectToken(claims: Fields, project: SettingsObject | undefined, roleName: string): boolean {
  const role = getList(project?.spec, "roles").find((each) => getText(each, "name") === roleName);
  const id = getText(claims, "jti");
  return getList(role, "jwtTokens").some((each) =>
    id && getText(each, "id") ? getText(each, "id") === id : getNumber(each, "iat") === claims.iat,
  );
}

function isAccountToken(claims: Fields, account: Account | undefined, capability: string): boolean {
  const id = getText(claims, "jti");
  if (!id || !account?.capabilities.includes(capability)) return false;
  if (capability === "apiKey" && !account.tokens.includes(id)) return false;
  return (getNumber(claims, "iat") ?? 0) >= Math.floor(account.passwordChangedAt / SECOND);
}

/** Whom the claims of a token that the server has signed stand for. Undefined if it has been revoked. */
export function identifyLocal(
  claims: Fields,
  accounts: ReadonlyMap<string, Account>,
  projects: readonly SettingsObject[],
): Identity | undefined {
  const sub = getText(claims, "sub") ?? "";
  const [first = "", second = "apiKey", role] = sub.split(":");
  const isOfProject = first === "proj" && role !== undefined;
  const holds = isOfProject
    ? isProjectToken(
        claims,
        projects.find(({ name }) => name === second),
        role,
      )
    : isAccountToken(claims, accounts.get(first), second);
  if (!holds || getNumber(claims, "iat") === undefined) return undefined;
  const [subject, exp] = [isOfProject ? sub : first, getNumber(claims, "exp")];
  return {
    subject,
    name: subject,
    groups: [],
    issuer: LOCAL_ISSUER,
    isExternal: false,
    expiresAt: exp && exp * SECOND,
  };
}

/** Whether anyone can sign in with a password. */
export function hasPasswords(accounts: ReadonlyMap<string, Account>): boolean {
  return [...accounts.values()].some(canLogIn);
}
