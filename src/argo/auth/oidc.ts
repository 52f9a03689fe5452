/** What `oidc.config` says of an OpenID provider, and whom its tokens stand for. */
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { type Fields, getNumber, getText, mapStrings } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import { tryParseYaml } from "../../source/parse/manifests.ts";
import { parseSettingsField } from "../settings/objects.ts";
import type { Identity } from "./policy.ts";

const text = z.pipe(z.union([z.string(), z.number()]), z.transform(String));
const url = z
  .string()
  .check(z.refine((value) => /^https?:\/\//.test(value) && URL.canParse(value), "must be an http(s) URL"));

const OIDC = z.object({
  name: z._default(text, "OpenID Connect"),
  issuer: url,
  clientID: text,
  clientSecret: z.optional(text),
  cliClientID: z.optional(text),
  requestedScopes: z._default(z.array(z.string()), ["openid", "profile", "email", "groups"]),
  requestedIDTokenClaims: z.optional(z.record(z.string(), z.unknown())),
  allowedAudiences: z._default(z.array(text), []),
  skipAudienceCheckWhenTokenHasNoAudience: z._default(z.boolean(), false),
  rootCA: z.optional(z.string()),
  logoutURL: z.optional(z.string()),
  enableUserInfoGroups: z._default(z.boolean(), false),
  userInfoBaseURL: z.optional(url),
  userInfoPath: z.optional(z.string()),
  userInfoCacheExpiration: z.optional(text),
  domainHint: z.optional(z.string()),
});

export type OidcConfig = z.infer<typeof OIDC>;

/** `resolve` gives the value that a `$key` or a `$secret:key` refers to. */
export function parseOidcConfig(yaml: string, resolve: (reference: string) => string | undefined): OidcConfig {
  // The parser's own error would quote a line, which may hold the client's secret.
  const [written] = tryParseYaml(yaml) ?? [];
  if (written === undefined) throw new FairleadError("input", "oidc.config is not valid YAML.");
  const filled = mapStrings(written, (value, path) => {
    const found = value.startsWith("$") ? resolve(value) : value;
    if (found === undefined)
      throw new FairleadError("input", `${path.join(".")} in oidc.config starts with $, and names no key of a Secret.`);
    return found;
  });
  return parseSettingsField(OIDC, filled, "oidc.config");
}

/** Whether a token is meant for this server. */
export function hasAudience({ aud }: Fields, config: OidcConfig): boolean {
  const { allowedAudiences, clientID, cliClientID } = config;
  const [named, allowed] = [
    [aud ?? []].flat(),
    allowedAudiences.length > 0 ? allowedAudiences : [clientID, cliClientID],
  ];
  if (named.length === 0) return config.skipAudienceCheckWhenTokenHasNoAudience;
  return allowed.some((each) => each && named.includes(each));
}

/** `scopes` are the claims that hold groups. */
export function identifyExternal(claims: Fields, scopes: readonly string[]): Identity | undefined {
  const subject = getText(claims, "federated_claims", "user_id") || getText(claims, "sub");
  if (!subject) return undefined;
  // An address that its owner has not confirmed may be anyone's.
  const trusted: Fields = claims.email_verified === false ? { ...claims, email: undefined } : claims;
  const groups = scopes.flatMap((scope) => trusted[scope]).filter((each) => typeof each === "string");
  return {
    subject,
    name: getText(trusted, "email") || getText(claims, "preferred_username") || subject,
    groups: [...new Set(groups)],
    issuer: getText(claims, "iss") ?? "",
    isExternal: true,
    expiresAt: (getNumber(claims, "exp") ?? 0) * SECOND,
  };
}
