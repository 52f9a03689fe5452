import type { Cluster } from "../../cluster/cluster.ts";
import type { Log } from "../log.ts";
import type { Lookouts } from "../lookout/lookout.ts";
import type { Telemetry } from "../ports.ts";
import type { Settings } from "../settings/settings.ts";
import type { Sources } from "../sources/sources.ts";
import type { Neighbours } from "./neighbours.ts";

/** What the workers of one replica share. */
export interface Services {
  /** Has the Applications, with their records and locks. */
  readonly cluster: Cluster;
  /** The first of the controller's. */
  readonly namespace: string;
  readonly settings: Settings;
  readonly sources: Sources;
  readonly lookouts: Lookouts;
  readonly telemetry: Telemetry;
  readonly log: Log;
  readonly neighbours: Neighbours;
}
