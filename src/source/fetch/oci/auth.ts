/** Answers a registry that asks who is calling. */
import { formatBasicAuth } from "../../../core/basic-auth.ts";
import { getText, parseJson } from "../../../core/json.ts";
import type { HttpRequest } from "../http.ts";
import type { RegistryLogin } from "./logins.ts";

export interface AuthChallenge {
  /** The `WWW-Authenticate` header. */
  readonly header: string;
  /** The URL that was refused. */
  readonly url: URL;
  /** The repository's name within the registry. */
  readonly name: string;
}

type FetchText = (url: URL, request: HttpRequest) => Promise<{ readonly status: number; readonly text: string }>;

/** The `Authorization` header that a registry asks for: the login itself, or a token that is given for it. */
export async function answerChallenge(
  { header, url, name }: AuthChallenge,
  { username = "", password = "", bearerToken, identityToken }: RegistryLogin,
  fetchText: FetchText,
): Promise<string | undefined> {
  const basic = username || password ? formatBasicAuth(username, password) : undefined;
  if (!/^bearer /i.test(header)) return basic;
  if (bearerToken && !basic) return `Bearer ${bearerToken.trim()}`;
  const read = (field: string) =>
    new RegExp(`\\b${field}=(?:"([^"]*)"|([^\\s,]*))`, "i").exec(header)?.slice(1).join("");
  const address = read("realm") ?? "";
  if (!URL.canParse(address)) throw new Error("the registry names no token service");
  const realm = new URL(address);
  if (![url.protocol, "https:"].includes(realm.protocol)) throw new Error("its token service does not use TLS");
  const service = read("service");
  const wanted = { ...(service && { service }), scope: read("scope") || `repository:${name}:pull` };
  if (!identityToken) for (const [field, value] of Object.entries(wanted)) realm.searchParams.set(field, value);
  const request = identityToken
    ? toRefreshRequest(identityToken, wanted)
    : { headers: { ...(basic && { authorization: basic }) } };
  const { status, text } = await fetchText(realm, request);
  if (status >= 500 || status === 429) throw new Error(`its token service answered ${status}`);
  const body = parseJson(text);
  const token = getText(body, "token") || getText(body, "access_token");
  return token && `Bearer ${token}`;
}

function toRefreshRequest(token: string, wanted: Readonly<Record<string, string>>): HttpRequest {
  const form = { ...wanted, grant_type: "refresh_token", refresh_token: token, client_id: "fairlead" };
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  return { method: "POST", headers, body: new URLSearchParams(form).toString() };
}
