import { expect, inject } from "vitest";
import { test } from "../../support/app.ts";
import { claim, configMap, inWave, storageClass } from "../../support/objects.ts";
import { fairlead, folderWith } from "./program.ts";

const ARGOCD_CM = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations: |
    PersistentVolumeClaim:
      health.lua: |
        hs = { status = "Progressing", message = "Waiting for the claim" }
        if obj.status ~= nil and (obj.status.phase == "Pending" or obj.status.phase == "Bound") then
          hs.status = "Healthy"
          hs.message = obj.status.phase
        end
        return hs
`;

test("the override that calls a Pending claim Healthy opens the next wave", async ({ app }) => {
  await app.create(storageClass(app.namespace, { provisioner: "absent", volumeBindingMode: "Immediate" }));
  const objects = [claim("data", app.namespace), inWave(1, configMap("after"))];
  const cwd = folderWith({ "cm.yaml": ARGOCD_CM, "shop.json": JSON.stringify({ kind: "List", items: objects }) });
  const run = async (...args: string[]) => {
    const where = ["--kubeconfig", inject("kubeconfig"), "-n", app.namespace, "-o", "json"];
    return JSON.parse((await fairlead([...args, ...where], { cwd })).stdout);
  };
  const claimIn = ({ objects }) => objects.find(({ ref }) => ref.name === "data").verdict;

  expect(await run("sync", "shop.json", "--grace", "1s")).toMatchObject({ outcome: "failed" });
  expect(await app.get("ConfigMap/after")).toBeUndefined();

  expect(await run("sync", "shop.json", "--config", "cm.yaml")).toMatchObject({ outcome: "succeeded" });
  expect(await app.get("ConfigMap/after")).toBeDefined();
  expect(await app.get("PersistentVolumeClaim/data")).toMatchObject({ status: { phase: "Pending" } });

  expect(claimIn(await run("status", "shop", "--config", "cm.yaml"))).toMatchObject({
    state: "ready",
    evidence: ["Pending"],
  });
  expect(claimIn(await run("status", "shop")).state).not.toBe("ready");
});
