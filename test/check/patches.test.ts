import { beforeEach, expect, test, vi } from "vitest";
import { checkRepository } from "../../src/index.ts";
import { redactObject } from "../../src/plan/diff/difference.ts";
import { chart, configMap, freshEnv } from "../source/render/setup.ts";
import { annotated } from "../support/objects.ts";
import { application, repositoryWith } from "./repositories.ts";

beforeEach(() => {
  for (const [name, value] of Object.entries(freshEnv())) vi.stubEnv(name, value);
  return () => void vi.unstubAllEnvs();
});

test.each([
  [`${configMap("web-web")}data: {a: b}`, "works", /^$/],
  [configMap("absent"), "not-rendered", /^fairlead.dev\/patches, patch 1: the chart has no v1 ConfigMap\/absent/],
  ["- path: web/values.yaml", "not-rendered", /^fairlead.dev\/patches, patch 1: path can be used only in a patch file/],
])("an Application with the patches %j is judged: %s", async (patches, verdict, message) => {
  const app = annotated({ "fairlead.dev/patches": patches }, application("web"));
  const { applications } = await checkRepository((await repositoryWith({ ...chart("web"), "app.yaml": app })).folder);
  expect(applications).toMatchObject([{ verdict }]);
  expect(applications[0]?.findings.map((finding) => finding.message).join("\n")).toMatch(message);
});

test("a report hides an Application's patches, as it does its values", () => {
  const app = annotated({ "fairlead.dev/patches": "hunter-two" }, application("web"));
  expect(redactObject(app, String).metadata.annotations).toEqual({ "fairlead.dev/patches": "***" });
});
