import { afterEach, describe, expect, it, vi } from "vitest";
import { renderTree } from "../../../src/fronts/cli/progress/live-display.ts";
import { startPlainDisplay } from "../../../src/fronts/cli/progress/plain-display.ts";
import { RunProgress } from "../../../src/fronts/cli/progress/run-state.ts";
import type { ObjectReport, SyncEvent } from "../../../src/index.ts";
import { applyStep, lackingSecret, plan, progressing, report, reports, textOf, verdict, wave } from "./samples.ts";

function started(objects: readonly ObjectReport[]): SyncEvent {
  const steps = objects.map(({ id, stage }) => applyStep(id, stage));
  return { type: "started", plan: plan(steps), revision: 3, resumed: false };
}

describe("plain lines", () => {
  const WEB = "Deployment/web";
  const CHAIN = [
    "! Deployment/web has 0 of 1 pods ready",
    "└ Pod/web-1 cannot start",
    "└ Secret/db does not exist",
    "Fix: create it (web.yaml:9)",
  ];

  afterEach(() => vi.useRealTimers());

  function follow(objects: readonly ObjectReport[]) {
    vi.useFakeTimers();
    const logged: string[] = [];
    const state = new RunProgress("sync", Date.now());
    const display = startPlainDisplay(state, {
      log: (lines) => logged.push(...lines.map((line) => textOf([line]).trim())),
    });
    state.record(started(objects), Date.now());
    for (const object of objects) {
      state.record({ type: "object", object }, Date.now());
      display.show({ type: "object", object });
    }
    return { logged, display };
  }

  it.each<[string, ObjectReport[], string[]]>([
    ["nothing of an unchanged object", [report("Secret/a", { action: "unchanged" })], []],
    [
      "a change once",
      [report("Secret/a", { verdict: undefined }), report("Secret/a"), report("Secret/a")],
      ["✓ Secret/a created"],
    ],
    [
      "a rollout's start and end, and not each pod",
      [progressing(WEB, "has 0 of 2"), progressing(WEB, "has 1 of 2"), report(WEB, { elapsed: 4000 })],
      ["… Deployment/web created, progressing: has 0 of 2", "✓ Deployment/web ready after 4s"],
    ],
    [
      "progress that has evidence",
      [
        progressing(WEB),
        report(WEB, { verdict: verdict(WEB, "progressing", "fails its probe", { evidence: ["503"] }) }),
      ],
      ["… Deployment/web created, progressing: has 0 of 1 pods ready", "… Deployment/web fails its probe"],
    ],
    [
      "a stall once, though it comes back with another pod",
      [lackingSecret(WEB, "stalled"), progressing(WEB, "rolls"), lackingSecret(WEB, "stalled", { pod: "web-2" })],
      [...CHAIN, "… Deployment/web rolls"],
    ],
    [
      "a new cause",
      [lackingSecret(WEB, "stalled"), lackingSecret(WEB, "stalled", { secret: "tls" })],
      [...CHAIN, ...CHAIN.map((line) => line.replace("Secret/db", "Secret/tls"))],
    ],
    [
      "a shared cause by reference",
      [lackingSecret(WEB, "stalled"), lackingSecret("Deployment/api", "stalled")],
      [...CHAIN, "! Deployment/api is stalled by the same cause as Deployment/web"],
    ],
    [
      "that an object is ready again",
      [report(WEB), lackingSecret(WEB, "stalled"), report(WEB)],
      ["✓ Deployment/web created", ...CHAIN, "✓ Deployment/web ready"],
    ],
    [
      "a failure with its root cause",
      [lackingSecret(WEB, "failed")],
      ["✗ Deployment/web has 0 of 1 pods ready: Secret/db does not exist"],
    ],
  ])("tell %s", (_, objects, lines) => {
    expect(follow(objects).logged).toEqual(lines);
  });

  it("name what is awaited every 30 seconds, until the run ends", () => {
    const { logged, display } = follow([
      report("Secret/a"),
      progressing("Job/x", "runs"),
      lackingSecret(WEB, "stalled"),
    ]);
    logged.length = 0;
    vi.advanceTimersByTime(30_000);
    display.stop();
    vi.advanceTimersByTime(60_000);
    expect(logged).toEqual([
      "Still waiting after 30s for 2 objects",
      "! Deployment/web has 0 of 1 pods ready: Secret/db does not exist",
      "… Job/x runs",
    ]);
  });
});

describe("the live tree", () => {
  function frame(objects: readonly ObjectReport[], height: number, upcoming: readonly ObjectReport[] = []): string {
    const state = new RunProgress("sync", 0);
    state.record(started([...objects, ...upcoming]), 0);
    for (const object of objects) state.record({ type: "object", object }, 2000);
    return textOf(renderTree(state, 5400, height));
  }

  it("shows the stages, and the objects whose turn has come", () => {
    const upcoming = [report("Job/x", { stage: wave(1) })];
    expect(frame([report("Secret/a"), progressing("Deployment/web")], 24, upcoming)).toBe(
      `Sync of prod/shop (revision 3)  1/3  5s
… wave 0  1/2
  ✓ Secret/a created
  … Deployment/web created, progressing: has 0 of 1 pods ready  3s
- wave 1  0/1`,
    );
  });

  it.each([3, 5, 10, 24, 60])("fits %i rows with thousands of objects, and puts trouble first", (height) => {
    const stages = reports(3000, "ConfigMap").map((object, at) => ({ ...object, stage: wave(at % 100) }));
    const lines = frame([...stages, lackingSecret("Deployment/web", "stalled")], height).split("\n");
    expect(lines.length).toBeLessThanOrEqual(height);
    expect(lines[1]).toBe("! Deployment/web has 0 of 1 pods ready");
    expect(lines).toContain("  Fix: create it (web.yaml:9)");
  });

  it("gives its room to what is awaited, and counts the rest", () => {
    const text = frame([...reports(500, "ConfigMap"), progressing("Deployment/web")], 6);
    expect(text).toContain("… Deployment/web");
    expect(text).toMatch(/and 498 more$/);
  });

  it("counts the troubled objects that do not fit", () => {
    const troubled = Array.from({ length: 50 }, (_, at) => lackingSecret(`Deployment/n${at}`, "stalled"));
    expect(frame(troubled, 12)).toContain("and 48 more in trouble");
  });

  it("names the holder of the lock", () => {
    const state = new RunProgress("sync", 0);
    state.record({ type: "lock-wait", holder: "ann@laptop" }, 0);
    expect(textOf(renderTree(state, 1000, 24))).toBe("Waiting for the lock, which ann@laptop holds  1s");
  });
});
