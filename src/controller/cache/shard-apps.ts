import { memoize } from "../../core/collections.ts";
import type { Cluster } from "../../kube/cluster.ts";

/** The names of this replica's apps, as their objects' labels have them. The caches keep only what is theirs whole. */
export class ShardApps {
  /** Apps of several namespaces may share a name. */
  readonly #apps = new Map<string | undefined, { count: number; destination?: Cluster }>();

  add(name: string): void {
    memoize(this.#apps, name, () => ({ count: 0 })).count++;
  }

  remove(name: string): void {
    const app = this.#apps.get(name);
    if (app && --app.count === 0) this.#apps.delete(name);
  }

  setDestination(name: string, cluster: Cluster): void {
    const app = this.#apps.get(name);
    if (app) app.destination = cluster;
  }

  has(name: string | undefined): boolean {
    return this.#apps.has(name);
  }

  /** Whether it has the app, and that may deploy there. Two destinations may be one cluster, which is then not kept twice. */
  hasIn(name: string | undefined, cluster: Cluster): boolean {
    return this.has(name) && (this.#apps.get(name)?.destination ?? cluster) === cluster;
  }
}
