import { isAbsolute } from "node:path";
import { AssumeRoleCommand, GetCallerIdentityCommand, STSClient, type STSClientConfig } from "@aws-sdk/client-sts";
import { fromIni } from "@aws-sdk/credential-provider-ini";
import { HttpsProxyAgent } from "https-proxy-agent";
import { MINUTE } from "../../../core/units.ts";
import { findProxy } from "../../../kube/kubeconfig/server.ts";
import type { CloudToken, EksRequest } from "./request.ts";

/** How long EKS accepts a signed request, whatever the request says. */
const TOKEN_LIFETIME = 15 * MINUTE;

type Signer = Awaited<ReturnType<STSClient["config"]["signer"]>>;
type HttpRequest = Parameters<Signer["sign"]>[0];
type Presigner = { presign(request: HttpRequest, options: object): Promise<HttpRequest> };

/** An EKS token, which is a signed request to STS for the caller's identity. The cluster sends it, and learns who that is. */
export async function fetchEksToken({ clusterName, roleARN, profile }: EksRequest, env: NodeJS.ProcessEnv) {
  const config = await configureClient(profile, env);
  const own = new STSClient(config);
  const client = roleARN ? new STSClient({ ...config, credentials: await assumeRole(own, roleARN) }) : own;
  return signToken(client, await findEndpoint(config), clusterName);
}

async function configureClient(named: string | undefined, env: NodeJS.ProcessEnv): Promise<STSClientConfig> {
  // Argo CD's manual gives the path of a file with a default profile, where its program takes a profile's name.
  const isFile = named !== undefined && isAbsolute(named);
  if (isFile) Object.assign(env, { AWS_CONFIG_FILE: named, AWS_SHARED_CREDENTIALS_FILE: named });
  const profile = isFile ? "default" : named || undefined;
  // The default chain would pass over a profile that is not there, and log in as the pod.
  const credentials = profile ? fromIni({ profile }) : undefined;
  const config = { profile, credentials, region: env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined };
  const client = new STSClient(config);
  const region = await client.config.region().catch(() => {
    throw new Error("no valid region is set. Set AWS_REGION, or the profile's region");
  });
  const { protocol, hostname, port } = await findEndpoint({ ...config, region });
  const proxy = findProxy(new URL(`${protocol}//${hostname}:${port ?? ""}`), env);
  return { ...config, region, requestHandler: { httpsAgent: proxy ? new HttpsProxyAgent(proxy) : undefined } };
}

async function assumeRole(client: STSClient, RoleArn: string) {
  const command = new AssumeRoleCommand({ RoleArn, RoleSessionName: `fairlead-${Date.now()}` });
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = (await client.send(command)).Credentials ?? {};
  if (!AccessKeyId || !SecretAccessKey) throw new Error("STS gave no credentials for the role");
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: SessionToken,
    expiration: Expiration,
  };
}

/** Where the client would call STS, by its region and its other settings. The request is built, and not sent. */
async function findEndpoint(config: STSClientConfig): Promise<HttpRequest> {
  let built: unknown;
  const command = new GetCallerIdentityCommand({});
  const capture = async ({ request }: { request: unknown }) => {
    built = request;
    return { output: { $metadata: {} }, response: undefined };
  };
  command.middlewareStack.add(() => capture, { step: "build", priority: "high" });
  // The client loads its credentials before it builds a request, and this one needs none.
  await new STSClient({ ...config, credentials: { accessKeyId: "-", secretAccessKey: "-" } }).send(command);
  return built as HttpRequest;
}

async function signToken(client: STSClient, endpoint: HttpRequest, clusterName: string): Promise<CloudToken> {
  const { protocol, hostname, port, path } = endpoint;
  const host = port ? `${hostname}:${port}` : hostname;
  const headers = { host, "x-k8s-aws-id": clusterName };
  const query = { Action: "GetCallerIdentity", Version: "2011-06-15" };
  const region = await client.config.region();
  const signer = (await client.config.signer()) as Signer & Presigner;
  // Some authenticators refuse a longer time, which none of them goes by.
  const options = { expiresIn: 60, signingRegion: region === "aws-global" ? "us-east-1" : region };
  const signed = await signer.presign({ method: "GET", protocol, hostname, port, path, query, headers }, options);
  const pairs = Object.entries(signed.query ?? {}).map(([name, value]) => `${name}=${encodeURIComponent(`${value}`)}`);
  const url = `${protocol}//${host}${path}?${pairs.join("&")}`;
  const { expiration } = await client.config.credentials();
  const expires = Math.min(Date.now() + TOKEN_LIFETIME, expiration?.getTime() ?? Number.POSITIVE_INFINITY);
  return { token: `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`, expires };
}
