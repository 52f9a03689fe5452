/** The small pool of objects that histories draw their manifests from. */

import type { KubeObject } from "../../src/index.ts";
import type { Cluster } from "../../src/kube/cluster.ts";
import { account, configMap, deployment, hook, inWave, object, secret, task, widget } from "../support/objects.ts";

/** One form of an object. Each part is optional, so that fields come and go. */
export interface Variant {
  readonly size?: number;
  /** Adds fields of the object's own kind, such as a second port. For a hook, it adds a delete policy. */
  readonly extra?: true;
  readonly wave?: number;
}

/** A revision's manifests, by ids such as `ConfigMap/one`. */
export type Variants = Readonly<Record<string, Variant>>;

export const GROUP = "histories.example.com";

/** A hook that fails the sync, after wave 0 and before wave 2. */
export const FAILING = "Pod/failing";
/** A Secret with a password in plain text under `data`, which the server would not take. */
export const INVALID = "Secret/invalid";

export const HOOK_PHASES = {
  "Pod/migrate": "PreSync",
  [FAILING]: "Sync",
  "ConfigMap/notice": "PostSync",
  "Pod/drain": "PreDelete",
};

/** Every value in a Secret starts with this. Its length is a multiple of 3, so its base64 starts theirs too. */
export const PASSWORD = "correct-horse-battery";

const PORTS = [
  { name: "http", port: 80 },
  { name: "metrics", port: 9090 },
];

const BUILDERS: Record<string, (name: string, variant: Variant) => KubeObject> = {
  ConfigMap: (name, { extra }) => configMap(name, extra && { extra: "yes" }),
  Secret: (name, { extra }) => secret(name, extra && { extra: `${PASSWORD}-extra` }),
  ServiceAccount: (name, { extra }) => ({ ...account(name), ...(extra && { automountServiceAccountToken: false }) }),
  Service: (name, { extra }) =>
    object("v1", "Service", name, {
      spec: extra ? { ports: PORTS, publishNotReadyAddresses: true } : { ports: PORTS.slice(0, 1) },
    }),
  Widget: (name, { extra }) => widget(GROUP, name, extra && { parts: ["a", "b"], limits: { depth: 1 } }),
  Deployment: (name, { extra }) =>
    deployment(name, extra && { serviceAccountName: "default", container: { env: [{ name: "A", value: "1" }] } }),
  Pod: (name) => task(name, { tag: `Pod/${name}` === FAILING ? "crash" : "v1" }),
};

export const KINDS = Object.keys(BUILDERS);

export async function findApi(admin: Cluster, kind: string) {
  const catalog = await admin.readCatalog();
  return catalog.find({ group: { Widget: GROUP, Deployment: "apps" }[kind] ?? "", kind });
}

/** The path of the map in which manifests and people both set keys. */
export function findMapPath(kind: string): string[] {
  return { ConfigMap: ["data"], Secret: ["data"], Widget: ["spec"] }[kind] ?? ["metadata", "annotations"];
}

/** A value as that map holds it. */
export function encodeValue(kind: string, value: string) {
  return kind === "Secret" ? btoa(`${PASSWORD}-${value}`) : value;
}

/** A copy with these encoded values in that map. */
export function withKeys(target: KubeObject, keys: Record<string, string>): KubeObject {
  const copy = structuredClone(target);
  const map = findMapPath(target.kind).reduce(
    (parent, key) => Object.assign(parent, { [key]: { ...parent[key] } })[key],
    copy,
  );
  Object.assign(map, keys);
  return copy;
}

export function buildObject(id: string, variant: Variant): KubeObject {
  const [kind, name] = id.split("/");
  if (id === INVALID) return object("v1", kind, name, { data: { password: `${PASSWORD}!` } });
  const { size, extra, wave } = variant;
  const plain = BUILDERS[kind](name, variant);
  const sized = size ? withKeys(plain, { size: encodeValue(kind, String(size)) }) : plain;
  if (id === FAILING) return inWave(1, hook(HOOK_PHASES[id], sized));
  if (id in HOOK_PHASES) return hook(HOOK_PHASES[id], sized, extra && "BeforeHookCreation,HookSucceeded");
  return wave ? inWave(wave, sized) : sized;
}

export function buildManifests(variants: Variants): KubeObject[] {
  return Object.keys(variants)
    .sort()
    .map((id) => buildObject(id, variants[id]));
}
