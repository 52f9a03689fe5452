import type { SyncFlags } from "../actions/sync.ts";
import { addHealthFlags, addInputFlags, addRunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareSync: Declaration = (program, perform) => {
  addHealthFlags(addRunFlags(addInputFlags(program.command("sync"))))
    .description("plan, apply, and wait until this revision is running")
    .option("--grace <duration>", "how long an error that may clear gets to clear (default: 30s)")
    .option("--settle <duration>", "how long a new container with no readiness probe must stay up (default: 3s)")
    .option("--allow-empty", "let an empty set of manifests prune the whole app")
    .option("--sandbox", "rehearse on a throw-away control plane, where no container runs")
    .action((paths: string[], flags: SyncFlags) =>
      perform(async (invocation) => (await import("../actions/sync.ts")).sync(paths, flags, invocation)),
    );
};
