import { withDestination } from "../destination.ts";
import { EXIT } from "../exit-codes.ts";
import type { InputFlags } from "../flags.ts";
import { readInput } from "../input.ts";
import type { Invocation } from "../invocation.ts";
import { readPolicy } from "../policy.ts";
import type { PolicyFlags } from "../policy-flags.ts";
import { renderDiff } from "../render/diff.ts";

export interface DiffFlags extends InputFlags, PolicyFlags {}

export async function diff(paths: readonly string[], flags: DiffFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, report } = invocation;
  const policy = await readPolicy(flags, terminal.warn);
  return withDestination(invocation, { onWarning: terminal.warn }, async (destination) => {
    const input = await readInput(paths, flags, invocation, terminal.warn, destination);
    const client = await destination.client();
    const differences = await client.diff({ ...policy, ...input });
    const namespace = globals.namespace ?? client.namespace;
    if (globals.output === "json") terminal.printJson(differences);
    else terminal.print(renderDiff(differences, namespace));
    if (differences.length > 0) await report?.takeDiff(client, { ...policy, ...input });
    const text = `${namespace}/${input.name} ${differences.length > 0 ? "differs from" : "is the same as"} its manifests`;
    report?.conclude({ headline: { mark: differences.length > 0 ? "note" : "done", text } }, terminal.warn);
    return differences.length > 0 ? EXIT.different : EXIT.done;
  });
}
