import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import type { Access } from "../access.ts";
import { readNamedFile } from "./files.ts";
import { type Environment, proxyFromEnvironment } from "./proxy.ts";
import { readBearer, rereading } from "./user.ts";

/** The pod's own cluster and service account, or undefined outside a pod that has one mounted in `folder`. */
export async function inClusterAccess(env: Environment, folder: string): Promise<Access | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  if (!URL.canParse(server)) {
    throw new FairleadError("input", "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not make an address.");
  }
  return {
    server,
    ca: await readNamedFile(join(folder, "ca.crt"), "the cluster's certificate authority"),
    proxy: proxyFromEnvironment(new URL(server), env),
    namespace: env.POD_NAMESPACE || (await readFile(join(folder, "namespace"), "utf8").catch(() => "")).trim(),
    credentials: rereading(async () => ({ authorization: await readBearer(tokenFile) })),
  };
}
