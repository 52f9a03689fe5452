/** What a preview says of objects. */

import { describe, expect, test } from "vitest";
import { withField } from "../../src/core/json.ts";
import { formatPreviewHeadline, summarizePreview } from "../../src/fronts/cli/render/preview/summary.ts";
import { application } from "../check/repositories.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  hook,
  job,
  mounting,
  namespace,
  object,
  secret,
  withMetadata,
} from "../support/objects.ts";
import { app, chartOf, findingsOf, outline, preview } from "./branch.ts";

const inWeb = (before: object[], after: object[], web = app("web")) =>
  preview({ "apps.yaml": web, "web/all.yaml": before }, { "web/all.yaml": after });
const KEEP = configMap("keep");

test("an image and a variable show by field, with the restart and the hooks", async () => {
  const hooks = [
    hook("PreSync", job("migrate")),
    hook("PreSync", configMap("script")),
    hook("PostDelete", job("clean")),
  ];
  const web = (tag: string, level: string) =>
    deployment("web", { tag, container: { env: [{ name: "LEVEL", value: level }] } });
  const { applications } = await inWeb([web("v1", "info"), ...hooks], [web("v2", "debug"), ...hooks]);
  const [before, after] = ["sandbox.invalid/web:v1", "sandbox.invalid/web:v2"];
  const fields = [
    { path: "spec.template.spec.containers[main].env[LEVEL].value", before: "info", after: "debug" },
    { path: "spec.template.spec.containers[main].image", before, after },
  ];
  expect(applications).toMatchObject([
    { name: "web", change: "changed", findings: [], hooks: [{ ref: { name: "migrate" }, phase: "PreSync" }] },
  ]);
  expect(applications[0].objects).toMatchObject([
    { action: "update", restarts: true, images: [{ before, after }], fields },
  ]);
});

describe("nothing changes with", () => {
  const text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  a: '1'\n  b: two\n";
  const sized = (cpu: unknown, memory: string) =>
    deployment("web", { container: { resources: { limits: { cpu, memory } } } });
  test.each([
    [
      "comments, quotes and the order of keys",
      text,
      '# Mine.\nkind: ConfigMap\ndata: {b: "two", a: "1"}\nmetadata: {name: a}\napiVersion: v1\n',
    ],
    ["Windows line ends and a byte-order mark", text, `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["the order of documents", [configMap("a"), KEEP], [KEEP, configMap("a")]],
    [
      "the namespace that it had anyway",
      [KEEP],
      [withMetadata({ namespace: "prod", labels: {}, creationTimestamp: null }, KEEP)],
    ],
    ["stringData for data", [secret("a", { a: "b" })], [object("v1", "Secret", "a", { data: { a: btoa("b") } })]],
    ["another way to write a quantity", [sized(1, "1Gi")], [sized("1000m", "1024Mi")]],
  ])("%s", async (_, before, after) => {
    expect(outline(await inWeb(before, after))).toEqual({});
  });

  test("a file that is renamed, and a comment in an Application's values", async () => {
    const shop = (values: string) => app("shop", { path: "chart", helm: { values } });
    const base = {
      "apps.yaml": [app("web"), shop("a: 1\n")],
      "web/a.yaml": KEEP,
      ...chartOf("chart", { "a.yaml": configMap("b") }),
    };
    const change = { "web/a.yaml": null, "web/b.yml": KEEP, "apps.yaml": [app("web"), shop("# One.\na:   1\n")] };
    expect(outline(await preview(base, change))).toEqual({});
  });
});

describe("a chart's random values", () => {
  const templates = {
    "secret.yaml": secret("db", {
      password: "{{ randAlphaNum 20 }}",
      url: "db://{{ randAlphaNum 20 }}@{{ .Values.host }}",
    }),
    "web.yaml": annotated(
      { at: "{{ now }}", second: "{{ now | unixEpoch }}" },
      deployment("web", { tag: "{{ .Values.tag }}" }),
    ),
    "job.yaml": hook("PreSync", job("job-{{ randAlpha 8 | lower }}")),
    "token.yaml": configMap("token", { token: "{{ .Values.token | default (uuidv4) }}" }),
  };
  const base = { "apps.yaml": app("web"), ...chartOf("web", templates, "{tag: v1, host: one, token: fixed}") };
  test.each([
    ["are no change", "{tag: v1, host: one, token: fixed, unused: 1}", undefined],
    ["do not hide another field", "{tag: v2, host: one, token: fixed}", ["update Deployment/web restarts"]],
    ["do not hide the rest of their text", "{tag: v1, host: two, token: fixed}", ["update Secret/db"]],
    ["are a change where the value was fixed", "{tag: v1, host: one}", ["update ConfigMap/token"]],
  ])("%s", async (_, values, expected) => {
    const report = await preview(base, { "web/values.yaml": values });
    expect(outline(report)).toEqual(expected ? { "web changed": expected } : {});
    for (const { objects } of report.applications) expect(objects[0].fields).toHaveLength(1);
  });
});

describe("an object that is no longer declared", () => {
  const inOther = withMetadata({ namespace: "other" }, configMap("a"));
  test.each([
    ["is pruned", configMap("old"), [], undefined],
    [
      "is kept for Prune=false",
      annotated({ "argocd.argoproj.io/sync-options": "Prune=false" }, configMap("old")),
      [],
      /Prune=false/,
    ],
    ["is kept if it is a claim", claim("data"), [], /may hold data/],
    ["is kept if it is a namespace with something in it", namespace("other"), [inOther], /holds ConfigMap\/a/],
  ])("%s", async (_, old, others, reason) => {
    const { applications } = await inWeb([KEEP, old, ...others], [KEEP, ...others]);
    expect(applications[0].objects).toMatchObject([
      reason ? { action: "keep", reason: expect.stringMatching(reason) } : { action: "prune" },
    ]);
  });

  test("is kept by an app that does not prune, and no hook runs for it", async () => {
    const web = application("web", undefined, { syncPolicy: { automated: {} } });
    const stays = [KEEP, hook("PreSync", job("migrate"))];
    const { applications } = await inWeb([...stays, configMap("old")], stays, web);
    expect(applications).toMatchObject([
      { hooks: [], objects: [{ action: "keep", reason: "the app does not prune by itself" }] },
    ]);
  });

  test("moves to the app that now declares it", async () => {
    const base = {
      "apps.yaml": [app("a"), app("b")],
      "a/all.yaml": [KEEP, configMap("x", { v: "1" })],
      "b/all.yaml": configMap("b"),
    };
    const report = await preview(base, { "a/all.yaml": KEEP, "b/x.yaml": configMap("x", { v: "2" }) });
    expect(report.applications.map(({ objects, findings }) => [objects, findings])).toMatchObject([
      [[{ action: "move", movedTo: "b" }], []],
      [[{ action: "update", movedFrom: "a", fields: [{ path: "data.v" }] }], []],
    ]);
  });
});

test("pods restart for their template, or for their settings if they ask for that", async () => {
  const reads = { container: { envFrom: [{ configMapRef: { name: "settings" } }] } };
  const all = (value: string, replicas: number) => [
    configMap("settings", { value }),
    deployment("stale", reads),
    annotated({ "reloader.stakater.com/auto": "true" }, deployment("reloaded", reads)),
    deployment("mounts", mounting({ configMap: { name: "settings" } }), { replicas }),
    deployment("idle", { tag: value }, { replicas: 0 }),
  ];
  const report = await inWeb(all("a", 1), all("b", 2));
  expect(outline(report)["web changed"]).toEqual([
    "update ConfigMap/settings",
    "update Deployment/idle",
    "update Deployment/mounts",
    "update Deployment/reloaded restarts",
  ]);
  expect(findingsOf(report, "note")).toEqual([
    expect.stringContaining("The pods of Deployment/stale keep the old values"),
  ]);
});

test("only the Helm hooks that are due run", async () => {
  const helmHook = (event: string) => annotated({ "helm.sh/hook": event }, job(event, { tag: "{{ .Values.tag }}" }));
  const hooks = Object.fromEntries(
    ["pre-install", "pre-upgrade", "test"].map((event) => [`${event}.yaml`, helmHook(event)]),
  );
  const other = app("new", { path: "web" }, { destination: { name: "in-cluster", namespace: "new" } });
  const base = { "apps.yaml": app("web"), ...chartOf("web", { ...hooks, "a.yaml": KEEP }, "tag: v1") };
  const { applications } = await preview(base, { "web/values.yaml": "tag: v2", "new.yaml": other });
  expect(applications.map(({ name, hooks }) => [name, ...hooks.map(({ ref }) => ref.name)])).toEqual([
    ["new", "pre-install"],
    ["web", "pre-upgrade"],
  ]);
});

test("a variable that is named like the mark of sensitive fields is a change", async () => {
  const web = (value: string) =>
    deployment("web", { container: { env: [{ name: "fairlead.dev/sensitive-fields", value }] } });
  expect(outline(await inWeb([web("a")], [web("b")]))).toEqual({ "web changed": ["update Deployment/web restarts"] });
});

test("a workload with the checksum of a partly random Secret perhaps restarts, and needs no restart by hand", async () => {
  const web = deployment("web", { container: { envFrom: [{ secretRef: { name: "db" } }] } });
  const checksum = '{{ include (print $.Template.BasePath "/db.yaml") . | sha256sum }}';
  const chart = chartOf(
    "web",
    {
      "db.yaml": secret("db", { level: "{{ .Values.level }}", password: "{{ randAlphaNum 20 }}" }),
      "web.yaml": withField(web, ["spec", "template", "metadata", "annotations"], { checksum }),
    },
    "level: info",
  );
  const report = await preview({ "apps.yaml": app("web"), ...chart }, { "web/values.yaml": "level: debug" });
  expect(outline(report)).toEqual({ "web changed": ["update Deployment/web restarts", "update Secret/db"] });
  expect(findingsOf(report, "note")).toEqual([expect.stringContaining("random values")]);
  expect(formatPreviewHeadline(report)).toBe("1 Application: 1 changed. 1 workload may restart.");
  expect(summarizePreview(report)).toMatchObject([{ entries: [{ text: "web: Deployment/web (perhaps)" }] }, {}]);
});
