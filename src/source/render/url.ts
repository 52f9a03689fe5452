import { unescape as percentDecode } from "node:querystring";
import { FairleadError } from "../../resource/errors.ts";

/** A URL taken apart, so that its credentials can go to a program by some other way than its arguments. */
export interface Remote {
  readonly url: string;
  readonly username?: string;
  readonly password?: string;
}

/** SSH's user name is part of the address, and no secret. Anywhere else it may be a token. */
export function withoutCredentials(text: string): string {
  return text
    .replace(/\b(ssh:\/\/[^\s/:@]*):[^\s/]*@/gi, "$1@")
    .replace(/(?<!ssh):\/\/[^\s/]*@/gi, "://")
    .replace(/(:\/\/[^\s?"]*)\?[^\s"']*(?:token|key|sig|secret|password)[^\s"']*/gi, "$1");
}

export function remoteOf(text: string): Remote {
  if (!URL.canParse(text) || /[\s\p{Cc}]/u.test(text)) {
    // It is not quoted, since there is no telling which part is a password.
    throw new FairleadError("input", "The URL is not valid. Percent-encode spaces, and any / ? # or @ in a password.");
  }
  const url = new URL(text);
  if (url.protocol === "ssh:") return { url: withoutCredentials(text) };
  const [username, password] = [percentDecode(url.username), percentDecode(url.password)];
  if (/\p{Cc}/u.test(username + password)) throw new FairleadError("input", "The URL's credentials are not valid.");
  url.username = "";
  url.password = "";
  return { url: url.href, ...(username && { username }), ...(password && { password }) };
}

/** The forms in which a program might repeat the credentials. */
export function secretsOf({ username = "", password }: Remote): string[] {
  return password ? [password, `${username}:${password}`] : [username];
}
