/** Reads, validates and merges kubeconfig files. */

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { CORE_SCHEMA, load, Type, YAMLException } from "js-yaml";
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import { describeReadError } from "./files.ts";

// kubectl writes null for what is not set, and ignores fields that it does not know.
const textSchema = z.nullish(z.string());
const flagSchema = z.nullish(z.union([z.boolean(), z.stringbool()]));
const toListSchema = <T extends z.ZodMiniType>(item: T) => z.nullish(z.array(item));

const clusterSchema = z.object({
  server: textSchema,
  "certificate-authority": textSchema,
  "certificate-authority-data": textSchema,
  "tls-server-name": textSchema,
  "insecure-skip-tls-verify": flagSchema,
  "proxy-url": textSchema,
  "disable-compression": flagSchema,
  extensions: toListSchema(z.object({ name: textSchema, extension: z.optional(z.unknown()) })),
});

const execSchema = z.object({
  apiVersion: textSchema,
  command: z.string(),
  args: toListSchema(z.string()),
  env: toListSchema(z.object({ name: z.string(), value: textSchema })),
  installHint: textSchema,
  provideClusterInfo: flagSchema,
  interactiveMode: textSchema,
});

const userSchema = z.object({
  "client-certificate": textSchema,
  "client-certificate-data": textSchema,
  "client-key": textSchema,
  "client-key-data": textSchema,
  token: textSchema,
  tokenFile: textSchema,
  username: textSchema,
  password: textSchema,
  exec: z.nullish(execSchema),
  "auth-provider": z.nullish(z.object({ name: textSchema, config: z.nullish(z.object({ "id-token": textSchema })) })),
  as: textSchema,
  "as-uid": textSchema,
  "as-groups": toListSchema(z.string()),
  "as-user-extra": z.nullish(z.record(z.string(), z.array(z.string()))),
});

const contextSchema = z.object({ cluster: textSchema, user: textSchema, namespace: textSchema });

const kubeconfigSchema = z.object({
  "current-context": textSchema,
  clusters: toListSchema(z.object({ name: textSchema, cluster: z.nullish(clusterSchema) })),
  users: toListSchema(z.object({ name: textSchema, user: z.nullish(userSchema) })),
  contexts: toListSchema(z.object({ name: textSchema, context: z.nullish(contextSchema) })),
});

export type ClusterEntry = z.infer<typeof clusterSchema>;
export type ExecEntry = z.infer<typeof execSchema>;
export type UserEntry = z.infer<typeof userSchema>;
type ContextEntry = z.infer<typeof contextSchema>;

const MERGE_KEY = new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" });
const YAML_SCHEMA = CORE_SCHEMA.extend({ implicit: [MERGE_KEY] });

/** An entry, and the file that its relative paths start from. */
export interface NamedEntry<T> {
  readonly name: string;
  readonly file: string;
  readonly entry: T;
}

export interface Kubeconfig {
  /** The files that exist. */
  readonly files: readonly string[];
  readonly currentContext: string | null | undefined;
  readonly clusters: readonly NamedEntry<ClusterEntry>[];
  readonly users: readonly NamedEntry<UserEntry>[];
  readonly contexts: readonly NamedEntry<ContextEntry>[];
}

/** Merges the files that exist. Entries stay in order, and the first of a name is the one that counts. */
export async function loadKubeconfig(paths: readonly string[]): Promise<Kubeconfig> {
  const found = (await Promise.all(paths.map((path) => readIfPresent(resolve(path))))).flat();
  return {
    files: found.flatMap(({ files }) => files),
    currentContext: found.map(({ currentContext }) => currentContext).find(Boolean),
    clusters: found.flatMap(({ clusters }) => clusters),
    users: found.flatMap(({ users }) => users),
    contexts: found.flatMap(({ contexts }) => contexts),
  };
}

export function parseKubeconfig(text: string, file = "the given kubeconfig"): Kubeconfig {
  const config = parseFile(text, file);
  const named = <T>(name: string | null | undefined, entry: T): NamedEntry<T> => ({ name: name ?? "", file, entry });
  return {
    files: [file],
    currentContext: config["current-context"],
    clusters: (config.clusters ?? []).map(({ name, cluster }) => named(name, cluster ?? {})),
    users: (config.users ?? []).map(({ name, user }) => named(name, user ?? {})),
    contexts: (config.contexts ?? []).map(({ name, context }) => named(name, context ?? {})),
  };
}

async function readIfPresent(file: string): Promise<Kubeconfig[]> {
  const bytes = await readFile(file).catch((error) => {
    if (getText(error, "code") === "ENOENT") return undefined;
    throw new FairleadError("input", `Cannot read the kubeconfig ${file}: ${describeReadError(error)}.`);
  });
  return bytes ? [parseKubeconfig(decode(bytes), file)] : [];
}

/** A file's text. Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  return bytes.toString(isUtf16 ? "utf16le" : "utf8").replace(/^\ufeff/, "");
}

/** Parses one kubeconfig. Errors give a place and never quote the file, which holds secrets. */
function parseFile(text: string, file: string): z.infer<typeof kubeconfigSchema> {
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
