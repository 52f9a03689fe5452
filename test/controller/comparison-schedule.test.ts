import { expect, test } from "vitest";
import { type DirtyReason, scheduleComparison } from "../../src/controller/application/comparison-schedule.ts";

const NEVER = Number.POSITIVE_INFINITY;
const TIMES = { now: 10_100, endedAt: 10_000, resyncAt: NEVER };

test.each<[string, DirtyReason[], object, number, string]>([
  ["nothing has changed", [], {}, NEVER, "bulk"],
  ["a refresh", ["refresh"], {}, 10_100, "urgent"],
  ["the controller's own write", ["written"], {}, 10_100, "urgent"],
  ["an edit of the spec", ["spec", "config"], {}, 10_100, "urgent"],
  ["a change of the project", ["config"], {}, 10_100, "bulk"],
  ["a new commit", ["sources"], {}, 10_100, "bulk"],
  ["drift", ["drift"], {}, 10_250, "urgent"],
  ["drift during an operation", ["drift"], { operatingSince: 10_050 }, 12_050, "bulk"],
  ["drift during a long operation", ["drift"], { operatingSince: 1 }, 12_000, "bulk"],
  ["drift and a new commit", ["drift", "sources"], {}, 10_100, "urgent"],
  ["an object that no watch sees", ["unwatched"], {}, 130_000, "bulk"],
  ["a comparison that failed", ["unwatched"], { resyncAt: 11_000 }, 11_000, "bulk"],
])("the next comparison, after %s", (_, dirty, times, dueAt, priority) => {
  expect(scheduleComparison(new Set(dirty), { ...TIMES, ...times })).toEqual({ dueAt, priority });
});
