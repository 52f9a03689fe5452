import { expect, it } from "vitest";
import { renderList, renderStatus } from "../../../src/fronts/cli/render/status.ts";
import type { AppSummary } from "../../../src/index.ts";
import { APP, lackingSecret, report, textOf } from "./samples.ts";

const NOW = Date.parse("2026-01-10T12:00:00Z");
const SUMMARY: AppSummary = {
  app: APP,
  revision: 3,
  source: "/srv/shop",
  size: 12,
  operation: "sync",
  outcome: "succeeded",
  by: "ann@laptop",
  startedAt: "2026-01-10T11:54:00Z",
  finishedAt: "2026-01-10T11:55:00Z",
};

it("lists apps in columns, with namespaces only when there may be several", () => {
  const old = { ...SUMMARY, app: { name: "monitoring", namespace: "ops" }, finishedAt: "2026-01-01T00:00:00Z" };
  expect(textOf(renderList([SUMMARY, { ...old, source: undefined }], true, NOW))).toBe(
    `NAMESPACE   NAME         REVISION   OBJECTS   OPERATION   OUTCOME     AGE   SOURCE
prod        shop         3          12        sync        succeeded   5m    /srv/shop
ops         monitoring   3          12        sync        succeeded   9d`,
  );
  expect(textOf(renderList([SUMMARY], false, NOW))).toMatch(/^NAME {3}REVISION.*\nshop {3}3/);
});

it("shows an app's record, its objects, and why one is not working", () => {
  const objects = [report("Service/web"), lackingSecret("Deployment/web", "stalled")].flatMap(
    ({ ref, hook, verdict }) => (verdict ? { ref, hook, declared: true, verdict } : []),
  );
  expect(textOf(renderStatus({ ...SUMMARY, objects }, NOW))).toBe(`App         prod/shop
Revision    3
Source      /srv/shop
Last sync   succeeded, 5m ago, by ann@laptop

✓ Service/web      ready
! Deployment/web   stalled   has 0 of 1 pods ready

! Deployment/web has 0 of 1 pods ready
  └ Pod/web-1 cannot start
    └ Secret/db does not exist
  Fix: create it (web.yaml:9)

2 objects: 1 ready, 1 stalled`);
});

it("of many objects counts the ready ones, and gives one cause once", () => {
  const stalled = lackingSecret("Deployment/web", "stalled").verdict;
  const objects = Array.from({ length: 100 }, (_, index) => {
    const ref = { ...stalled.subject, name: `web-${index}` };
    const verdict =
      index < 40 ? { ...stalled, subject: ref } : { state: "ready", reason: "Ready", subject: ref, message: "" };
    return { ref, hook: false, declared: true, verdict };
  });
  const text = textOf(renderStatus({ ...SUMMARY, objects }, NOW));
  expect(text.match(/Fix:/g)).toHaveLength(1);
  expect(text).toContain("39 more have the same cause");
  expect(text).not.toContain("web-99");
});
