import { ANNOTATIONS } from "../../argo/api/names.ts";
import type { SourceCommit, SourceOutcome } from "../../argo/api/progress.ts";
import { type GeneratedSet, generateSet } from "../../argo/appset/generate.ts";
import type { RepoRevision } from "../../argo/appset/generators/params.ts";
import { AppSetError, getSetIgnoreRules } from "../../argo/appset/spec.ts";
import { type AppSetProblem, getErrorReason } from "../../argo/appset/status.ts";
import type { GeneratorAccess } from "../../argo/settings/types.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText, toDigest, toJson } from "../../core/json.ts";
import { loadIgnorer } from "../../engine/threads/ignore-rules.ts";
import { AnswerCache, type ChangedRepository } from "../../generators/answer-cache.ts";
import type { IgnorerSource } from "../../plan/diff/ignore/rules.ts";
import { ScmError } from "../../scm/errors.ts";
import type { RepoTree } from "../../source/fetch/tree.ts";
import { withoutCredentials } from "../../source/url.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RepoTreeReader } from "../repo/types.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { ReconciledObject } from "../runtime/sharded-controller.ts";
import type { RemoteService } from "./remote.ts";

export type GeneratorOutcome = { readonly tried: Pick<SourceOutcome, "commits" | "time"> } & (
  | { readonly generation: GeneratedSet; readonly ignorer: IgnorerSource }
  | { readonly problem: AppSetProblem; readonly retryAt?: number }
);

/** Runs a set's generators whenever they may give something else, and only then. */
export class GeneratorRunner {
  readonly #services: Pick<ControllerServices, "settings" | "cluster">;
  readonly #trees: RepoTreeReader;
  readonly #remote: RemoteService;
  readonly #answers: AnswerCache;
  /** A digest of the settings under which those answers were had. */
  #scm: string | undefined;
  #last: { readonly spec: string; readonly access: string; readonly outcome: GeneratorOutcome } | undefined;
  #hasMoved = false;
  #failures = 0;

  constructor(
    services: Pick<ControllerServices, "settings" | "cluster" | "sources">,
    remote: RemoteService,
    onChange: () => void,
  ) {
    this.#services = services;
    const onMove = (): void => {
      this.#hasMoved = true;
      onChange();
    };
    this.#trees = services.sources.openTreeReader(onMove);
    this.#remote = remote;
    this.#answers = new AnswerCache(onMove);
  }

  async run(set: ReconciledObject, signal: AbortSignal): Promise<GeneratorOutcome> {
    const { settings, cluster } = this.#services;
    const project = getText(set, "spec", "template", "spec", "project") || "default";
    let access: GeneratorAccess;
    try {
      access = settings.getGeneratorAccess(set.metadata.namespace, project);
    } catch (error) {
      return { tried: { commits: [], time: cluster.now() }, problem: toSetProblem(error) };
    }
    const [last, spec] = [this.#last, toDigest(set.spec)];
    const isDue = last && "retryAt" in last.outcome && (last.outcome.retryAt ?? 0) <= cluster.now();
    // An edit often comes with a commit that it needs, which the last poll was too early for.
    const isRequested = last?.spec !== spec || set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined;
    const asksRepository = isDue || isRequested;
    if (last && !asksRepository && !this.#hasMoved && last.access === access.digest) return last.outcome;
    const scm = toDigest(access.scm);
    if (this.#scm !== undefined && (isRequested || this.#scm !== scm)) this.#answers.refresh();
    else if (isDue && "problem" in last.outcome && last.outcome.problem.reason !== "RenderTemplateParamsError")
      this.#answers.refreshLists();
    this.#scm = scm;
    // If this try throws, the next must not go by the one before.
    this.#last = undefined;
    this.#hasMoved = false;
    const outcome = await this.#generate(set, access, asksRepository, signal);
    this.#last = { spec, access: access.digest, outcome };
    return outcome;
  }

  onWebhook(repository: ChangedRepository): void {
    this.#answers.onWebhook(repository);
  }

  close(): void {
    this.#trees.close();
    this.#answers.close();
  }

  async #generate(
    set: ReconciledObject,
    access: GeneratorAccess,
    asksRepository: boolean,
    signal: AbortSignal,
  ): Promise<GeneratorOutcome> {
    const { repositories, integrity, pollEvery, hasStrictGlobs, gitRefusal, clusters } = access;
    const refresh = asksRepository ? ("normal" as const) : undefined;
    const options = { repositories, integrity, pollEvery, signal, refresh };
    const commits = new Map<string, SourceCommit>();
    const time = this.#services.cluster.now();
    try {
      const generation = await this.#trees.browse(options, (open) => {
        const tree = async (wanted: RepoRevision): Promise<RepoTree> => {
          const branch = { repoURL: withoutCredentials(wanted.repoURL), revision: wanted.revision };
          if (!commits.has(toJson(branch))) commits.set(toJson(branch), branch);
          const opened = await open(wanted);
          commits.set(toJson(branch), { ...branch, id: opened.commit });
          return opened;
        };
        return this.#answers.run(this.#remote.createSender(set, access, signal), (ask) =>
          generateSet(set, { tree, ask, hasStrictGlobs, gitRefusal, clusters: () => clusters }),
        );
      });
      const ignorer = await loadIgnorer(getSetIgnoreRules(generation.spec));
      this.#failures = 0;
      return { generation, ignorer, tried: { commits: [...commits.values()], time } };
    } catch (error) {
      signal.throwIfAborted();
      const cause = error instanceof AppSetError ? error.cause : error;
      const requested = (cause instanceof ScmError && cause.retryAfter) || 0;
      return {
        tried: { commits: [...commits.values()], time },
        problem: toSetProblem(error),
        retryAt: this.#services.cluster.now() + Math.max(computeDelay(++this.#failures, FAILURE_BACKOFF), requested),
      };
    }
  }
}

export function toSetProblem(error: unknown): AppSetProblem {
  if (!(error instanceof FairleadError)) throw error;
  return { reason: getErrorReason(error instanceof AppSetError ? error : { path: [] }), message: error.message };
}
