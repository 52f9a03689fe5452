import type { Login } from "../git/logins.ts";
import { gitRemoteOf } from "../git/revision.ts";
import type { Tenant } from "../tenant.ts";

/** The repository in a remote base, where Kustomize would end it. Undefined if the entry names none. */
export function repositoryOf(base: string): string | undefined {
  const url = base
    .replace(/^git::/i, "")
    .replace(/\?.*/s, "")
    .replace(/^github\.com[:/]/i, "https://github.com/");
  const [, host, path = ""] = /^((?:https?|ssh):\/\/[\w.:@%[\]-]+\/|\w[\w.-]*@\w[\w.-]*:)(\S+)$/.exec(url) ?? [];
  const ends = [/^.*?_git\/[^/]+/, /^.+?(?=\/\/)/, /^.+?\.git/, /^[^/]+\/[^/]+/];
  const repository = ends.map((end) => end.exec(path)?.[0]).find(Boolean);
  return host && repository ? host + repository : undefined;
}

/** As in Argo CD, bases may use the credentials of the source. One that the project permits may also have its own. */
export function loginsFor(repoURL: string, bases: readonly string[], tenant: Tenant): Login[] {
  const permitted = [...new Set(bases.flatMap((base) => repositoryOf(base) ?? []))].filter(
    (url) => tenant.forbids(url) === undefined,
  );
  return [repoURL, ...permitted].flatMap((url, index) => {
    const credentials = tenant.credentialsFor(url);
    return credentials || index === 0 ? [{ remote: gitRemoteOf(url), credentials, wholeHost: index === 0 }] : [];
  });
}
