import { expect, test } from "vitest";
import { rollUpHealth, toHealthStatus, withEarlierFailure } from "../../src/health/rollup.ts";
import type { HealthStatus } from "../../src/health/verdict.ts";

const ARGO = { isSyncing: false, missingIf: "all", unknownRanks: "first" } as const;

test("a stall is progress only while it has grace, and has not failed before", () => {
  expect(toHealthStatus("stalled", { hasGrace: true })).toBe("Progressing");
  expect(toHealthStatus("stalled", { hasGrace: false })).toBe("Degraded");
  expect(toHealthStatus("progressing", { hasGrace: false })).toBe("Progressing");
  expect(withEarlierFailure({ status: "Progressing" }, true).status).toBe("Degraded");
  expect(withEarlierFailure({ status: "Healthy" }, true).status).toBe("Healthy");
});

test.each<[HealthStatus[], object, HealthStatus]>([
  [[], {}, "Healthy"],
  [["Suspended", "Progressing", "Missing"], {}, "Progressing"],
  [["Degraded", "Unknown"], {}, "Unknown"],
  [["Suspended", "Unknown"], { unknownRanks: "last" }, "Suspended"],
  [["Missing", "Unknown"], { unknownRanks: "last" }, "Unknown"],
  [["Missing"], {}, "Missing"],
  [["Missing", "Healthy"], {}, "Healthy"],
  [["Missing", "Healthy"], { missingIf: "any" }, "Missing"],
  [["Missing", "Healthy"], { isSyncing: true }, "Progressing"],
])("%j with %j rolls up to %s", (statuses, options, expected) => {
  const healths = statuses.map((status) => ({ status }));
  expect(rollUpHealth(healths, { ...ARGO, ...options }).status).toBe(expected);
});

test("an ignored object does not count, and the first of the worst gives the message", () => {
  const healths = ["a", "b", "c"].map((message) => ({
    status: "Degraded" as const,
    message,
    isIgnored: message === "a",
  }));
  expect(rollUpHealth(healths, ARGO)).toEqual({ status: "Degraded", message: "b" });
});
