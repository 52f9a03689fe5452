import { expect, test } from "vitest";
import { UNKNOWN_VIEW } from "../../src/core/view.ts";
import { VerdictBuilder } from "../../src/engine/watch/verdict-builder.ts";
import { judgeExit } from "../../src/health/kinds/pod/container.ts";
import { getContainers } from "../../src/health/kinds/pod/state.ts";
import { present } from "../../src/health/present.ts";
import { task } from "../support/objects.ts";

const REFUSING = { readLogs: () => Promise.reject(new Error("forbidden")) };

function findExit(terminationMessagePolicy: string) {
  const state = { terminated: { exitCode: 1, reason: "Error", message: "no table users" } };
  const declared = task("migrate", { container: { terminationMessagePolicy } });
  const pod = { ...declared, status: { containerStatuses: [{ name: declared.spec.containers[0].name, state }] } };
  return judgeExit(pod, getContainers(pod)[0], { view: UNKNOWN_VIEW });
}

test("a termination message that may be the log is shown only where logs are", async () => {
  const found = findExit("FallbackToLogsOnError");
  const evidenceFor = async (withholdsLogs: boolean) => {
    const presenter = new VerdictBuilder(REFUSING, {}, { withholdsLogs });
    await presenter.readLogs(found);
    return presenter.build(found).evidence;
  };
  expect(await evidenceFor(false)).toEqual(["Exit code 1 (Error)", "log: no table users"]);
  expect(await evidenceFor(true)).toEqual(["Exit code 1 (Error)"]);
  expect(present(found).evidence).toEqual(["Exit code 1 (Error)"]);
});

test("one that the container wrote for the purpose is part of the cause", () => {
  expect(present(findExit("File")).evidence).toEqual(["Exit code 1 (Error): no table users"]);
});
