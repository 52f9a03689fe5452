/** The three ways in which Argo CD matches a path in a repository. */
import { posix } from "node:path";
import picomatch from "picomatch";
import { globMatcher } from "../resource/glob.ts";

type Matcher = (path: string) => boolean;

/** With no braces, and with `[^a]` as well as `[!a]`. */
function plainMatcher(pattern: string): Matcher {
  return globMatcher(
    pattern
      .replaceAll("[^", "[!")
      .replace(/\\(.)|\{/g, (brace, escaped = brace) => `[${escaped}]`)
      .replace(/\*+/g, "*"),
  );
}

/** Go's `path.Match`: no wildcard crosses a slash. */
export function folderMatcher(pattern: string): Matcher {
  const matchers = pattern.split("/").map(plainMatcher);
  return (path) => {
    const names = path.split("/");
    return names.length === matchers.length && matchers.every((matches, index) => matches(names[index] ?? ""));
  };
}

/** As `git ls-files`: a star crosses slashes, and a folder stands for all that it holds. */
export function pathspecMatcher(pattern: string): Matcher {
  const clean = posix.normalize(pattern).replace(/\/$/, "");
  const matches = plainMatcher(clean);
  return (path) => clean === "." || path.startsWith(`${clean}/`) || matches(path);
}

/** Only `**` crosses slashes. */
export function strictMatcher(pattern: string): Matcher {
  const matches = picomatch(posix.join(".", pattern), { dot: true, nonegate: true, noextglob: true, posix: true });
  return (path) => matches(path);
}
