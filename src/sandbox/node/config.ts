import type { Container, Pod } from "../../core/built-in-types.ts";

export interface ConfigRef {
  readonly kind: "Secret" | "ConfigMap";
  readonly name: string;
}

/** The keys of a Secret or ConfigMap. A ConfigMap's binary ones can be mounted, but not put in a variable. */
export interface ConfigKeys {
  readonly data: readonly string[];
  readonly binaryData: readonly string[];
}

/** Gives the keys of a Secret or ConfigMap, or undefined if it does not exist. */
export type ConfigLookup = (ref: ConfigRef) => ConfigKeys | undefined;

type RequiredConfig = ConfigRef & { readonly keys: readonly string[] };

interface Selector {
  readonly name?: string;
  readonly optional?: boolean;
  readonly key?: string;
  readonly items?: readonly { readonly key: string }[];
}

type PodVolume = NonNullable<NonNullable<Pod["spec"]>["volumes"]>[number];

/** The ConfigMap that every pod mounts. A new namespace lacks it for an instant, which is no fault of the app. */
const ROOT_CERTIFICATE = "kube-root-ca.crt";

function requireConfig(kind: ConfigRef["kind"], selector: Selector | undefined): RequiredConfig[] {
  if (!selector?.name || selector.optional || (kind === "ConfigMap" && selector.name === ROOT_CERTIFICATE)) return [];
  const keys = selector.key === undefined ? (selector.items ?? []).map(({ key }) => key) : [selector.key];
  return [{ kind, name: selector.name, keys }];
}

/** What a source requires. The server lets it have only one of the two. */
function requireEither(secret: Selector | undefined, configMap: Selector | undefined): RequiredConfig[] {
  return [...requireConfig("Secret", secret), ...requireConfig("ConfigMap", configMap)];
}

function getEnvironmentConfig({ envFrom = [], env = [] }: Container): RequiredConfig[] {
  return [
    ...envFrom.flatMap(({ secretRef, configMapRef }) => requireEither(secretRef, configMapRef)),
    ...env.flatMap(({ valueFrom }) => requireEither(valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef)),
  ];
}

function getVolumeConfig({ secret, configMap, projected }: PodVolume): RequiredConfig[] {
  return [
    ...requireEither(secret && { ...secret, name: secret.secretName }, configMap),
    ...(projected?.sources ?? []).flatMap((source) => requireEither(source.secret, source.configMap)),
  ];
}

function getContainers({ spec }: Pod): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

/** The volumes to mount. The kubelet sets up only the volumes that some container uses. */
function getMountedVolumes(pod: Pod): PodVolume[] {
  const used = new Set(getContainers(pod).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  return (pod.spec?.volumes ?? []).filter(({ name }) => used.has(name));
}

function getPullSecrets(pod: Pod): RequiredConfig[] {
  return (pod.spec?.imagePullSecrets ?? []).flatMap((secret) => requireConfig("Secret", secret));
}

/** All that the functions below may look up. */
export function getConfigRefs(pod: Pod): ConfigRef[] {
  return [
    ...getContainers(pod).flatMap(getEnvironmentConfig),
    ...getMountedVolumes(pod).flatMap(getVolumeConfig),
    ...getPullSecrets(pod),
  ];
}

const describeNotFound = ({ kind, name }: ConfigRef) => `${kind.toLowerCase()} "${name}" not found`;

export function findEnvironmentError(pod: Pod, container: Container, lookup: ConfigLookup): string | undefined {
  for (const needed of getEnvironmentConfig(container)) {
    const found = lookup(needed);
    if (!found) return describeNotFound(needed);
    const key = needed.keys.find((key) => !found.data.includes(key));
    if (key) return `couldn't find key ${key} in ${needed.kind} ${pod.metadata.namespace}/${needed.name}`;
  }
  return undefined;
}

function findMountError(needed: RequiredConfig, lookup: ConfigLookup): string[] {
  const found = lookup(needed);
  if (!found) return [describeNotFound(needed)];
  const key = needed.keys.find((key) => !found.data.includes(key) && !found.binaryData.includes(key));
  if (!key) return [];
  if (needed.kind === "Secret") return [`references non-existent secret key: ${key}`];
  return [`configmap references non-existent config key: ${key}`];
}

/** One message for each volume that cannot be set up. */
export function findMountErrors(pod: Pod, lookup: ConfigLookup): string[] {
  return getMountedVolumes(pod).flatMap((volume) => {
    const errors = getVolumeConfig(volume).flatMap((needed) => findMountError(needed, lookup));
    if (errors.length === 0) return [];
    const cause = errors.length === 1 ? errors[0] : `[${errors.join(", ")}]`;
    return [`MountVolume.SetUp failed for volume "${volume.name}" : ${cause}`];
  });
}

export function findMissingPullSecrets(pod: Pod, lookup: ConfigLookup): string[] {
  return getPullSecrets(pod).flatMap((secret) => (lookup(secret) ? [] : [secret.name]));
}
