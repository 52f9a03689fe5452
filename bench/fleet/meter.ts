/** What a replica uses over a span. */
import { peakOf, type Sample } from "../tools.ts";
import type { Replica } from "./replica.ts";
import { readCpuSeconds } from "./usage.ts";

/** A replica of the controller or of the server. */
type Metered = Pick<Replica, "pid" | "user">;

export interface Meter {
  /** The CPU and the requests since the meter's start, and the peak memory since the replica's. */
  read(): Promise<Omit<Sample, "seconds">>;
}

/** A meter that counts from a replica's start. `requests` is how many its user had made before. */
export function createMeter({ pid, user }: Metered, { requests = 0, cpuSeconds = 0 } = {}): Meter {
  return {
    read: async () => ({
      cpuSeconds: readCpuSeconds(pid) - cpuSeconds,
      megabytes: await peakOf(pid),
      requests: (await user.requests()) - requests,
    }),
  };
}

/** Starts a meter that counts from now. */
export async function startMeter(replica: Metered): Promise<Meter> {
  const requests = await replica.user.requests();
  return createMeter(replica, { requests, cpuSeconds: readCpuSeconds(replica.pid) });
}
