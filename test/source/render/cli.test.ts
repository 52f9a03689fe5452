import { expect, test } from "vitest";
import { describeLocation, resolveAppName, resolveLocation } from "../../../src/fronts/cli/input/location.ts";
import { toSourceOptions } from "../../../src/fronts/cli/input/manifests.ts";
import { fairlead, folderWith } from "../../fronts/cli/program.ts";
import { chart, configMap, PATH } from "./setup.ts";

const FILES = {
  ...chart("web"),
  "plain/a.yaml": configMap("a"),
  "overlay/kustomization.yaml": "resources: [../plain/a.yaml]",
  "lib/name.libsonnet": "'from-lib-'",
  "app.jsonnet":
    "function(n) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: (import 'name.libsonnet') + std.extVar('WORD') + n}}",
};

const plan = (...args: string[]) =>
  fairlead(["plan", "--offline", ...args], { cwd: folderWith(FILES), env: { PATH, WORD: "x" } });

test.each([
  ["https://me:token@example.invalid/team/Shop.git", {}, "shop", "https://example.invalid/team/Shop.git at r"],
  [
    "git@example.invalid:shop.git",
    { path: "apps/web/", revision: "main" },
    "web",
    "example.invalid:shop.git apps/web/ at r (main)",
  ],
  ["git@example.invalid:shop.git", { path: "." }, "shop", "example.invalid:shop.git . at r"],
  ["oci://example.invalid/charts/web:1.0.0", {}, "web", "oci://example.invalid/charts/web:1.0.0 at r"],
  ["https://example.invalid/web-ui-1.2.3-rc.1.tgz", {}, "web-ui", "https://example.invalid/web-ui-1.2.3-rc.1.tgz at r"],
  ["redis", { repo: "https://token@example.invalid" }, "redis", "https://example.invalid redis at r"],
])("%s with %j is the app %s", async (path, flags, name, recorded) => {
  const location = resolveLocation([path], flags);
  expect(await resolveAppName([path], undefined, location)).toBe(name);
  expect(location && describeLocation(location, "r")).toBe(recorded);
});

test("--set is split as Helm splits it, and a dollar stays a dollar", () => {
  const { helm } = toSourceOptions({ set: ["a=1,b={x,y},c=p\\,q=r", "d=$$x$ARGOCD_APP_NAME"] }).options;
  expect(helm?.parameters?.map(({ name, value }) => [name, value])).toEqual([
    ["a", "1"],
    ["b", "{x,y}"],
    ["c", "p\\,q=r"],
    ["d", "$$$$x$ARGOCD_APP_NAME"],
  ]);
  expect(() => toSourceOptions({ set: ["a=hunter,2"] })).toThrow(/^--set takes key=value(?!.*hunter)/);
});

test.each([
  [["web"], /ConfigMap\/web-web +web\/templates\/shown.yaml\n.*that Helm assumes/s],
  [
    ["overlay/kustomization.yaml", "--kustomize-option", "--load-restrictor LoadRestrictionsNone"],
    /ConfigMap\/a .*default\/overlay/s,
  ],
  [["app.jsonnet", "-J", "lib", "--ext-str", "WORD", "--tla-code", "n=1+1"], /ConfigMap\/from-lib-x2 /],
  [
    [".", "-R", "--name", "a", "--include", "plain/*", "--include", "absent/*"],
    /ConfigMap\/a +plain\/a.yaml:1|ConfigMap\/a +\.\/plain/,
  ],
])("plan --offline %j", async (args, shown) => {
  expect(await plan(...args)).toMatchObject({ code: 0, stdout: expect.stringMatching(shown) });
});

test.each([
  [["plain", "--set", "a=1"], "--set is for a Helm chart, but this is a folder of manifests."],
  [["web", "-R"], "--recursive is for a folder of manifests, but this is a Helm chart."],
  [["web", "--revision", "main"], "--revision is for a Git or OCI URL, but this is a local path."],
  [["plain/a.yaml", "--enable-helm"], "--enable-helm is for a kustomization, but this is a plain file."],
  [["plain", "--ext-str", "a=b"], "--ext-str is for Jsonnet, but no object comes from a .jsonnet file."],
])("%j is refused", async (args, message) => {
  expect(await plan(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
