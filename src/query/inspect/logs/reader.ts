/** Reads containers' logs, and lets no line out before the Secrets that it may quote are known. */
import { listResources } from "../../../argo/ownership.ts";
import { FairleadError } from "../../../core/errors.ts";
import { formatRefs, type ObjectRef, toKey, toKindKey } from "../../../core/identity.ts";
import type { KubeObject } from "../../../core/object.ts";
import { createRedactor, mayHoldSecrets, type Redact } from "../../../core/redact.ts";
import { NO_LOG } from "../../../engine/watch/verdict-builder.ts";
import type { LogStreamOptions } from "../../../kube/cluster.ts";
import { findUsedSecrets, type LiveScope, readObjects, readSecrets } from "../live-objects.ts";
import type { ApplicationLogLine } from "../options.ts";
import { parseLogLine } from "./lines.ts";
import type { ContainerRun } from "./pods.ts";

export class LogReader {
  readonly #scope: LiveScope;
  /** Every version that has been seen, since a container goes on with the value that it started with. */
  readonly #secrets = new Map<string, KubeObject>();
  #redact: Redact = (text) => text;

  constructor(scope: LiveScope) {
    this.#scope = scope;
  }

  /** Hides the values in these objects from now on. */
  hide(objects: readonly KubeObject[]): void {
    const known = this.#secrets.size;
    for (const each of objects.filter(mayHoldSecrets)) {
      this.#secrets.set(`${each.metadata.uid} ${each.metadata.resourceVersion}`, each);
    }
    if (this.#secrets.size > known) this.#redact = createRedactor([...this.#secrets.values()]);
  }

  /** Reads the app's own Secrets, and its objects that hold decrypted values. */
  async hideOwnSecrets(): Promise<void> {
    const { objects, unread } = await readObjects(this.#scope, listResources(this.#scope.application));
    this.hide(objects);
    this.#warnOf(unread.filter((ref) => toKindKey(ref) === "Secret"));
  }

  /** Reads the Secrets that these pods use, and gives those that could be read. */
  async hideSecretsOf(pods: readonly KubeObject[]): Promise<ObjectRef[]> {
    const used = findUsedSecrets(pods);
    const { objects, unread } = await readSecrets(this.#scope, used);
    this.hide(objects);
    this.#warnOf(unread);
    return used.filter((ref) => !unread.some((each) => toKey(each) === toKey(ref)));
  }

  /** Reads one run's log. It gives the error that ended it early, if one did. */
  async read(
    { namespace, pod, container }: ContainerRun,
    query: Omit<LogStreamOptions, "container" | "signal">,
    onLine: (line: ApplicationLogLine) => void,
  ): Promise<FairleadError | undefined> {
    const { cluster, signal } = this.#scope;
    let failure: FairleadError | undefined;
    const take = (line: string): void => {
      if (NO_LOG.test(line)) failure = new FairleadError("failed", "the node no longer has it");
      else onLine({ namespace, pod, container, ...parseLogLine(line, this.#redact) });
    };
    try {
      await cluster.streamLogs(namespace, pod, { ...query, container, signal }, take);
      return failure;
    } catch (error) {
      if (signal.aborted || !(error instanceof FairleadError)) throw error;
      return new FairleadError(error.code, this.#redact(error.message));
    }
  }

  #warnOf(unread: readonly ObjectRef[]): void {
    if (unread.length === 0) return;
    this.#scope.warn(`You may not read ${formatRefs(unread)}, so a value of it in a log cannot be hidden.`);
  }
}

export function describeLogFailure({ pod, container }: ContainerRun, { message }: FairleadError): string {
  return `The log of the container ${container} of Pod/${pod} cannot be read: ${message}`;
}
