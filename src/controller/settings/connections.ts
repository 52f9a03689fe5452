import type { Access } from "../../cluster/access.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { openCluster } from "../../cluster/open.ts";
import type { Log } from "../log.ts";
import { accessOf } from "./cluster-access.ts";
import type { KnownCluster } from "./clusters.ts";
import { type Entry, readingOf } from "./entry.ts";
import type { Target } from "./settings.ts";

interface Connection {
  readonly access: Access;
  readonly reader: Cluster;
  /** By the user that they impersonate. */
  readonly writers: Map<string, Cluster>;
}

/** The clusters that are open: one for each Secret in use, and one for each account on it. */
export class Connections {
  readonly #own: Connection;
  readonly #log: Log;
  /** These two go by the digest of a Secret. */
  readonly #open = new Map<string, Connection>();
  readonly #closings = new Map<string, number>();

  constructor(access: Access, cluster: Cluster, log: Log) {
    this.#own = { access, reader: cluster, writers: new Map() };
    this.#log = log;
  }

  /** The identity changes whenever the target does, even if a Secret is edited and put back. */
  targetOf({ server, secret }: KnownCluster, user: string | undefined): { target: Target; identity: unknown } {
    const connection = secret ? this.#connectionTo(server, secret) : this.#own;
    const { reader } = connection;
    const writer = user === undefined ? reader : this.#writerOn(connection, user);
    const identity = [server, user, secret?.digest, secret && this.#closings.get(secret.digest)];
    return { target: { server, reader, writer }, identity };
  }

  /** Closes the clusters whose Secrets have changed or gone. */
  keepOnly(secrets: readonly Entry[]): void {
    const current = new Set(secrets.map(({ digest }) => digest));
    for (const [digest, connection] of this.#open) {
      if (current.has(digest)) continue;
      this.#open.delete(digest);
      if (connection === this.#own) continue;
      this.#closings.set(digest, (this.#closings.get(digest) ?? 0) + 1);
      for (const cluster of [connection.reader, ...connection.writers.values()]) cluster.close();
    }
  }

  /** The controller's own cluster stays open. */
  close(): void {
    this.keepOnly([]);
    for (const writer of this.#own.writers.values()) writer.close();
  }

  #connectionTo(server: string, secret: Entry): Connection {
    const known = this.#open.get(secret.digest);
    if (known) return known;
    const access = readingOf(`The cluster Secret ${secret.name}`, () => accessOf(server, secret, this.#own.access));
    const connection =
      access === this.#own.access ? this.#own : { access, reader: this.#opened(access), writers: new Map() };
    this.#open.set(secret.digest, connection);
    return connection;
  }

  #writerOn({ access, reader, writers }: Connection, user: string): Cluster {
    // Discovery is the same for every account, and a project may have one for each of a thousand namespaces.
    const writer = writers.get(user) ?? {
      ...this.#opened({ ...access, impersonate: { user } }),
      catalog: reader.catalog,
    };
    writers.set(user, writer);
    return writer;
  }

  #opened(access: Access): Cluster {
    return openCluster(access, {
      onWarning: (message) => this.#log({ level: "warn", message, server: access.server }),
    });
  }
}
