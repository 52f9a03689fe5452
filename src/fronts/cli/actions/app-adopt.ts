/** Runs `app adopt`. */
import { type Adoption, type AdoptionSubject, FairleadError } from "../../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { renderAdoption, renderStep } from "../render/app-adopt.ts";
import { parseDurationFlag } from "../timeout.ts";
import { printResult } from "./app.ts";

interface AdoptFlags {
  readonly from: string;
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly timeout?: string;
}

const EXIT_ON_ADOPTION: Readonly<Record<Adoption["outcome"], number>> = {
  succeeded: EXIT.done,
  planned: EXIT.done,
  refused: EXIT.refused,
  suspended: EXIT.suspended,
};

function parseSubject(target: string): AdoptionSubject {
  const [, kind, name] = /^(?:(application|app|applicationset|appset)s?\/)?([^/]+)$/i.exec(target) ?? [];
  if (name) return { kind: kind?.toLowerCase().endsWith("set") ? "ApplicationSet" : "Application", name };
  throw new FairleadError(
    "input",
    `${target} is neither NAME nor applicationset/NAME. Give its namespace with --from.`,
  );
}

export function runAppAdopt(invocation: Invocation, target: string, flags: AdoptFlags): Promise<number> {
  const { globals, terminal, signal } = invocation;
  const options = {
    ...parseSubject(target),
    ...{ from: flags.from, namespace: globals.namespace, dryRun: flags.dryRun, force: flags.force },
    timeout: parseDurationFlag("--timeout", flags.timeout),
  };
  return withClient(invocation, async (client) => {
    const adoption = await client.adoptApplication({
      ...options,
      signal,
      onStep: (step) => terminal.log([renderStep(step, "done")]),
    });
    printResult(invocation, adoption, renderAdoption(adoption));
    return EXIT_ON_ADOPTION[adoption.outcome];
  });
}
