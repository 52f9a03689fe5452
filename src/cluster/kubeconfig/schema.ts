import * as z from "zod/mini";

// kubectl writes null for what is not set, and ignores fields that it does not know.
const text = z.nullish(z.string());
const flag = z.nullish(z.union([z.boolean(), z.stringbool()]));
const listOf = <T extends z.ZodMiniType>(item: T) => z.nullish(z.array(item));

const cluster = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": flag,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: listOf(z.object({ name: text, extension: z.optional(z.unknown()) })),
});

const exec = z.object({
  apiVersion: text,
  command: z.string(),
  args: listOf(z.string()),
  env: listOf(z.object({ name: z.string(), value: text })),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

const user = z.object({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  exec: z.nullish(exec),
  "auth-provider": z.nullish(z.object({ name: text, config: z.nullish(z.object({ "id-token": text })) })),
  as: text,
  "as-uid": text,
  "as-groups": listOf(z.string()),
  "as-user-extra": z.nullish(z.record(z.string(), z.array(z.string()))),
});

const context = z.object({ cluster: text, user: text, namespace: text });

export const kubeconfigSchema = z.object({
  "current-context": text,
  clusters: listOf(z.object({ name: text, cluster: z.nullish(cluster) })),
  users: listOf(z.object({ name: text, user: z.nullish(user) })),
  contexts: listOf(z.object({ name: text, context: z.nullish(context) })),
});

export type ClusterEntry = z.infer<typeof cluster>;
export type ExecEntry = z.infer<typeof exec>;
export type UserEntry = z.infer<typeof user>;
export type ContextEntry = z.infer<typeof context>;
export type KubeconfigFile = z.infer<typeof kubeconfigSchema>;
