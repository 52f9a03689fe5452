import { inspect } from "node:util";
import { describe, expect } from "vitest";
import { diagnose, WEB } from "../diagnosis/diagnose.ts";
import { reportOn, type TestApp } from "../support/app.ts";
import { annotated, configMap, deployment, job, secret } from "../support/objects.ts";
import { SHORT, test, UNHURRIED } from "./fixture.ts";
import { container, fromSecret, PROBE, script } from "./workloads.ts";

const PASSWORD = "correct-horse-battery";
const KEY = "first-line-of-the-key\nsecond-line-of-the-key";
const SECRET = secret("db", { password: PASSWORD, key: KEY });
const WITH_SECRET = { env: [fromSecret("PASSWORD", "db", "password"), fromSecret("KEY", "db", "key")] };

const migration = (text: string, fields: object = {}) => job("migrate", { containers: [script(text, fields)] });

/** That no part of the Secret is in the result, the events or the status. */
async function expectNoValue(app: TestApp, result: unknown): Promise<void> {
  const unlimited = { depth: null, maxArrayLength: null, maxStringLength: null };
  const shown = inspect([result, app.events, await app.status()], unlimited);
  for (const value of [PASSWORD, btoa(PASSWORD), ...KEY.split("\n")]) expect(shown).not.toContain(value);
}

describe.concurrent("a verdict quotes", () => {
  test("the last lines of a log, without their colours", async ({ app }) => {
    const noisy = migration(String.raw`seq 100; printf '\033[31mno such table\033[0m\n'; exit 3`);
    const { text } = await diagnose(app, "Job/migrate", [noisy], UNHURRIED);
    expect(text).toContain("Exit code 3");
    expect(text.match(/(?<=log: ).*/g)).toEqual(["94", "95", "96", "97", "98", "99", "100", "no such table"]);
  });

  test("the log of the container that failed, and not its neighbour's", async ({ app }) => {
    const containers = [container("other", "task:v1"), script("echo the culprit >&2; exit 1")];
    const { text } = await diagnose(app, "Job/migrate", [job("migrate", { containers })], UNHURRIED);
    expect(text.match(/(?<=log: ).*/g)).toEqual(["the culprit"]);
  });
});

describe.concurrent("a Secret's value is redacted", () => {
  test("in a failed Job's log, whether plain, encoded, coloured or of several lines", async ({ app }) => {
    const lines = [
      'echo "plain $PASSWORD"',
      'echo "encoded $(printf %s "$PASSWORD" | base64)"',
      String.raw`echo "coloured $PASSWORD" | sed "s/horse/$(printf '\033')[1m&/"`,
      'echo "$KEY"',
    ];
    const careless = migration(`${lines.join("; ")}; exit 1`, WITH_SECRET);
    const { result, text } = await diagnose(app, "Job/migrate", [SECRET, careless], UNHURRIED);
    for (const form of ["plain", "encoded", "coloured"]) expect(text).toContain(`log: ${form} [redacted]`);
    await expectNoValue(app, result);
  });

  test("in a crash loop's log and termination message", async ({ app }) => {
    const main = script('echo "login $PASSWORD refused" | tee /dev/termination-log; exit 1', {
      ...WITH_SECRET,
      readinessProbe: PROBE,
    });
    const objects = [SECRET, deployment("web", { containers: [main] })];
    const { result, text } = await diagnose(app, WEB, objects, SHORT);
    expect(text).toContain("Exit code 1 (Error): login [redacted] refused");
    expect(text).toContain("log: login [redacted] refused");
    await expectNoValue(app, result);
  });

  test("in the output of a probe", async ({ app }) => {
    const command = ["sh", "-c", 'echo "cannot log in with $PASSWORD"; exit 1'];
    const startupProbe = { exec: { command }, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 2 };
    const objects = [
      SECRET,
      deployment("web", { containers: [container("main", "web:v1", { ...WITH_SECRET, startupProbe })] }),
    ];
    const { result, text } = await diagnose(app, WEB, objects, SHORT);
    expect(text).toContain("Startup probe failed: cannot log in with [redacted]");
    await expectNoValue(app, result);
  });

  test("in the log that a hook asks to be shown", async ({ app }) => {
    const policy = { "helm.sh/hook": "pre-install", "helm.sh/hook-output-log-policy": "hook-succeeded" };
    const shown = annotated(policy, migration('echo "migrated with $PASSWORD"', WITH_SECRET));
    const early = annotated({ "helm.sh/hook": "pre-install", "helm.sh/hook-weight": "-1" }, SECRET);
    const result = await app.sync([early, shown, configMap("main")], UNHURRIED);
    expect(reportOn(result, "Job/migrate")?.log).toEqual(["migrated with [redacted]"]);
    await expectNoValue(app, result);
  });
});
