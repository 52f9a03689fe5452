import type { Container, Pod } from "../../resource/typed.ts";

export interface ConfigRef {
  readonly kind: "Secret" | "ConfigMap";
  readonly name: string;
}

/** The keys of a Secret or ConfigMap. A ConfigMap's binary ones can be mounted, but not put in a variable. */
export interface ConfigKeys {
  readonly data: readonly string[];
  readonly binaryData: readonly string[];
}

/** Undefined for an object that does not exist. */
export type ConfigLookup = (ref: ConfigRef) => ConfigKeys | undefined;

interface Need extends ConfigRef {
  readonly keys: readonly string[];
}

interface Selector {
  readonly name?: string;
  readonly optional?: boolean;
  readonly key?: string;
  readonly items?: readonly { readonly key: string }[];
}

type PodVolume = NonNullable<NonNullable<Pod["spec"]>["volumes"]>[number];

/** Every pod mounts this. A new namespace lacks it for an instant, which is no fault of the app. */
const ROOT_CERTIFICATE = "kube-root-ca.crt";

function need(kind: ConfigRef["kind"], selector: Selector | undefined): Need[] {
  if (!selector?.name || selector.optional || (kind === "ConfigMap" && selector.name === ROOT_CERTIFICATE)) return [];
  const keys = selector.key === undefined ? (selector.items ?? []).map(({ key }) => key) : [selector.key];
  return [{ kind, name: selector.name, keys }];
}

function environmentNeeds({ envFrom = [], env = [] }: Container): Need[] {
  return [
    ...envFrom.flatMap((from) => [...need("ConfigMap", from.configMapRef), ...need("Secret", from.secretRef)]),
    ...env.flatMap(({ valueFrom }) => [
      ...need("ConfigMap", valueFrom?.configMapKeyRef),
      ...need("Secret", valueFrom?.secretKeyRef),
    ]),
  ];
}

function volumeNeeds({ secret, configMap, projected }: PodVolume): Need[] {
  const sources = [
    { secret: secret && { ...secret, name: secret.secretName }, configMap },
    ...(projected?.sources ?? []),
  ];
  return sources.flatMap((source) => [...need("Secret", source.secret), ...need("ConfigMap", source.configMap)]);
}

export function containersOf({ spec }: Pod): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

/** The kubelet sets up only the volumes that some container uses. */
function mountedVolumes(pod: Pod): PodVolume[] {
  const used = new Set(containersOf(pod).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  return (pod.spec?.volumes ?? []).filter(({ name }) => used.has(name));
}

function pullSecrets(pod: Pod): Need[] {
  return (pod.spec?.imagePullSecrets ?? []).flatMap((secret) => need("Secret", secret));
}

/** All that the functions below may look up. */
export function configRefsOf(pod: Pod): ConfigRef[] {
  return [
    ...containersOf(pod).flatMap(environmentNeeds),
    ...mountedVolumes(pod).flatMap(volumeNeeds),
    ...pullSecrets(pod),
  ];
}

const notFound = ({ kind, name }: ConfigRef) => `${kind.toLowerCase()} "${name}" not found`;

export function environmentError(pod: Pod, container: Container, lookup: ConfigLookup): string | undefined {
  for (const needed of environmentNeeds(container)) {
    const found = lookup(needed);
    if (!found) return notFound(needed);
    const key = needed.keys.find((key) => !found.data.includes(key));
    if (key) return `couldn't find key ${key} in ${needed.kind} ${pod.metadata.namespace}/${needed.name}`;
  }
  return undefined;
}

function mountError(needed: Need, lookup: ConfigLookup): string[] {
  const found = lookup(needed);
  if (!found) return [notFound(needed)];
  const key = needed.keys.find((key) => !found.data.includes(key) && !found.binaryData.includes(key));
  if (!key) return [];
  return needed.kind === "Secret"
    ? [`references non-existent secret key: ${key}`]
    : [`configmap references non-existent config key: ${key}`];
}

/** One message for each volume that cannot be set up. */
export function mountErrors(pod: Pod, lookup: ConfigLookup): string[] {
  return mountedVolumes(pod).flatMap((volume) => {
    const errors = volumeNeeds(volume).flatMap((needed) => mountError(needed, lookup));
    if (errors.length === 0) return [];
    const cause = errors.length === 1 ? errors[0] : `[${errors.join(", ")}]`;
    return [`MountVolume.SetUp failed for volume "${volume.name}" : ${cause}`];
  });
}

export function absentPullSecrets(pod: Pod, lookup: ConfigLookup): string[] {
  return pullSecrets(pod).flatMap((secret) => (lookup(secret) ? [] : [secret.name]));
}
