/** The connections of a set in a cluster, from its Secrets and the controller's. */
import {
  ALLOWED_PROVIDERS,
  type AllowedHost,
  checkHost,
  toApiRoot,
  toBaseUrl,
} from "../argo/appset/generators/access.ts";
import type { RemoteQuery, ScmHost } from "../argo/appset/generators/remote.ts";
import { MAIN_SECRET } from "../argo/settings/config.ts";
import { blameObject, SECRET_TYPE, splitList, toSettingsObject } from "../argo/settings/objects.ts";
import { compileGlobOrRegExp } from "../argo/settings/projects.ts";
import { buildCredentials, findUnsupportedFields } from "../argo/settings/repository-secret.ts";
import type { GeneratorAccess } from "../argo/settings/types.ts";
import { isObjectName } from "../argo/template/functions/strings.ts";
import { FairleadError } from "../core/errors.ts";
import { getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import type { ScmEnv, ScmToken } from "../scm/environment.ts";
import type { RepositoryCredentials } from "../source/source.ts";
import { type Connection, toToken } from "./connection.ts";

export interface ClusterLoginContext extends Pick<GeneratorAccess, "scm" | "authorities"> {
  readonly set: { readonly name: string; readonly namespace: string };
  /** The controller's first namespace. */
  readonly home: string;
  /** Has the controller's own tokens. */
  readonly env: ScmEnv;
  read(kind: "Secret" | "ConfigMap", namespace: string, name: string): Promise<KubeObject | undefined>;
}

/** On a plugin's ConfigMap: the namespaces, beside the controller's first, whose sets may call it. */
const ALLOW_NAMESPACES = "fairlead.dev/allow-namespaces";
const TOKEN_TYPE = "scm-creds";
const LONGEST_TIMEOUT = 3600;

const refuse = (clause: string): FairleadError => new FairleadError("input", clause);

async function readObject(context: ClusterLoginContext, ...address: Parameters<ClusterLoginContext["read"]>) {
  const [kind, namespace, name] = address;
  const object = isObjectName(name) ? await context.read(...address) : undefined;
  if (!object) throw refuse(`there is no ${kind} ${name} in the namespace ${namespace}`);
  return { ...toSettingsObject({ ...object, kind }), annotations: object.metadata.annotations };
}

async function readToken(host: ScmHost, allowed: AllowedHost, context: ClusterLoginContext) {
  const { set, home, scm, env } = context;
  if (!host.tokenRef) {
    const variable = `${host.provider.toUpperCase()}_TOKEN`;
    if (set.namespace !== home || !env[variable]) return undefined;
    if (allowed.isPublic || allowed.isListed) return toToken(env[variable], variable);
    // Argo CD would send it. With no token the list would lack all that is private, whose Applications would then go.
    throw refuse(
      `the controller's ${variable} goes only to a host among ${ALLOWED_PROVIDERS}. List it, or use tokenRef`,
    );
  }
  const { secretName, key } = host.tokenRef;
  const { labels, data } = await readObject(context, "Secret", set.namespace, secretName);
  if (scm.hasStrictTokenRefs && labels[SECRET_TYPE] !== TOKEN_TYPE)
    throw refuse(`the Secret ${secretName} lacks the label ${SECRET_TYPE}: ${TOKEN_TYPE}, which strict mode demands`);
  return toToken(getText(data, key), `the key ${key} of the Secret ${secretName}`);
}

async function readTransport(
  host: ScmHost,
  apiUrl: string,
  context: ClusterLoginContext,
): Promise<RepositoryCredentials> {
  const { caRef, insecure } = host;
  if (!caRef) return { insecure, ca: getText(context.authorities, new URL(apiUrl).hostname) };
  const { data } = await readObject(context, "ConfigMap", context.set.namespace, caRef.configMapName);
  const ca = getText(data, caRef.key);
  if (!ca) throw refuse(`the ConfigMap ${caRef.configMapName} has no key ${caRef.key}`);
  return { insecure, ca };
}

/** An App logs in at the host that its Secret names, or at one that the administrator has listed. */
async function connectAsApp(name: string, named: AllowedHost | undefined, context: ClusterLoginContext) {
  const { home, authorities } = context;
  const secret = await readObject(context, "Secret", home, name);
  const fields = Object.entries(secret.data).filter(([key]) => /^(githubApp|proxy$|noProxy$)/.test(key));
  const own = [{ ...secret, data: Object.fromEntries(fields) }];
  findUnsupportedFields(own);
  const { githubApp, proxy, noProxy } = buildCredentials(own, { host: "", isSsh: false }, { authorities }) ?? {};
  const ownUrl = githubApp && toApiRoot("github", githubApp.apiUrl);
  if (!githubApp || !ownUrl) throw refuse(`the Secret ${name} has no GitHub App`);
  const apiUrl = named?.apiUrl ?? ownUrl;
  if (apiUrl !== ownUrl && !named?.isListed)
    throw refuse(`the App in the Secret ${name} is for ${ownUrl}, and ${apiUrl} is not among ${ALLOWED_PROVIDERS}`);
  const ca = getText(authorities, new URL(apiUrl).hostname);
  return { apiUrl, transport: { githubApp: { ...githubApp, apiUrl, ca }, ca, proxy, noProxy } };
}

async function connectToHost(host: ScmHost, context: ClusterLoginContext): Promise<Connection> {
  const allowed = checkHost(host, context.scm, context.set.namespace !== context.home);
  if (host.appSecretName) return connectAsApp(host.appSecretName, host.api ? allowed : undefined, context);
  const { apiUrl } = allowed;
  const token = await readToken(host, allowed, context);
  return { apiUrl, token, transport: await readTransport(host, apiUrl, context) };
}

/** `$key` is a key of `argocd-secret`, and `$name:key` one of another Secret. */
async function readPluginToken(reference: string, subject: string, context: ClusterLoginContext): Promise<ScmToken> {
  const [, name = MAIN_SECRET, key] = /^\$(?:([^:]+):)?([^:]+)$/.exec(reference.trim()) ?? [];
  // The text is not repeated, as it may be the token itself.
  if (!key) throw refuse(`token in ${subject} must be $key, for a key of ${MAIN_SECRET}, or $secret:key`);
  const { data } = await readObject(context, "Secret", context.home, name);
  return toToken(getText(data, key), `the key ${key} of the Secret ${name}`);
}

async function connectToPlugin(name: string, context: ClusterLoginContext): Promise<Connection> {
  const { set, home, authorities } = context;
  const subject = `the ConfigMap ${name}`;
  const { data, annotations } = await readObject(context, "ConfigMap", home, name);
  const isOpen = (pattern: string) => blameObject(subject, () => compileGlobOrRegExp(pattern)(set.namespace));
  if (set.namespace !== home && !splitList(annotations?.[ALLOW_NAMESPACES]).some(isOpen))
    throw refuse(`the annotation ${ALLOW_NAMESPACES} of ${subject} does not have the namespace ${set.namespace}`);
  const apiUrl = toBaseUrl(data.baseUrl?.trim() ?? "");
  if (!apiUrl) throw refuse(`baseUrl in ${subject} must be an http(s) URL with no login or query`);
  const seconds = data.requestTimeout?.trim() ?? "0";
  if (!/^\d+$/.test(seconds)) throw refuse(`requestTimeout in ${subject} must be a number of seconds`);
  return {
    apiUrl,
    token: await readPluginToken(data.token ?? "", subject, context),
    transport: { ca: getText(authorities, new URL(apiUrl).hostname) },
    requestTimeout: Math.min(Number(seconds), LONGEST_TIMEOUT) * SECOND || undefined,
    setName: set.name,
  };
}

export function connectInCluster(query: RemoteQuery, context: ClusterLoginContext): Promise<Connection> {
  return query.kind === "plugin" ? connectToPlugin(query.configMap, context) : connectToHost(query.host, context);
}
