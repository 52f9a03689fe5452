/** Compares an app's objects with a fresh install, which is the API server's own dry run of creating each. */
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../src/index.ts";
import type { TestApp } from "../support/app.ts";
import { withMetadata } from "../support/objects.ts";
import { buildObject, findApi, findMapPath, HOOK_PHASES, type Variants, withKeys } from "./manifests.ts";
import type { Model } from "./model.ts";
import { ensure } from "./violation.ts";

/** The stamp, and what Kubernetes chooses anew for each object. */
const INCIDENTAL = /^(fairlead\.dev\/(app|owner)|deployment\.kubernetes\.io\/revision|clusterIPs?)$/;

const freshObjects = new Map<string, Promise<KubeObject>>();

function createFresh(admin: TestApp["admin"], manifest: KubeObject) {
  const key = JSON.stringify(manifest);
  const create = async () => {
    // A shared sandbox may have a namesake in any namespace that tests use.
    const placed = withMetadata({ namespace: "kube-public" }, manifest);
    return admin.create(await findApi(admin, manifest.kind), placed, { dryRun: true });
  };
  if (!freshObjects.has(key)) freshObjects.set(key, create());
  return freshObjects.get(key);
}

/** Without what is incidental. An empty map is the same as none. */
function normalize({ metadata: { labels, annotations }, status, ...fields }: KubeObject) {
  const isEmpty = (value: unknown) => isDeepStrictEqual(value, {});
  return JSON.parse(JSON.stringify({ labels, annotations, ...fields }), (key, value) =>
    INCIDENTAL.test(key) || isEmpty(value) ? undefined : value,
  );
}

export async function checkObjects(app: TestApp, model: Model, declared: Variants) {
  const { admin, namespace } = app;
  const compare = async (id: string) => {
    const [kind, name] = id.split("/");
    const [live, fresh] = await Promise.all([
      admin.get({ api: await findApi(admin, kind), namespace, name }),
      createFresh(admin, buildObject(id, declared[id])),
    ]);
    ensure(live && !live.metadata.deletionTimestamp, "succeeded without a declared object", id);
    const { size, ...others } = model.objects.get(id).foreignKeys;
    // A key that a manifest once declared and a person then set is as much the app's as theirs, so it may stay or go.
    const liveSize = findMapPath(kind).reduce((parent, key) => parent?.[key], live)?.size;
    const keepsSize = size && liveSize && !declared[id].size;
    const [actual, expected] = [live, withKeys(fresh, { ...others, ...(keepsSize && { size }) })].map(normalize);
    const detail = `${id} is\n  ${JSON.stringify(actual)}\nand should be\n  ${JSON.stringify(expected)}`;
    ensure(isDeepStrictEqual(actual, expected), "differs from a fresh install", detail);
  };
  await Promise.all(
    Object.keys(declared)
      .filter((id) => !(id in HOOK_PHASES))
      .map(compare),
  );
}
