/** The Applications that have just gone. `argocd app delete --wait` starts its watch after the deletion, and would miss a quick one. */
import { MINUTE } from "../../core/units.ts";
import type { Overview, OverviewEntry } from "../../query/view/overview.ts";
import type { Viewer } from "../../query/view/viewer.ts";

const KEPT_FOR = MINUTE;

export class RecentDeletions {
  readonly #entries = new Map<string, OverviewEntry>();

  constructor({ overview, host }: Pick<Viewer, "overview" | "host">) {
    let known: Overview["entries"] = new Map();
    overview.follow((result) => {
      if ("error" in result) return;
      for (const [key, entry] of known) if (!result.value.entries.has(key)) this.#keep(key, entry);
      known = result.value.entries;
    }, host.signal);
  }

  /** Each as it last was, by its key in the overview. One of that name may have been made since. */
  get entries(): Overview["entries"] {
    return this.#entries;
  }

  #keep(key: string, entry: OverviewEntry): void {
    this.#entries.set(key, entry);
    setTimeout(() => this.#entries.get(key) === entry && this.#entries.delete(key), KEPT_FOR).unref();
  }
}
