/**
 * Argo CD's own catalog, from the clone of its repository that FAIRLEAD_TEST_ARGO_CD names. The right texts come from Go's
 * own templates, which `helm` runs.
 */
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseNotificationConfig } from "../../src/argo/notifications/config.ts";
import { application, B, failed, follow, SOURCE } from "../argo/notifications/apps.ts";
import { findProgram } from "../support/programs.ts";
import { prepare } from "./message.ts";

const CLONE = process.env.FAIRLEAD_TEST_ARGO_CD;
const EVENTS = [
  "created",
  "deleted",
  "deployed",
  "health-degraded",
  "sync-failed",
  "sync-running",
  "sync-status-unknown",
  "sync-succeeded",
];
const CONTEXT = { argocdUrl: "https://cd.example.com" };
const SERVICES = {
  context: JSON.stringify(CONTEXT),
  "service.slack": "token: t",
  "service.email": "{host: mail.invalid, from: cd@example.com}",
};

const readCatalog = () =>
  load(execFileSync("git", ["-C", CLONE, "show", "HEAD:notifications_catalog/install.yaml"]).toString()).data;

async function renderWithGo(jobs: { source: string; variables: object }[]): Promise<string[]> {
  const chart = mkdtempSync(join(tmpdir(), "fairlead-catalog-"));
  onTestFinished(() => rmSync(chart, { recursive: true }));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: catalog, version: 1.0.0}");
  writeFileSync(join(chart, "values.yaml"), JSON.stringify({ jobs }));
  const each = '{{ range .Values.jobs }}\n- {{ tpl .source (merge .variables (pick $ "Template")) | toJson }}{{ end }}';
  writeFileSync(join(chart, "templates/texts.yaml"), `texts:${each}`);
  return load(execFileSync(await findProgram("helm"), ["template", chart]).toString()).texts;
}

describe.runIf(CLONE)("Argo CD's catalog", () => {
  test("all of it is supported", () => {
    const { triggers, problems } = parseNotificationConfig(readCatalog(), {});
    expect([[...triggers.keys()].sort(), problems]).toEqual([EVENTS.map((each) => `on-${each}`), []]);
  });

  test("its triggers fire through the life of an app", () => {
    const step = follow(
      readCatalog(),
      EVENTS.map((each) => `on-${each}`),
    );
    const deleted = { ...application(), metadata: { name: "shop", deletionTimestamp: "2030-01-31T13:00:00Z" } };
    const life = [
      [{ ...application(), status: { sync: { status: "OutOfSync" }, health: { status: "Missing" } } }, ["on-created"]],
      [application({ phase: "Running", health: "Progressing" }), ["on-sync-running"]],
      [application(), ["on-sync-succeeded", "on-deployed"]],
      [application(), []],
      [failed({ revision: B }), ["on-sync-failed", "on-health-degraded"]],
      [failed({ revision: B, sync: "Unknown" }), ["on-sync-status-unknown"]],
      [deleted, ["on-deleted"]],
    ];
    expect(life.map(([app]) => step(app))).toEqual(life.map(([, triggers]) => triggers));
  });

  test("its templates give what Go's do, for one source and for several", async () => {
    const catalog = readCatalog();
    const one = failed({ message: "The sync failed.", conditions: [{ type: "SyncError", message: "It failed." }] });
    const two = {
      ...one,
      spec: { ...one.spec, source: undefined, sources: [SOURCE, { repoURL: "https://charts.example.com" }] },
    };
    const [jobs, got] = [[], []];
    for (const app of [one, two]) {
      for (const name of EVENTS.map((each) => `app-${each}`)) {
        const options = { apps: [app], templates: [name] };
        const [slack, mail] = await Promise.all(
          ["slack:ops", "email:a"].map((to) => prepare({ ...catalog, ...SERVICES }, to, options)),
        );
        const { message, email, slack: { attachments = "null" } = {} } = load(catalog[`template.${name}`]);
        const fields = [
          [message, "slack"],
          [attachments, "slack"],
          [email.subject, "email"],
          [message, "email"],
        ];
        jobs.push(
          ...fields.map(([source, serviceType]) => ({ source, variables: { app, context: CONTEXT, serviceType } })),
        );
        got.push(slack.payload.text, slack.payload.attachments ?? null, mail.payload.subject, mail.payload.text);
      }
    }
    const texts = await renderWithGo(jobs);
    expect(got).toEqual(texts.map((text, index) => (index % 4 === 1 ? JSON.parse(text) : text)));
  });

  test("its attachments stay JSON with a cause of several lines and with quotes, where Go's do not", async () => {
    const message = 'cannot pull "web:2"\n  Fix: push it';
    const apps = [failed({ conditions: [{ type: "SyncError", message }] })];
    const { payload } = await prepare({ ...readCatalog(), ...SERVICES }, "slack:ops", { apps });
    expect(payload.attachments[0].fields.at(-1)).toMatchObject({ title: "SyncError", value: message });
  });
});
