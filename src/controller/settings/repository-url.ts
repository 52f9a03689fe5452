import { unescape as percentDecode } from "node:querystring";
import { type Matcher, matcherOf } from "./patterns.ts";

const SCP_LIKE = /^([^/:@]*@[^/:@]*):/;
/** A registry is written with its scheme in a chart's dependencies, and without it in a source or a Secret. */
const OCI = /^oci:\/\//;

/** One spelling for all of a repository's, so that a denial holds for each. It also suits a pattern. */
function spelled(text: string): string {
  return percentDecode(text.trim())
    .toLowerCase()
    .replace(SCP_LIKE, "$1/")
    .replace(/^ssh:\/\/([^/]*?)(?::22)?(?=\/|$)/, "$1")
    .replace(/^(https?:\/\/)[^/]*@/, "$1")
    .replace(/^(https:\/\/[^/]*):443(?=\/|$)|^(http:\/\/[^/]*):80(?=\/|$)/, "$1$2")
    .replace(/^(https?:\/\/[^/:]*)\.(?=[:/]|$)/, "$1")
    .replace(/(?<![:/])\/{2,}/g, "/")
    .replace(/(?:\.git)?\/?$/, "");
}

/** Undefined for an address that may lead elsewhere than it seems to. */
export function addressOf(url: string): string | undefined {
  const text = url.trim().replace(/[?#].*/s, "");
  if (/[\\\p{Cc}]|(^|\/)\.\.?(\/|$)/u.test(percentDecode(text))) return undefined;
  if (!/^https?:/i.test(text)) return spelled(text);
  // As the renderer reads it: the parser forgives missing slashes, and folds the host's letters.
  const parsed = URL.canParse(text) ? new URL(text) : undefined;
  return parsed && spelled(parsed.origin + parsed.pathname);
}

/** For an item of `sourceRepos`. It takes a URL as it was written. */
export function repositoryMatcher(glob: string): Matcher {
  if (glob === "*") return () => true;
  const matches = matcherOf(spelled(glob), true);
  return (url) => {
    const address = addressOf(url) ?? "";
    return matches(address) || matches(address.replace(OCI, "")) || (url.endsWith("/") && matches(`${address}/`));
  };
}

/** What a Secret's URL is compared by. */
export function secretKeyOf(url: string): string | undefined {
  return addressOf(url)?.replace(OCI, "");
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
