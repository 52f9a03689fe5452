import { withClient } from "../connection.ts";
import { durationOf } from "../durations.ts";
import type { RunFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import type { PatienceFlags } from "../policy-flags.ts";
import { RunReporter } from "../run-reporter.ts";
import { unknownApp } from "../unknown-app.ts";

export interface TestFlags extends RunFlags, Pick<PatienceFlags, "grace"> {}

export function testApp(name: string, flags: TestFlags, invocation: Invocation): Promise<number> {
  const { globals, interrupts } = invocation;
  const options = { timeout: durationOf("--timeout", flags.timeout), grace: durationOf("--grace", flags.grace) };
  const reporter = new RunReporter("test", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const result = await reporter.follow((onEvent) =>
      client.test({ ...app, ...options, signal: interrupts.signal, onEvent }),
    );
    if (!result) throw unknownApp(app);
    return reporter.conclude(result, client.rehearsal);
  });
}
