import type { ResolvedApplication } from "../../argo/resolve.ts";
import type { ValuesReference } from "../../core/values-reference.ts";
import { watchValues } from "../../engine/helm/values-reader.ts";

interface ValuesWatch {
  readonly reference: ValuesReference;
  isOpen: boolean;
  /** The digest of the values that it reported last. */
  seen?: string;
}

/** Watches the Secrets and ConfigMaps that an app's charts take values from. They carry no label of the app's. */
export class ValuesWatcher {
  readonly #onChange: () => void;
  #key: string | undefined;
  #abort = new AbortController();
  #watches: readonly ValuesWatch[] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Whether a watch could not be had, as without the right to it. The values must then be read again now and then. */
  get isLost(): boolean {
    return this.#watches.some(({ isOpen }) => !isOpen);
  }

  /** Watches what this Application names, and tries each lost watch again. */
  follow(resolved: ResolvedApplication): void {
    const { key, app, valuesFrom, projectContext } = resolved;
    if (key !== this.#key) {
      this.close();
      this.#key = key;
      const { namespace } = app;
      const allowed = valuesFrom.filter(
        ({ kind, name }) => namespace && !projectContext.forbids({ group: "", kind, name, namespace }),
      );
      this.#watches = allowed.map((reference) => ({ reference, isOpen: false }));
    }
    for (const watch of this.#watches) if (!watch.isOpen) this.#open(watch, resolved);
  }

  close(): void {
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#key = undefined;
    this.#watches = [];
  }

  /** The first list counts as a change, since it may be later than a read. */
  #open(watch: ValuesWatch, { app: { namespace }, projectContext: { target } }: ResolvedApplication): void {
    watch.isOpen = true;
    const watching = watchValues(
      target.writer,
      watch.reference,
      { namespace, signal: this.#abort.signal },
      (values) => {
        const { digest = "absent" } = values ?? {};
        if (digest !== watch.seen) this.#onChange();
        watch.seen = digest;
      },
    );
    watching.catch(() => {
      watch.isOpen = false;
    });
  }
}
