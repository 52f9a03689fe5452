import { expect } from "vitest";
import { actionsOf, test } from "../support/app.ts";
import { account, claim, deployment, mounting, object, secret } from "../support/objects.ts";

test.concurrent.for(["serviceAccountName", "serviceAccount"])(
  "pods lose their account with %s",
  async (field, { app }) => {
    await app.sync([account("powerful"), deployment("web", { [field]: "powerful" })]);
    await app.sync([deployment("web")]);
    expect(JSON.stringify((await app.get("Deployment/web")).spec)).not.toContain("powerful");
    expect(actionsOf(await app.sync([deployment("web")]))["Deployment/web"]).toBe("unchanged");
  },
);

test.concurrent("a Service that is no longer headless must be made again", async ({ app }) => {
  const service = (spec = {}) => object("v1", "Service", "web", { spec: { ports: [{ port: 80 }], ...spec } });
  await app.sync([service({ clusterIP: "None" })]);
  await expect(app.trySync([service()])).rejects.toThrow(/spec.clusterIP, which is immutable/);
  expect(actionsOf(await app.sync([service()], { recreate: true }))).toEqual({ "Service/web": "recreated" });
  expect((await app.get("Service/web")).spec.clusterIP).not.toBe("None");
});

test.concurrent("a claim's blank fields are left to the binding", async ({ app }) => {
  const data = claim("data");
  const blank = { ...data, spec: { ...data.spec, storageClassName: null, volumeName: "" } };
  const web = (tag: string) =>
    deployment("web", { tag, ...mounting({ persistentVolumeClaim: { claimName: "data" } }) });
  await app.sync([blank, web("v1")]);
  const { spec } = await app.get("PersistentVolumeClaim/data");
  await app.sync([blank, web("v2")]);
  expect((await app.get("PersistentVolumeClaim/data")).spec).toEqual(spec);
});

test.concurrent.for(["password:hunter2", "password=hunter2", "password hunter2"])(
  "the key %s is refused unquoted",
  async (key, { app }) => {
    const error = await app.trySync([secret("db", { [key]: null })]).catch((refusal) => refusal);
    expect(error).toMatchObject({ code: "input", message: expect.stringContaining("a key of stringData") });
    expect(error.message).not.toContain("hunter2");
  },
);
