import { ANNOTATIONS } from "../../application/names.ts";
import { type Generation, generate } from "../../appset/generate.ts";
import { SetError } from "../../appset/problem.ts";
import { ignoreRulesOf } from "../../appset/spec.ts";
import type { Revision } from "../../appset/world.ts";
import type { Ignorer } from "../../plan/ignore/rule.ts";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf, textAt } from "../../resource/json.ts";
import type { Tree } from "../../source/tree.ts";
import { loadIgnorer } from "../../sync/ignorer.ts";
import type { Services } from "../app/services.ts";
import type { Subject } from "../ports.ts";
import type { Outreach } from "../settings/settings.ts";
import type { Browser } from "../sources/sources.ts";
import { backOff } from "../sources/turns.ts";
import { reasonFor, type Trouble } from "./status.ts";
import type { Commit } from "./succession.ts";

export type Outcome =
  | { readonly generation: Generation; readonly commits: readonly Commit[]; readonly ignorer: Ignorer }
  | { readonly trouble: Trouble; readonly retryAt?: number };

/** Runs a set's generators whenever they may give something else, and only then. */
export class Generating {
  readonly #services: Pick<Services, "settings" | "cluster">;
  readonly #browser: Browser;
  #last: { readonly spec: string; readonly outreach: string; readonly outcome: Outcome } | undefined;
  #hasMoved = false;
  #failures = 0;

  constructor(services: Pick<Services, "settings" | "cluster" | "sources">, onChange: () => void) {
    this.#services = services;
    this.#browser = services.sources.browser(() => {
      this.#hasMoved = true;
      onChange();
    });
  }

  async outcomeFor(set: Subject, signal: AbortSignal): Promise<Outcome> {
    const { settings, cluster } = this.#services;
    const project = textAt(set, "spec", "template", "spec", "project") || "default";
    let outreach: Outreach;
    try {
      outreach = settings.outreachFor(set.metadata.namespace, project);
    } catch (error) {
      return { trouble: troubleOf(error) };
    }
    const [last, spec] = [this.#last, digestOf(set.spec)];
    const isDue = last && "retryAt" in last.outcome && (last.outcome.retryAt ?? 0) <= cluster.now();
    // An edit often comes with a commit that it needs, which the last poll was too early for.
    const asksRepository =
      isDue || last?.spec !== spec || set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined;
    if (last && !asksRepository && !this.#hasMoved && last.outreach === outreach.digest) return last.outcome;
    // If this try throws, the next must not go by the one before.
    this.#last = undefined;
    this.#hasMoved = false;
    const outcome = await this.#generate(set, outreach, asksRepository, signal);
    this.#last = { spec, outreach: outreach.digest, outcome };
    return outcome;
  }

  close(): void {
    this.#browser.close();
  }

  async #generate(set: Subject, outreach: Outreach, asksRepository: boolean, signal: AbortSignal): Promise<Outcome> {
    const { repositories, pollEvery, hasStrictGlobs, clusters } = outreach;
    const options = { repositories, pollEvery, signal, refresh: asksRepository ? ("normal" as const) : undefined };
    try {
      const commits = new Map<Tree, Commit>();
      const generation = await this.#browser.browse(options, (open) => {
        const tree = async (wanted: Revision): Promise<Tree> => {
          const opened = await open(wanted);
          commits.set(opened, { ...wanted, id: opened.commit });
          return opened;
        };
        return generate(set, { tree, hasStrictGlobs, clusters: () => clusters });
      });
      const ignorer = await loadIgnorer(ignoreRulesOf(generation.spec));
      this.#failures = 0;
      return { generation, ignorer, commits: [...commits.values()] };
    } catch (error) {
      signal.throwIfAborted();
      return { trouble: troubleOf(error), retryAt: this.#services.cluster.now() + backOff(++this.#failures) };
    }
  }
}

export function troubleOf(error: unknown): Trouble {
  if (!(error instanceof FairleadError)) throw error;
  return { reason: reasonFor(error instanceof SetError ? error : { path: [] }), message: error.message };
}
