import type { Application } from "../../application/application.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Log } from "../log.ts";
import type { Settings } from "../settings/settings.ts";
import type { Push } from "../sources/sources.ts";

export interface ServiceOptions {
  /** Where the Applications are. */
  readonly cluster: Cluster;
  /** As `host:port`. Without it there are only Events. */
  readonly listen?: string;
  readonly log: Log;
  /** This replica's, asked for at each scrape. */
  applications(): Iterable<Application>;
  /** While it is false, `/readyz` and webhooks get 503, and the two below are not called. */
  isReady(): boolean;
  readonly webhookSecret: Settings["webhookSecret"];
  /** A push whose signature or token is right. */
  onPush(push: Push): void;
}
