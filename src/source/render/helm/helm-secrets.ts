/** The URL schemes by which the helm-secrets plugin names an encrypted file. */
import { FairleadError } from "../../../core/errors.ts";

export const HELM_SECRETS_SCHEMES: readonly string[] = [
  "secrets",
  "secrets+literal",
  ...["age", "gpg"].flatMap((type) => [`secrets+${type}-import`, `secrets+${type}-import-kubernetes`]),
];

/** An entry of `valueFiles` or `fileParameters`, without its scheme. */
export interface ValueFileEntry {
  /** A path, a glob or a URL, or the content itself. */
  readonly location: string;
  readonly isLiteral?: boolean;
  /** Whether it asked to be decrypted. A file is recognised anyway, but a URL would be left to Helm. */
  readonly isEncrypted?: boolean;
  readonly isOptional?: boolean;
}

/** Takes an entry apart. The key that an `import` scheme names is not read: a repository does not choose keys. */
export function parseValueFileEntry(entry: string): ValueFileEntry {
  const [, scheme = "", rest = ""] = /^([\w+-]+):\/\/(.*)$/s.exec(entry) ?? [];
  if (!HELM_SECRETS_SCHEMES.includes(scheme)) return { location: entry };
  if (scheme.includes("import") && !rest.includes("?"))
    throw new FairleadError("input", `A value file with the scheme ${scheme} needs the form ${scheme}://KEY?FILE.`);
  const file = scheme.includes("import") ? rest.slice(rest.indexOf("?") + 1) : rest;
  const [, optional, backend = "sops", location = ""] = /^(\?)?(?:(\w+)!)?(.*)$/s.exec(file) ?? [];
  if (backend !== "sops")
    throw new FairleadError(
      "input",
      `A value file asks for the backend ${backend} of helm-secrets, and only sops is built in.`,
    );
  return { location, isEncrypted: true, isOptional: Boolean(optional), isLiteral: scheme === "secrets+literal" };
}
