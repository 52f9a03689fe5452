import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { CORE_SCHEMA, load, Type, YAMLException } from "js-yaml";
import { FairleadError } from "../../resource/errors.ts";
import { textAt } from "../../resource/json.ts";
import { whyUnreadable } from "./files.ts";
import {
  type ClusterEntry,
  type ContextEntry,
  type KubeconfigFile,
  kubeconfigSchema,
  type UserEntry,
} from "./schema.ts";

const MERGE_KEY = new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" });
const YAML_SCHEMA = CORE_SCHEMA.extend({ implicit: [MERGE_KEY] });

/** An entry, and the file that its relative paths start from. */
export interface Named<T> {
  readonly name: string;
  readonly file: string;
  readonly entry: T;
}

export interface Kubeconfig {
  /** Those that exist. */
  readonly files: readonly string[];
  readonly currentContext: string | undefined;
  readonly clusters: readonly Named<ClusterEntry>[];
  readonly users: readonly Named<UserEntry>[];
  readonly contexts: readonly Named<ContextEntry>[];
}

/** Merges the files that exist. Entries stay in order, and the first of a name is the one that counts. */
export async function loadKubeconfig(paths: readonly string[]): Promise<Kubeconfig> {
  return merged((await Promise.all(paths.map((path) => readIfPresent(resolve(path))))).flat());
}

export function parseKubeconfig(text: string): Kubeconfig {
  const file = "the given kubeconfig";
  return merged([{ file, config: parse(text, file) }]);
}

function merged(found: readonly { file: string; config: KubeconfigFile }[]): Kubeconfig {
  const named = <T>(file: string, name: string | null | undefined, entry: T) => ({ name: name ?? "", file, entry });
  return {
    files: found.map(({ file }) => file),
    currentContext: found.map(({ config }) => config["current-context"] ?? "").find((name) => name !== ""),
    clusters: found.flatMap(({ file, config }) =>
      (config.clusters ?? []).map(({ name, cluster }) => named(file, name, cluster ?? {})),
    ),
    users: found.flatMap(({ file, config }) =>
      (config.users ?? []).map(({ name, user }) => named(file, name, user ?? {})),
    ),
    contexts: found.flatMap(({ file, config }) =>
      (config.contexts ?? []).map(({ name, context }) => named(file, name, context ?? {})),
    ),
  };
}

async function readIfPresent(file: string): Promise<{ file: string; config: KubeconfigFile }[]> {
  const bytes = await readFile(file).catch((error) => {
    if (textAt(error, "code") === "ENOENT") return undefined;
    throw new FairleadError("input", `Cannot read the kubeconfig ${file}: ${whyUnreadable(error)}.`);
  });
  return bytes ? [{ file, config: parse(decode(bytes), file) }] : [];
}

/** Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  return bytes.toString(isUtf16 ? "utf16le" : "utf8").replace(/^\ufeff/, "");
}

/** Errors give a place and never quote the file, which holds secrets. */
function parse(text: string, file: string): KubeconfigFile {
  let document: unknown;
  try {
    document = load(text, { schema: YAML_SCHEMA, json: true });
  } catch (error) {
    const line = error instanceof YAMLException && error.mark ? `:${error.mark.line + 1}` : "";
    throw new FairleadError("input", `${file}${line}: the kubeconfig is not one valid YAML document.`);
  }
  const result = kubeconfigSchema.safeParse(document ?? {});
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  if (!issue || issue.path.length === 0) throw new FairleadError("input", `${file} is not a kubeconfig.`);
  const expected = issue.code === "invalid_type" ? issue.expected : "boolean";
  const field = issue.path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
  throw new FairleadError("input", `${file}: ${field.slice(1)} must be of type ${expected}.`);
}
