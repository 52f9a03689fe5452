/** The I/O of a wait for a commit: it asks controllers for refreshes, and git for ancestry. */

import { ANNOTATIONS, APPLICATION_SETS, APPLICATIONS } from "../../argo/api/names.ts";
import { isApplication } from "../../argo/handover/member.ts";
import { getRefreshAnnotation, type NodeAssessment, type RevisionProgress } from "../../argo/wait/assess.ts";
import type { AwaitedCommit } from "../../argo/wait/commits.ts";
import { formatTreeRef, type TreeObject, toTreeRef } from "../../argo/wait/tree.ts";
import { sleep } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { Limiter } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { toApplication } from "../../query/applications.ts";
import { type Ancestry, type AncestryQuery, AncestryReader } from "../../source/fetch/git/ancestry.ts";
import { toRepoIdentity } from "../../source/url.ts";
import { Workspace } from "../../source/workspace/workspace.ts";
import { REQUEST_MANAGER } from "./writes.ts";

/** How soon to ask a controller and git again, while the controller has not seen what the repository has. */
const ASK_AGAIN = 5 * SECOND;
/** The pauses before a fetch that has failed is tried again. */
const FETCH_DELAYS = [0.25 * SECOND, SECOND];
const MAX_REFRESHES = 16;

interface TrackerOptions {
  readonly id: string;
  readonly clone: string;
  /** It must abort before `close` is called. */
  readonly signal: AbortSignal;
  onChange(): void;
  onError(error: unknown): void;
}

/** Something that was asked, with its latest answer. `answeredAt` is unset while the question is out. */
interface Question<T> {
  readonly answer?: T;
  readonly answeredAt?: number;
}

const isOld = ({ answeredAt = Infinity }: Question<unknown>): boolean => performance.now() - answeredAt >= ASK_AGAIN;

export class RevisionTracker implements RevisionProgress {
  readonly commit: AwaitedCommit;
  readonly #cluster: Cluster;
  readonly #options: TrackerOptions;
  readonly #workspace: Workspace;
  readonly #reader: AncestryReader;
  readonly #repositories = new Set<string>();
  readonly #ancestries = new Map<string, Question<Ancestry>>();
  /** By UID, so that an object that is made anew is refreshed anew. */
  readonly #refreshes = new Map<string | undefined, Question<TreeObject>>();
  readonly #patches = new Limiter(MAX_REFRESHES);
  readonly #running = new Set<Promise<void>>();

  constructor(cluster: Cluster, options: TrackerOptions) {
    const { id, clone, signal } = options;
    this.#cluster = cluster;
    this.#options = options;
    this.#workspace = new Workspace({ name: "wait", namespace: cluster.namespace, signal });
    this.#reader = new AncestryReader(id, clone, this.#workspace);
    this.commit = { id, repositories: this.#repositories, findAncestry: (query) => this.#findAncestry(query) };
  }

  /** Why git could not answer, where it could not. */
  get errors(): string[] {
    const answers = [...this.#ancestries.values()].map(({ answer }) => answer);
    return [...new Set(answers.flatMap((answer) => (answer?.type === "unknown" ? answer.reason : [])))];
  }

  readonly findRefreshRequest = ({ metadata }: TreeObject): TreeObject | undefined =>
    this.#refreshes.get(metadata.uid)?.answer;

  /** Asks for the refreshes that these assessments call for, and does not wait for them. */
  requestRefreshes(assessments: readonly NodeAssessment[]): void {
    for (const { node, refresh } of assessments) {
      const { object } = node;
      if (!object || !refresh) continue;
      const last = this.#refreshes.get(object.metadata.uid);
      if (last && !isOld(last)) continue;
      const patch = () => this.#patches.run("bulk", this.#options.signal, () => this.#patchRefresh(object));
      this.#ask(this.#refreshes, object.metadata.uid, patch);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#running);
    await this.#workspace.close();
  }

  #ask<K, T>(questions: Map<K, Question<T>>, key: K, fetchAnswer: () => Promise<T | undefined>): void {
    questions.set(key, { answer: questions.get(key)?.answer });
    const running: Promise<void> = fetchAnswer()
      .then((answer) => {
        questions.set(key, { answer, answeredAt: performance.now() });
        this.#options.onChange();
      }, this.#options.onError)
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  #findAncestry(query: AncestryQuery): Ancestry | undefined {
    if (query.id.startsWith(this.commit.id)) {
      this.#repositories.add(toRepoIdentity(query.repoURL));
      return { type: "contains", isInRepository: true };
    }
    const key = [query.repoURL, query.revision, query.id].join(" ");
    const known = this.#ancestries.get(key);
    // The tip of a branch moves, and a force-push may take the commit from it.
    if (!known || (known.answer?.type === "behind" && isOld(known)))
      this.#ask(this.#ancestries, key, () => this.#fetchAncestry(query));
    return known?.answer;
  }

  async #fetchAncestry(query: AncestryQuery): Promise<Ancestry> {
    const identity = toRepoIdentity(query.repoURL);
    for (let tries = 0; ; tries++) {
      const ancestry = await this.#reader.fetchAncestry(query, this.#repositories.has(identity));
      if (ancestry.type !== "unknown" && ancestry.isInRepository) this.#repositories.add(identity);
      const delay = FETCH_DELAYS[tries];
      if (ancestry.type !== "unknown" || delay === undefined) return ancestry;
      await sleep(delay, this.#options.signal);
    }
  }

  /** Undefined if the object has gone. */
  async #patchRefresh(object: TreeObject): Promise<TreeObject | undefined> {
    const { name, namespace, annotations: before } = object.metadata;
    const annotation = getRefreshAnnotation(object);
    const depth = before?.[annotation] === "hard" ? "hard" : "normal";
    const [api, annotations] = isApplication(object)
      ? [APPLICATIONS, { [annotation]: depth, [ANNOTATIONS.refreshTime]: new Date().toISOString() }]
      : [APPLICATION_SETS, { [annotation]: "true" }];
    try {
      const options = {
        signal: this.#options.signal,
        fieldManager: REQUEST_MANAGER,
        fieldValidation: "Ignore",
      } as const;
      return toApplication(
        await this.#cluster.patch({ api, namespace, name }, "merge", { metadata: { annotations } }, options),
      );
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      if (!hasStatus(error, 403)) throw error;
      const need = `A wait for a revision must ask for a refresh of ${formatTreeRef(toTreeRef(object))}.`;
      throw new FairleadError("denied", `${need}\n${error.message}`);
    }
  }
}
