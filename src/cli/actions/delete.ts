import { FairleadError } from "../../index.ts";
import { withClient } from "../connection.ts";
import { durationOf } from "../durations.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { consentsOf } from "../policy.ts";
import type { ConsentFlags, PatienceFlags } from "../policy-flags.ts";
import { RunReporter } from "../run-reporter.ts";

export interface DeleteFlags extends RunFlags, ConsentFlags, Pick<PatienceFlags, "grace"> {}

export function deleteApp(name: string, flags: DeleteFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const timeout = durationOf("--timeout", flags.timeout);
  const grace = durationOf("--grace", flags.grace);
  const reporter = new RunReporter("delete", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const options = { ...app, timeout, grace, ...consentsOf(flags), signal: interrupts.signal };
    const result = await reporter.follow((onEvent) => client.delete({ ...options, onEvent }));
    if (result) return reporter.conclude(result, client.rehearsal);
    if (await client.helmRelease(options)) {
      const advice = "Use helm uninstall, or sync it first to take it over";
      throw new FairleadError(
        "refused",
        `${name} is a Helm release that Fairlead has not synced, so nothing was deleted. ${advice}.`,
      );
    }

    const message = `There is no app ${name} in namespace ${app.namespace}, so there is nothing to delete.`;
    if (globals.output === "json") terminal.printJson({ app, outcome: "absent", message, objects: [] });
    else terminal.print([{ text: message }]);
    return EXIT.done;
  });
}
