import type { ResolvedApplication } from "../../argo/resolve.ts";
import { watchValues } from "../../engine/helm/values-reader.ts";

/** Watches the Secrets and ConfigMaps that an app's charts take values from. They carry no label of the app's. */
export class ValuesWatcher {
  readonly #onChange: () => void;
  #watching: { readonly key: string; readonly abort: AbortController } | undefined;
  /** Whether a watch could not be had, as without the right to it. The values must then be read again now and then. */
  isLost = false;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Watches what this Application names. The first list counts as a change, since it may be later than a read. */
  follow({ key, app: { namespace }, valuesFrom, projectContext }: ResolvedApplication): void {
    if (this.#watching?.key === key && !this.isLost) return;
    this.close();
    if (valuesFrom.length === 0 || !namespace) return;
    const abort = new AbortController();
    this.#watching = { key, abort };
    for (const reference of valuesFrom) {
      if (projectContext.forbids({ group: "", kind: reference.kind, name: reference.name, namespace })) continue;
      let seen: string | undefined;
      const watching = watchValues(
        projectContext.target.writer,
        reference,
        { namespace, signal: abort.signal },
        (values) => {
          const { digest = "absent" } = values ?? {};
          if (digest !== seen) this.#onChange();
          seen = digest;
        },
      );
      watching.catch(() => {
        this.isLost ||= !abort.signal.aborted;
      });
    }
  }

  close(): void {
    this.#watching?.abort.abort();
    this.#watching = undefined;
    this.isLost = false;
  }
}
