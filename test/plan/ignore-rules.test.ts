import { join } from "node:path";
import { expect, it } from "vitest";
import { type IgnoreRule, readIgnoreRules } from "../../src/index.ts";
import { folderWith } from "../fronts/cli/program.ts";

const RULE = { group: "apps", kind: "Deployment", jsonPointers: ["/spec/replicas"] };
const REPLICAS = "jsonPointers: [/spec/replicas]";
const OLD = "resource.customizations";
const SPLIT = `${OLD}.ignoreDifferences`;

function fileOf(...documents: unknown[]): string {
  const text = documents.map((document) => JSON.stringify(document)).join("\n---\n");
  return join(folderWith({ "rules.yaml": text }), "rules.yaml");
}

const application = (spec: object) => ({ apiVersion: "argoproj.io/v1alpha1", kind: "Application", spec });
const argoConfig = (data: object) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "argocd-cm" }, data });
const inputError = (message: string) => ({ code: "input", message: expect.stringContaining(message) });

it.each<[string, unknown[], IgnoreRule[]]>([
  ["a list", [[{ ...RULE, name: null }]], [RULE]],
  ["an Application among other objects", [{ kind: "AppProject" }, application({ ignoreDifferences: [RULE] })], [RULE]],
  ["an Application with no rules", [application({})], []],
  ["an empty file", [], []],
])("reads %s", async (_, documents, rules) => {
  expect(await readIgnoreRules({ file: fileOf(...documents) })).toEqual(rules);
});

it.each<[unknown[], string]>([
  [[RULE], "rules.yaml must hold a list of ignoreDifferences rules, or one Application."],
  [[application({}), application({})], "or one Application."],
  [[application({ ignoreDifferences: RULE })], "rules.yaml: spec.ignoreDifferences must be a list"],
  [[[RULE, {}]], "rules.yaml: ignoreDifferences[1] needs a kind"],
])("refuses the file %j", async (documents, message) => {
  await expect(readIgnoreRules({ file: fileOf(...documents) })).rejects.toMatchObject(inputError(message));
});

it.each<[object, IgnoreRule[]]>([
  [{ [`${SPLIT}.apps_Deployment`]: REPLICAS }, [RULE]],
  [{ [`${SPLIT}.Service`]: REPLICAS }, [{ ...RULE, group: "", kind: "Service" }]],
  [{ [`${SPLIT}._Service`]: REPLICAS }, [{ ...RULE, group: "", kind: "Service" }]],
  [{ [`${SPLIT}.all`]: REPLICAS }, [{ ...RULE, group: "*", kind: "*" }]],
  [{ [OLD]: `"*.io/*":\n  ignoreDifferences: |\n    ${REPLICAS}` }, [{ ...RULE, group: "*.io", kind: "*" }]],
  [{ [`${SPLIT}.apps_Deployment`]: REPLICAS, [OLD]: "apps/Deployment: {ignoreDifferences: 'name: x'}" }, [RULE]],
  [{ [OLD]: "Pod: {health.lua: x}", [`${OLD}.ignoreResourceUpdates.all`]: REPLICAS, [`${SPLIT}.Job`]: "" }, []],
])("reads the argocd-cm %j", async (data, rules) => {
  expect(await readIgnoreRules({ config: fileOf(argoConfig(data)) })).toEqual(rules);
});

it.each<[object, string]>([
  [{ [`${SPLIT}.a_b_C`]: REPLICAS }, `${SPLIT}.a_b_C must end in group_Kind`],
  [{ [`${SPLIT}.example.com.Widget`]: REPLICAS }, `Write ${SPLIT}.example.com_Widget.`],
  [{ [`${SPLIT}.all`]: "- /spec" }, `${SPLIT}.all must be a mapping`],
  [{ [OLD]: "Pod: {ignoreDifferences: 'jsonPointers: 1'}" }, "[Pod].ignoreDifferences: jsonPointers must be a list"],
])("refuses the argocd-cm %j", async (data, message) => {
  await expect(readIgnoreRules({ config: fileOf(argoConfig(data)) })).rejects.toMatchObject(inputError(message));
});
