/** Takes apart an entry of a kustomization that leads to the network, where Kustomize would. */

export interface RemoteBase {
  /** The repository, as Kustomize gives it to git. */
  readonly repository: string;
  /** The folder within it. */
  readonly path: string;
  readonly ref: string;
  readonly hasSubmodules: boolean;
}

/** Whether Kustomize downloads it. It tries that first, and clones only what turns out to be no file. */
export function isHttpUrl(entry: string): boolean {
  return /^https?:/i.test(entry);
}

/** Whether Kustomize may clone it, which it prefers to a folder of that name. */
export function isRemoteEntry(entry: string): boolean {
  return /^(?:git::)?(?:(?:https?|ssh|file):\/\/|[a-z][a-z\d-]*@[^/:]*[/:]|github\.com[:/])/i.test(entry);
}

const HOST = /^((?:https?|ssh):\/\/[\w.:@%[\]-]+\/|file:\/\/|\w[\w.-]*@\w[\w.-]*:)(\S+)$/;
const MARKED_ENDS = [/^.*?_git\/[^/]+/, /^.+?(?=\/\/)/, /^.+?\.git/];

/** Undefined if the entry names no repository. */
export function parseRemoteBase(entry: string): RemoteBase | undefined {
  const [, address = "", query] = /^(?:git::)?([^?]*)\??(.*)/is.exec(entry) ?? [];
  const url = address
    .replace(/^\w+:\/\//, (scheme) => scheme.toLowerCase())
    .replace(/^(?:https?:\/\/)?github\.com[:/]/i, "https://github.com/")
    .replace(/^(?:\w+:\/\/)?([a-z][a-z\d-]*@)github\.com[:/]/i, "$1github.com:");
  const [, host, rest = ""] = HOST.exec(url) ?? [];
  const ends = [...MARKED_ENDS, host === "file://" ? /.+/ : /^[^/]+\/[^/]+/];
  const name = ends.map((end) => end.exec(rest)?.[0]).find(Boolean);
  if (!host || !name) return undefined;
  const options = new URLSearchParams(query);
  return {
    repository: host + name,
    path: rest.slice(name.length).replace(/^\/+/, ""),
    ref: options.get("ref") || options.get("version") || "HEAD",
    hasSubmodules: !/^(?:0|f|false)$/i.test(options.get("submodules") ?? ""),
  };
}

/** Whether a URL is that of a manifest, and not of a folder in a repository. */
export function isFileUrl(entry: string): boolean {
  return /^https?:\/\/(?![^?]*\/\/)[^?]*\.(?:ya?ml|json)(?:\?|$)/i.test(entry);
}
