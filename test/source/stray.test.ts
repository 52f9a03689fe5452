import { expect, test } from "vitest";
import { classifyContent } from "../../src/source/parse/stray.ts";

test.each([
  ["a comment on a kind", "data", "# The kind of alerts\nlevels: [page]"],
  ["a chart's description", "data", "apiVersion: v2\nname: web\nversion: 1.0.0"],
  ["values with a kind inside", "data", "controller: {kind: DaemonSet, metadata: {}}"],
  ["another tool's kind", "data", "kind: pipeline\nsteps: []"],
  ["another tool's metadata", "data", "metadata: {owner: me}\ndata: []"],
  ["another tool's tags", "data", "# kind\nbuild:\n  script: !reference [.setup, script]"],
  ["a template", "unparsed", "replicas: {{ count }} x\nports: [{% for %}"],
  ["a misspelt kind", "manifests", "apiVersion: v1\nknid: Secret\nmetadata: {name: a}"],
  ["keys in the wrong case", "manifests", "ApiVersion: v1\nKind: Secret\nMetadata: {name: a}"],
  ["a kind alone", "manifests", "kind: Secret\ntype: Opaque"],
  ["a file cut short", "manifests", "apiVersion: v1"],
  ["a file that lost its head", "manifests", "metadata: {name: a}\nspec: {}"],
  ["an object after other data", "manifests", "a: 1\n---\napiVersion: v1\nkind: Secret"],
  ["an object under a key", "manifests", "x:\n  apiVersion: v1\n  kind: Secret\n  metadata: {name: a}"],
  ["a list of objects", "manifests", "- {apiVersion: v1, kind: Secret}"],
  ["lost spaces", "manifests", "apiVersion:v1\nkind:Secret"],
  ["broken syntax", "manifests", "kind: Secret\n\tdata: ["],
  ["broken JSON", "manifests", '{"apiVersion": "v1", "kind": "Secret", '],
  ["a failed download", "text", "404: Not Found"],
  ["an error page", "text", "<html>\n<body>Bad gateway</body>"],
  ["a link saved as a file", "text", "../base/web.yaml"],
])("%s is %s", (_, content, text) => {
  expect(classifyContent(text)).toBe(content);
});
