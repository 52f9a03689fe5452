import { unescape as percentDecode } from "node:querystring";
import { type Matcher, matcherOf } from "./patterns.ts";

const SCP_LIKE = /^([^/:@]*@[^/:@]*):/;

/** One spelling for all of a repository's, so that a denial holds for each. It also suits a pattern. */
function spelled(text: string): string {
  return text
    .trim()
    .toLowerCase()
    .replace(SCP_LIKE, "$1/")
    .replace(/^ssh:\/\/([^/]*?)(?::22)?(?=\/|$)/, "$1")
    .replace(/^(https?:\/\/)[^/]*@/, "$1")
    .replace(/^(https:\/\/[^/]*):443(?=\/|$)|^(http:\/\/[^/]*):80(?=\/|$)/, "$1$2")
    .replace(/(?<![:/])\/{2,}/g, "/")
    .replace(/(?:\.git)?\/?$/, "");
}

/** Undefined for an address that may lead elsewhere than it seems to. */
export function addressOf(url: string): string | undefined {
  const text = url.trim().replace(/[?#].*/s, "");
  // The login goes first, or an encoded slash in it would pass for the end of the host.
  const address = spelled(percentDecode(text.replace(/^(https?:\/\/)[^/\\]*@/i, "$1")));
  const isOdd = /[\\\p{Cc}]|(^|\/)\.\.?(\/|$)/u.test(address) || /^[^/]*(\/\/)?[^/@]*%[^/@]*(\/|$)/.test(text);
  return isOdd ? undefined : address;
}

/** For an item of `sourceRepos`. It takes a URL as it was written. */
export function repositoryMatcher(glob: string): Matcher {
  if (glob === "*") return () => true;
  const matches = matcherOf(spelled(glob), true);
  return (url) => {
    const address = addressOf(url) ?? "";
    return matches(address) || (url.endsWith("/") && matches(`${address}/`));
  };
}

/** A registry is written with its scheme in a chart's dependencies, and without it in a Secret. */
export function secretKeyOf(url: string): string | undefined {
  return addressOf(url)?.replace(/^oci:\/\//, "");
}

/** What the keys under a `repo-creds` URL start with, once a slash is added to them. It never ends within a host. */
export function prefixOf(url: string): string | undefined {
  const key = secretKeyOf(url);
  if (!key) return undefined;
  return /[/:]$/.test(url.trim()) || !key.replace("://", "").includes("/") ? `${key}/` : key;
}

export function hostOf(url: string): string {
  return /^(?:\w+:\/\/)?(?:[^/]*@)?([^/:]*)/.exec(addressOf(url) ?? "")?.[1] ?? "";
}

export function isSsh(url: string): boolean {
  return /^ssh:\/\//i.test(url.trim()) || SCP_LIKE.test(url.trim());
}
