import { expect, test } from "vitest";
import { loadConfigOrKeepLast } from "../../../src/argo/settings/config.ts";
import type { SettingsData } from "../../../src/argo/settings/objects.ts";
import { configMap } from "../../support/objects.ts";
import { project, resolved } from "./fixtures.ts";

test("reads each key of argocd-cm", async () => {
  const { config, limits, unsupported } = await resolved(
    [project()],
    {},
    {
      "resource.customizations.health.ConfigMap": 'return { status = "Degraded", message = "No" }',
      "resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/replicas]",
      "resource.exclusions": "[{kinds: [Lease]}]",
      "kustomize.buildOptions": " --enable-helm\n--load-restrictor LoadRestrictionsNone",
      "timeout.reconciliation": "0s",
      "helm.enable": "False",
      configManagementPlugins: "[]",
      "helm.valuesFileSchemes": "",
      "kustomize.enable": "true",
    },
  );
  expect(config).toMatchObject({
    ignoreDifferences: [{ group: "apps", kind: "Deployment", jsonPointers: ["/spec/replicas"] }],
    kindFilter: { exclusions: [{ kinds: ["Lease"] }] },
    kustomizeBuildOptions: ["--enable-helm", "--load-restrictor", "LoadRestrictionsNone"],
    pollEvery: 0,
  });
  expect(config.healthCheck?.(configMap("one"))).toEqual({ status: "Degraded", message: "No" });
  expect(limits).toMatchObject({ disabledTools: ["helm"], valuesFileSchemes: [] });
  expect(unsupported).toEqual(["argocd-cm has configManagementPlugins, which is not supported."]);
});

test("the config is the same object while its keys are the same", async () => {
  const { argoCdConfig } = await loadConfigOrKeepLast({});
  expect(argoCdConfig?.config.pollEvery).toBe(120_000);
  expect((await loadConfigOrKeepLast({ url: "https://cd.invalid" }, argoCdConfig)).argoCdConfig?.config).toBe(
    argoCdConfig?.config,
  );
});

test.for<[SettingsData, string]>([
  [{ "resource.exclusions": "Lease" }, "resource.exclusions must be a list"],
  [{ "resource.customizations.health.Pod": "return {" }, "is not valid Lua"],
  [{ "resource.customizations.ignoreDifferences.all": "jqPathExpressions: ['.a[']" }, "is not valid jq"],
  [{ "timeout.reconciliation": "soon" }, "must be a duration"],
  [{ globalProjects: "[{labelSelector: {}}]" }, "globalProjects[0].projectName"],
])("%j keeps the last good config, and with none stops every app", async ([data, problem]) => {
  const { argoCdConfig } = await loadConfigOrKeepLast({});
  expect(await loadConfigOrKeepLast(data, argoCdConfig)).toEqual({
    argoCdConfig,
    problem: expect.stringContaining(problem),
  });
  await expect(resolved([project()], {}, data)).rejects.toThrow("no Application runs until it is mended");
});

test.for<[SettingsData, string]>([
  [{ "cluster.inClusterEnabled": "false" }, "cluster.inClusterEnabled"],
  [{ "application.sync.impersonation.enabled": "true" }, "has no service account"],
])("%j is enforced", async ([data, message]) => {
  await expect(resolved([project()], {}, data)).rejects.toThrow(message);
});
