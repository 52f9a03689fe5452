import { expect, test } from "vitest";
import { judgeExit } from "../../src/health/pod/container.ts";
import { containersOf } from "../../src/health/pod/containers.ts";
import { present } from "../../src/health/present.ts";
import { BLIND } from "../../src/resource/view.ts";
import { Presenter } from "../../src/sync/presenter.ts";
import { task } from "../support/objects.ts";

const REFUSING = { logs: () => Promise.reject(new Error("forbidden")) };

function findExit(terminationMessagePolicy: string) {
  const state = { terminated: { exitCode: 1, reason: "Error", message: "no table users" } };
  const declared = task("migrate", { container: { terminationMessagePolicy } });
  const pod = { ...declared, status: { containerStatuses: [{ name: declared.spec.containers[0].name, state }] } };
  return judgeExit(pod, containersOf(pod)[0], { view: BLIND });
}

test("a termination message that may be the log is shown only where logs are", async () => {
  const found = findExit("FallbackToLogsOnError");
  const evidenceFor = async (withholdsLogs: boolean) => {
    const presenter = new Presenter(REFUSING, {}, { withholdsLogs });
    await presenter.readLogs(found);
    return presenter.present(found).evidence;
  };
  expect(await evidenceFor(false)).toEqual(["Exit code 1 (Error)", "log: no table users"]);
  expect(await evidenceFor(true)).toEqual(["Exit code 1 (Error)"]);
  expect(present(found).evidence).toEqual(["Exit code 1 (Error)"]);
});

test("one that the container wrote for the purpose is part of the cause", () => {
  expect(present(findExit("File")).evidence).toEqual(["Exit code 1 (Error): no table users"]);
});
