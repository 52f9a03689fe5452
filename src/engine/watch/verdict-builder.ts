import { stripVTControlCharacters } from "node:util";
import type { Finding, LogRef } from "../../health/finding.ts";
import { collectLogRefs, type PresentOptions, present } from "../../health/present.ts";
import type { Verdict } from "../../health/verdict.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { SyncTarget } from "../target.ts";

const TAIL_LINES = 8;
const HOOK_LINES = 200;
const MAX_LINE = 300;
/** The kubelet answers 200 with these when it has no log. */
export const NO_LOG = /^(unable to retrieve container logs|failed to try resolving symlinks)/;

const toLogKey = ({ namespace, pod, container }: LogRef): string => `${namespace}/${pod}/${container}`;

/** Turns findings into verdicts, with the last lines of the logs that they point to. */
export class VerdictBuilder {
  readonly #cluster: Cluster;
  readonly #around: PresentOptions;
  readonly #withholdsLogs: boolean;
  readonly #tails = new Map<string, readonly string[]>();

  constructor(
    cluster: Cluster,
    around: Pick<PresentOptions, "manifestOf" | "redact" | "omitsSyncAdvice">,
    { withholdsLogs = false }: Pick<SyncTarget, "withholdsLogs"> = {},
  ) {
    this.#cluster = cluster;
    this.#withholdsLogs = withholdsLogs;
    this.#around = { ...around, logOf: (log) => this.#getTail(log) };
  }

  /** Builds a verdict, with the logs that have been read so far. */
  build(finding: Finding, overdue = false): Verdict {
    return present(finding, overdue ? { ...this.#around, overdue } : this.#around);
  }

  lacksLogs(finding: Finding): boolean {
    return collectLogRefs(finding).some((log) => !this.#tails.has(toLogKey(log)));
  }

  /** Never throws: logs are extra evidence, and many users may not read them. */
  async readLogs(finding: Finding): Promise<void> {
    await Promise.all(collectLogRefs(finding).map((log) => this.#readLog(log)));
  }

  /** The end of a log, fit to show. It never throws either. */
  async readLines({ namespace, pod, container, previous }: LogRef, tailLines = HOOK_LINES): Promise<string[]> {
    if (this.#withholdsLogs) return [];
    const text = await this.#cluster.readLogs(namespace, pod, { container, previous, tailLines }).catch(() => "");
    return NO_LOG.test(text) ? [] : this.#sanitizeLog(text, tailLines);
  }

  #sanitizeLog(text: string, tailLines: number): string[] {
    if (!text.trim()) return [];
    // Colours go before the redaction and the cut comes after it, or parts of a secret value would stay.
    const plain = stripVTControlCharacters(text);
    const lines = (this.#around.redact?.(plain) ?? plain).trimEnd().split(/\r?\n/).slice(-tailLines);
    return lines.map((line) => (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}…` : line));
  }

  /** The end of a log, with the lines of the termination message that it lacks. */
  #getTail(log: LogRef): string[] {
    const tail = this.#tails.get(toLogKey(log)) ?? [];
    const lastWords = this.#withholdsLogs ? [] : this.#sanitizeLog(log.lastWords ?? "", TAIL_LINES);
    return [...tail, ...lastWords.filter((line) => !tail.includes(line))];
  }

  async #readLog(log: LogRef): Promise<void> {
    const key = toLogKey(log);
    if (!this.#tails.has(key)) this.#tails.set(key, []);
    const lines = await this.readLines(log, TAIL_LINES);
    if (lines.length > 0) this.#tails.set(key, lines);
  }
}
