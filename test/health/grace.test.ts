import { describe, expect, test } from "vitest";
import { makeRef } from "../../src/core/identity.ts";
import { deriveFinding, toFinding } from "../../src/health/finding.ts";
import { applyGrace, isMakingProgress, type StallState } from "../../src/health/grace.ts";

const POD = makeRef("Pod", "web-1", "shop");
const CALM = { grace: 30_000, graceIsSet: false, othersProgressing: false, workloadsPending: false };

const stalled = (subject = POD) => toFinding("Unschedulable", subject, "cannot be scheduled");
const moving = toFinding("Starting", POD, "is starting");
const ready = toFinding("Ready", POD, "is ready");
const crash = (failures) => toFinding("CrashLoopBackOff", POD, "crashes", { retries: { of: "start", failures } });
const refused = (failures) => toFinding("PodsRefused", POD, "is refused", { retries: { of: "create", failures } });
const pull = (failures, conclusive = false) =>
  toFinding("ImageNotFound", POD, "cannot pull", { retries: { of: "pull", failures, conclusive } });

/** Plays `[second, finding, circumstances?]` as the monitor would, timers included. Gives when `state` is first reached. */
function secondOf(state, timeline, given = {}) {
  let memory: StallState | undefined;
  for (const [index, [second, found, change]] of timeline.entries()) {
    const until = (timeline[index + 1]?.[0] ?? 3600) * 1000;
    for (let now = second * 1000; now < until; ) {
      const result = applyGrace(deriveFinding(makeRef("apps/Deployment", "web"), "waits", [found]), memory, {
        ...CALM,
        ...given,
        ...change,
        now,
      });
      if (result.finding.state === state) return now / 1000;
      memory = result.memory;
      now = result.recheckAt ?? until;
    }
  }
  return "never";
}

const busy = { othersProgressing: true };
const LOOP = [
  [0, crash(1)],
  [0.1, crash(2)],
  [10, crash(3)],
  [30.5, crash(4)],
  [71, crash(5)],
  [152, crash(6)],
];

describe("a stall fails", () => {
  test.each([
    ["when its grace runs out", [[0, stalled()]], {}, 30],
    ["after the grace that the user set", [[0, stalled()]], { grace: 5000 }, 5],
    [
      "never, if it clears in time",
      [
        [0, stalled()],
        [29, ready],
      ],
      {},
      "never",
    ],
    [
      "a whole grace after it comes back",
      [
        [0, stalled()],
        [20, moving],
        [25, stalled()],
      ],
      {},
      55,
    ],
    [
      "by each pod's own clock",
      [
        [0, stalled()],
        [20, stalled(makeRef("Pod", "web-2"))],
        [45, ready],
      ],
      {},
      "never",
    ],
    [
      "later by the time that others were progressing",
      [
        [0, stalled(), busy],
        [50, stalled()],
      ],
      {},
      80,
    ],
    ["after two minutes of others' progress at most", [[0, stalled(), busy]], {}, 150],
    ["never, if Kubernetes will end it", [[0, { ...crash(9), boundedByCluster: true }]], {}, "never"],
  ])("%s", (_, timeline, given, expected) => {
    expect(secondOf("failed", timeline, given)).toBe(expected);
  });
});

describe("a loop of tries fails", () => {
  test.each([
    ["with the try that is due as the grace ends", LOOP, {}, 30.5],
    ["never, if that try works", [...LOOP.slice(0, 3), [30.5, moving], [41, ready]], {}, "never"],
    ["only after three tries, however short the grace", LOOP, { grace: 0 }, 10],
    ["at the grace's end if a try has just failed", LOOP, { grace: 35_000 }, 35],
    ["with the next try if the last is old", LOOP, { grace: 60_000 }, 71],
    [
      "though the container is up for a moment between crashes",
      [...LOOP.slice(0, 3), [30, moving], [31, crash(4)]],
      {},
      31,
    ],
    [
      "only with one more crash after what it may have needed is up",
      [...LOOP.slice(0, 5).map(([second, found]) => [second, found, busy]), [75, crash(5)], [152, crash(6)]],
      {},
      152,
    ],
    [
      "with its next try if it is old as its cause may have been mended",
      [
        [0, crash(9)],
        [200, crash(10)],
      ],
      {},
      200,
    ],
    [
      "only with a new refusal if the old one may have been mended",
      [
        [0, refused(9)],
        [80, refused(10)],
      ],
      {},
      80,
    ],
    [
      "at the second 'not found'",
      [
        [0, pull(1)],
        [10, pull(2, true)],
      ],
      {},
      10,
    ],
    [
      "at the third, if the user set a grace",
      [
        [0, pull(1)],
        [10, pull(2, true)],
        [31, pull(3, true)],
      ],
      { graceIsSet: true },
      31,
    ],
    [
      "on the first 'not found' after a short grace that the user set",
      [
        [0, pull(1, false)],
        [10, pull(2, true)],
      ],
      { graceIsSet: true, grace: 2000 },
      10,
    ],
    [
      "not on 'not found's from before the run",
      [
        [0, pull(2, true)],
        [20, ready],
      ],
      {},
      "never",
    ],
  ])("%s", (_, timeline, given, expected) => {
    expect(secondOf("failed", timeline, given)).toBe(expected);
  });
});

test("a doubtful stall shows late, and fails on time", () => {
  const timeline = [[0, { ...stalled(), debounce: 5000 }]];
  expect([secondOf("stalled", timeline), secondOf("failed", timeline)]).toEqual([5, 30]);
});

test("silence becomes unverified, counting from when the wave's workloads are ready", () => {
  const silent = toFinding("NoStatus", POD, "has no status", { awaitReport: 10_000 });
  expect(secondOf("unverified", [[0, silent]])).toBe(10);
  expect(
    secondOf("unverified", [
      [0, silent, { workloadsPending: true }],
      [40, silent],
    ]),
  ).toBe(50);
});

test("neither silence nor the pause in a crash loop holds another's grace", () => {
  const given = { ...CALM, now: 0 };
  const { memory } = applyGrace(crash(1), undefined, given);
  expect(isMakingProgress(applyGrace(moving, undefined, given))).toBe(true);
  expect(isMakingProgress(applyGrace(moving, memory, given))).toBe(false);
  expect(isMakingProgress(applyGrace(toFinding("NoStatus", POD, "", { awaitReport: 1 }), undefined, given))).toBe(
    false,
  );
});
