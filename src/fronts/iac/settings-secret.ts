/** How the Secrets that register repositories, their credentials and clusters are named, found and removed. */
import { getSecretProject, SECRET_TYPE, toSettingsObject } from "../../argo/settings/objects.ts";
import { toCredentialsPrefix, toSecretKey } from "../../argo/settings/repositories.ts";
import { SECRETS } from "../../client/objects.ts";
import { withField } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { withoutCredentials } from "../../index.ts";
import type { DeclaredMetadata } from "./metadata.ts";
import { getInstance, type ObjectLocator } from "./object.ts";

export { parseBoolean, splitList } from "../../argo/settings/objects.ts";

export type SettingsSecretType = "repository" | "repo-creds" | "cluster";

/** What tells one Secret of a type from another. */
export interface SecretIdentity {
  readonly type: SettingsSecretType;
  /** The URL of a repository or of credentials, or a cluster's server. */
  readonly url: string;
  /** Empty for one that all projects share. */
  readonly project: string;
}

/** Argo CD deletes only the Secrets that have this annotation. */
const [MANAGED_BY, ARGO_CD] = ["managed-by", "argocd.argoproj.io"];
const NOUNS = { repository: "repository", "repo-creds": "credentials for", cluster: "cluster" };

export function trimServer(server: string): string {
  return server.trim().replace(/\/+$/, "");
}

/** The 32-bit FNV-1a hash of a text. */
function hashFnv(text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}

/** The name that Argo CD gives the Secret. So two that create it at once cannot make two Secrets. */
export function toSecretName({ type, url, project }: SecretIdentity): string {
  if (type !== "cluster") return `${type === "repository" ? "repo" : "creds"}-${hashFnv(url + project)}`;
  const host = URL.canParse(url) ? new URL(url).hostname : "";
  return `cluster-${host.replace(/[[\]]/g, "").replace(/[^a-z0-9.]/g, "-")}-${hashFnv(url)}`;
}

export function getSecretIdentity(type: SettingsSecretType, secret: KubeObject): SecretIdentity {
  const settings = toSettingsObject(secret);
  const { server = "", url = "" } = settings.data;
  return { type, url: type === "cluster" ? trimServer(server) : url.trim(), project: getSecretProject(settings) };
}

/** A URL in the form in which the controller compares those of this type. */
function toUrlKey({ type, url }: SecretIdentity): string {
  if (type === "cluster") return withoutCredentials(trimServer(url));
  return (type === "repository" ? toSecretKey(url) : toCredentialsPrefix(url)) ?? url;
}

export interface SecretQuery extends SecretIdentity {
  /** Whether another spelling of the URL will do. It will not for a resource that has its Secret: that may be another's. */
  readonly isLoose?: boolean;
  /** The mark of the resource that asks. */
  readonly instance?: string;
}

/** The Secret that a query means, whatever its name. A cluster may change its project, and is then known by its mark. */
export function selectSecret(secrets: readonly KubeObject[], query: SecretQuery): KubeObject | undefined {
  const { type, isLoose, instance } = query;
  const [url, key] = [type === "cluster" ? trimServer(query.url) : query.url.trim(), toUrlKey(query)];
  const ranked = secrets.flatMap((secret) => {
    const found = getSecretIdentity(type, secret);
    const [isSameUrl, isSameProject] = [found.url === url, found.project === query.project];
    const isSameMark = getInstance(secret) === instance;
    const isUrlMet = isSameUrl || (isLoose && toUrlKey(found) === key);
    const isProjectMet = isSameProject || (type === "cluster" && (isLoose || isSameMark));
    const rank = 4 * Number(isSameUrl) + 2 * Number(isSameMark) + Number(isSameProject);
    return isUrlMet && isProjectMet ? { secret, rank } : [];
  });
  return ranked.toSorted((one, other) => other.rank - one.rank)[0]?.secret;
}

/** The cluster's Secret that an id such as `https://10.0.0.1/staging` names by its server and its name. */
function selectNamedCluster(secrets: readonly KubeObject[], id: string): KubeObject | undefined {
  const toId = ({ server = "", name }: Record<string, string>) => `${trimServer(server)}/${name}`;
  return secrets.find((secret) => toId(toSettingsObject(secret).data) === id);
}

/** With `isId`, the URL is the id of an import, in which a cluster's name may follow its server. */
export function locateSecret(query: SecretQuery, namespace: string, isId = false): ObjectLocator {
  const { type, url } = query;
  return {
    api: SECRETS,
    title: `The Secret of the ${NOUNS[type]} ${withoutCredentials(url)} in ${namespace}`,
    metadata: {
      name: toSecretName(query),
      namespace,
      labels: { [SECRET_TYPE]: type },
      annotations: { [MANAGED_BY]: ARGO_CD },
    },
    async find(objects, signal) {
      const labelSelector = `${SECRET_TYPE}=${type}`;
      const { items } = await objects.list({ api: SECRETS, namespace, labelSelector }, { signal });
      return selectSecret(items, query) ?? (isId && type === "cluster" ? selectNamedCluster(items, url) : undefined);
    },
  };
}

/** The id that imports a Secret, without any login in its URL. */
export function formatSecretId({ type, url, project }: SecretIdentity): string {
  return withoutCredentials(url) + (type === "repository" && project ? `|${project}` : "");
}

/** The labels and annotations that a cluster's author gave it. A tool's copy of the manifest would hold its values. */
export function getAuthoredMetadata(secret: KubeObject): DeclaredMetadata {
  const { labels, annotations } = toSettingsObject(secret);
  return {
    labels: withField(labels, [SECRET_TYPE], undefined),
    annotations: withField(annotations, [MANAGED_BY], undefined),
  };
}

/** What a destroy leaves of a Secret. As in Argo CD, one that someone else made only loses the label that registers it. */
export function toUnregistered(secret: KubeObject): KubeObject | undefined {
  const isManaged = secret.metadata.annotations?.[MANAGED_BY] === ARGO_CD;
  return isManaged ? undefined : withField(secret, ["metadata", "labels", SECRET_TYPE], undefined);
}
