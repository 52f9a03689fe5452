import { describe, expect } from "vitest";
import { actionsOf, reportOn, test, writesOf } from "../support/app.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  hook,
  inWave,
  mounting,
  namespace,
  object,
  storageClass,
  task,
  withMetadata,
} from "../support/objects.ts";
import { LOCK, RECORD } from "../support/record.ts";

describe.concurrent("deleting an app", () => {
  test("removes its objects, their pods, its hooks, its record and its lock", async ({ app }) => {
    const web = deployment("web", mounting({ configMap: { name: "settings" } }));
    await app.sync([hook("PreSync", task("migrate")), configMap("settings"), web]);
    const result = await app.delete();
    expect(result?.outcome).toBe("succeeded");
    const deleted = { "Pod/migrate": "deleted", "Deployment/web": "deleted", "ConfigMap/settings": "deleted" };
    expect(actionsOf(result)).toEqual(deleted);
    for (const id of [...Object.keys(deleted), RECORD, LOCK]) expect(await app.get(id), id).toBeUndefined();
    expect(await app.list("Pod")).toEqual([]);
  });

  test("goes from the last wave to the first, and leaves a neighbour alone", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([configMap("theirs")], { name: "blog" });
    await app.sync([configMap("a"), inWave(2, configMap("b")), inWave(1, configMap("c"))]);
    await app.delete({ client });
    expect(writesOf(proxy).filter((write) => write.startsWith("DELETE"))).toEqual(
      ["configmaps/b", "configmaps/c", "configmaps/a", "secrets/fairlead.shop", "leases/fairlead.shop"].map(
        (path) => `DELETE ${path}`,
      ),
    );
  });

  test("that does not exist writes nothing", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    expect(await app.delete({ client })).toBeUndefined();
    expect(writesOf(proxy)).toEqual([]);
  });

  test("keeps a bound claim and what is marked to stay, and says why", async ({ app }) => {
    await app.create(storageClass(app.namespace, { volumeBindingMode: "Immediate" }));
    await app.sync([
      claim("data", app.namespace),
      annotated({ "argocd.argoproj.io/sync-options": "Delete=false" }, configMap("argo")),
      annotated({ "helm.sh/resource-policy": "keep" }, configMap("helm")),
    ]);
    const result = await app.delete();
    const kept = { "PersistentVolumeClaim/data": "bound", "ConfigMap/argo": "Delete=false", "ConfigMap/helm": "keep" };
    for (const [id, why] of Object.entries(kept)) {
      expect(reportOn(result, id)).toMatchObject({ action: "kept", note: expect.stringContaining(why) });
      expect(await app.get(id)).toBeDefined();
    }
  });

  test("keeps the record when time runs out, so that a rerun finishes", async ({ app }) => {
    const held = inWave(1, withMetadata({ finalizers: ["example.com/hold"] }, configMap("held")));
    await app.sync([configMap("first"), held]);
    expect((await app.delete({ timeout: 6000 }))?.outcome).toBe("timed-out");
    expect(await app.status()).toMatchObject({ operation: "delete", outcome: "timed-out" });
    expect(await app.get("ConfigMap/first")).toBeDefined();

    await app.patch("ConfigMap/held", { metadata: { finalizers: null } });
    expect((await app.delete())?.outcome).toBe("succeeded");
    expect([await app.get("ConfigMap/first"), await app.status()]).toEqual([undefined, undefined]);
  });

  test("that declares its own namespace removes that last", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const home = `${app.namespace}-own`;
    const service = object("v1", "Service", "web", { spec: { selector: { app: "web" }, ports: [{ port: 80 }] } });
    await app.sync([namespace(home), deployment("web"), service], { namespace: home });
    const result = await app.delete({ client, namespace: home });
    expect(result?.outcome).toBe("succeeded");
    expect(reportOn(result, `Namespace/${home}`)).toMatchObject({ action: "deleted", note: undefined });
    const ofObjects = writesOf(proxy).filter((write) => !write.endsWith("/fairlead.shop"));
    expect(ofObjects.at(-1)).toBe(`DELETE /api/v1/namespaces/${home}`);
    expect(await app.get(`Namespace/${home}`)).toBeUndefined();
  });

  test("keeps its own namespace while another app lives there", async ({ app }) => {
    await app.sync([namespace(app.namespace)]);
    await app.sync([configMap("theirs")], { name: "blog" });
    expect(actionsOf(await app.delete())).toEqual({ [`Namespace/${app.namespace}`]: "kept" });
    expect((await app.get(`Namespace/${app.namespace}`)).status.phase).toBe("Active");
    expect(await app.get("ConfigMap/theirs")).toBeDefined();
  });
});
