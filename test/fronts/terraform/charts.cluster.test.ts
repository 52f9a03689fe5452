import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { render } from "../../../src/index.ts";
import type { TestApp } from "../../support/app.ts";
import { configMap, deployment, GATED, widgetDefinition } from "../../support/objects.ts";
import { helm, passwordOf, writeChart } from "./chart.ts";
import { test } from "./project.ts";

const REPLACES = /This replaces the value of password in Secret\/key/;
const A_VALUE = /hunter|aHVudGVy/;

const inline = (...objects: object[]) => `manifests = ${JSON.stringify(objects.map((each) => JSON.stringify(each)))}`;
const resourceOf = ({ namespace }: TestApp, name: string, ...lines: string[]) =>
  `resource "fairlead_sync" "${name}" {\nname = "${name}"\nnamespace = "${namespace}"\n${lines.join("\n")}\n}\n`;
const chartOf = (app: TestApp, ...lines: string[]) => resourceOf(app, "shop", 'path = "chart"', ...lines);
const importOf = ({ namespace }: TestApp) => `import {\nto = fairlead_sync.shop\nid = "shop:${namespace}"\n}\n`;

/** What a takeover must leave as it is. */
async function vitalsOf(app: TestApp) {
  const pods = await app.list("Pod", "app=web");
  return { password: await passwordOf(app), pods: pods.map(({ metadata }) => metadata.uid) };
}

async function installWithHelm(app: TestApp, folder: string) {
  await helm(app, "install", "shop", await writeChart(folder), "--set", "colour=red", "--wait");
  return vitalsOf(app);
}

describe.concurrent("a chart in fairlead_sync", { timeout: 180_000 }, () => {
  test("keeps its random value until its values change, and is destroyed with its release", async ({ app, tofu }) => {
    await writeChart(tofu.folder);
    await tofu.init(chartOf(app, inline(configMap("extra"))));
    await tofu.apply();
    const password = await passwordOf(app);
    await tofu.expectNoChange();

    const labelled = { ...configMap("extra"), metadata: { name: "extra", labels: { team: "a" } } };
    const rest = [inline(labelled), 'sync_options = ["PruneLast=true"]'];
    const { text } = await tofu.apply(chartOf(app, ...rest));
    expect(text).toMatch(/ConfigMap\/extra: differs at metadata.labels/);
    expect([await passwordOf(app), text]).toEqual([password, expect.not.stringMatching(/replaces/)]);
    const { revision } = await app.status();
    await tofu.apply(chartOf(app, ...rest, 'grace = "10s"'));
    expect((await tofu.instance()).attributes).toMatchObject({ revision, grace: "10s" });

    await tofu.write({ "main.tf": chartOf(app, ...rest, 'values = "colour: red"') });
    const planned = await tofu.succeed("plan", "-out=saved");
    expect(planned.text).toMatch(REPLACES);
    expect(planned.text + (await tofu.succeed("apply", "saved")).text).not.toMatch(A_VALUE);
    expect(await passwordOf(app)).not.toBe(password);
    await tofu.expectNoChange();

    expect(await app.list("Secret", "owner=helm")).toHaveLength(2);
    expect((await tofu.destroy()).text).not.toMatch(/not deleted/);
    expect(await app.list("Secret")).toEqual([]);
  });

  test.for([
    ["its values", 'values = "colour: red"', REPLACES],
    [
      "a setting",
      'grace = "10s"',
      /anew if this apply changes ConfigMap\/site\..* This replaces the value of password/,
    ],
  ] as const)("is applied where %s and what it looks up change together", async ([, edit, warning], { app, tofu }) => {
    const seen = JSON.stringify(configMap("seen-{{ $zone }}"));
    const lookUp = '{{ $zone := (lookup "v1" "ConfigMap" .Release.Namespace "site").data.zone }}';
    await writeChart(tofu.folder, { "seen.yaml": `${lookUp}\n${seen}` });
    const both = (zone: string, line = "") =>
      resourceOf(app, "site", inline(configMap("site", { zone }))) +
      chartOf(app, "depends_on = [fairlead_sync.site]", line);
    await tofu.init(both("east"));
    await tofu.apply();

    await tofu.write({ "main.tf": both("west", edit) });
    expect((await tofu.succeed("plan", "-out=saved")).text).toMatch(warning);
    expect((await tofu.succeed("apply", "saved")).text).toMatch(REPLACES);
    expect(await app.get("ConfigMap/seen-west")).toBeDefined();
    await tofu.expectNoChange();
  });

  test("is applied where the same apply gives it values, or an API that it asks about", async ({ app, tofu }) => {
    const asking = `{{ if .Capabilities.APIVersions.Has "${app.group}/v1" }}\n${JSON.stringify(configMap("seen"))}\n{{ end }}`;
    await writeChart(tofu.folder, { "seen.yaml": asking });
    await tofu.init(chartOf(app));
    await tofu.apply();
    const definition = resourceOf(app, "crd", inline(widgetDefinition(app.group)));
    await tofu.apply(definition + chartOf(app, "depends_on = [fairlead_sync.crd]", 'values = "colour: red"'));
    expect(await app.get("ConfigMap/seen")).toBeDefined();

    const late = 'resource "terraform_data" "late" { input = "colour: green" }\n';
    await tofu.write({ "main.tf": definition + late + chartOf(app, "values = terraform_data.late.output") });
    expect((await tofu.succeed("plan")).text).toMatch(
      /if this apply changes values\..* This replaces the value of password/,
    );
  });

  test("imports a Helm release, and takes it over with no new password and no restart", async ({ app, tofu }) => {
    const vitals = await installWithHelm(app, tofu.folder);
    await tofu.init(importOf(app) + chartOf(app));
    expect(await tofu.failToApply()).toMatch(/set reuse_values = true.*set reset_values = true/);

    const { text } = await tofu.apply(importOf(app) + chartOf(app, 'set = { colour = "red" }'));
    expect(text).toMatch(/1 imported, 0 added, 1 changed, 0 destroyed/);
    expect([await vitalsOf(app), text]).toEqual([vitals, expect.not.stringMatching(/replaces/)]);
    await tofu.expectNoChange();
    await tofu.destroy();
    expect([await app.list("Secret"), await app.get("Deployment/web")]).toEqual([[], undefined]);
  });

  test.for([
    ["reuse_values", "red"],
    ["reset_values", "blue"],
  ])("takes over with %s", async ([argument, colour], { app, tofu }) => {
    const { password } = await installWithHelm(app, tofu.folder);
    await tofu.init(importOf(app) + chartOf(app, `${argument} = true`));
    const { text } = await tofu.apply();
    expect((await app.get("ConfigMap/paint")).data).toEqual({ colour });
    const isKept = argument === "reuse_values";
    expect([(await passwordOf(app)) === password, REPLACES.test(text)]).toEqual([isKept, !isKept]);
    await tofu.expectNoChange();
  });

  test.for(["import", "create"])("keeps a release whose takeover by %s fails", async (way, { app, tofu }) => {
    const vitals = await installWithHelm(app, tofu.folder);
    const configOf = (...lines: string[]) =>
      (way === "import" ? importOf(app) : "") + chartOf(app, "reuse_values = true", ...lines);
    await tofu.init(configOf(inline(deployment("bad", { tag: "missing" }))));
    for (const _ of [1, 2]) {
      expect(await tofu.failToApply()).toMatch(/Deployment\/bad failed/);
      expect((await tofu.instance())?.status).toBeUndefined();
    }
    const { text } = await tofu.destroy();
    if (way === "import") expect(text).toMatch(/The Helm release shop was not deleted/);
    expect(await vitalsOf(app)).toEqual(vitals);
    expect(await helm(app, "history", "shop")).toMatch(/deployed/);

    await tofu.apply(configOf());
    expect(await vitalsOf(app)).toEqual(vitals);
  });

  test("says that a destroy straight after an import has deleted nothing", async ({ app, tofu }) => {
    const vitals = await installWithHelm(app, tofu.folder);
    await tofu.init(chartOf(app, "reuse_values = true"));
    await tofu.succeed("import", "fairlead_sync.shop", `shop:${app.namespace}`);
    expect((await tofu.destroy()).text).toMatch(/The Helm release shop was not deleted.*helm uninstall shop/);
    expect(await vitalsOf(app)).toEqual(vitals);
  });

  test("does not take the release of a create that was killed for Helm's", async ({ app, tofu }) => {
    await writeChart(tofu.folder);
    await tofu.init(chartOf(app, inline(deployment("slow", GATED))));
    const applying = tofu.start("apply", "-auto-approve");
    await Promise.all([app.find("Deployment/slow"), app.find("Secret/key")]);
    applying.signal("SIGKILL");
    await applying.ended;
    const password = await passwordOf(app);
    expect((await tofu.apply(chartOf(app))).text).not.toMatch(/taken over/);
    expect(await passwordOf(app)).toBe(password);
  });

  test("keeps the random value of a state from before renders were recorded", async ({ app, tofu }) => {
    const path = await writeChart(tofu.folder);
    const { name, namespace } = app;
    const stored = await readFile(join(import.meta.dirname, "states/unrecorded-chart.json"), "utf8");
    const { instance } = JSON.parse(stored).resources[0].instances[0].attributes;
    // A manifest's JSON does not hold its render, so this leaves such a record as that state's apply did, in its folder.
    const { manifests } = await render({ path }, { name, namespace, capabilities: () => app.client.capabilities() });
    const recorded = JSON.parse(JSON.stringify(manifests).replaceAll(path, "chart"));
    await app.client.sync({ name, namespace, instance, manifests: recorded });
    const vitals = await vitalsOf(app);
    await tofu.write({ "terraform.tfstate": stored.replaceAll("NAMESPACE", namespace) });
    await tofu.init(chartOf(app));
    expect((await tofu.apply()).text).not.toMatch(/replaces/);
    expect(await vitalsOf(app)).toEqual(vitals);
    await tofu.expectNoChange();
  });
});
