/** Waits for several Applications, for those below them or for a commit. `argo/wait/` decides, and this feeds it. */

import { DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { isApplication } from "../../argo/handover/member.ts";
import { assessTree, type NodeAssessment } from "../../argo/wait/assess.ts";
import { parseCommitId } from "../../argo/wait/commits.ts";
import { decideTreeWait, type FailingSince, type TreeWaitEnd } from "../../argo/wait/decide.ts";
import { buildTree, formatTreeRef, type TreeObject, type TreeRef } from "../../argo/wait/tree.ts";
import { onAbort, sleep } from "../../core/abort.ts";
import { validateApp } from "../../core/app.ts";
import { DEFAULT_TIMEOUT } from "../../core/deadline.ts";
import { FairleadError, truncateList } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ApplicationStore } from "../../query/application-store.ts";
import { ApplicationNotFoundError, toApplicationAddress } from "../../query/applications.ts";
import { readApplicationLogs } from "../../query/why/application.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { ApplicationsResult, WaitForApplicationsOptions } from "./options.ts";
import { toReport } from "./reports.ts";
import { RevisionTracker } from "./revision-tracker.ts";
import { startClock, type Timed, validateRetryLimit } from "./wait.ts";

/** The least time between two checks, each of which goes over every Application. */
const TICK = 50;
/** The most time between two checks, to let limits run out. */
const IDLE_TICK = 0.5 * SECOND;
/** How many failed Applications have their pods' logs read. */
const MAX_WITH_LOGS = 3;

/** The Applications that the caller has asked for. */
interface Selection {
  readonly named: readonly TreeRef[];
  readonly selector?: string;
  /** Where the selector looks. Undefined stands for every namespace. */
  readonly namespaces: readonly (string | undefined)[];
}

/** What one check has found, once all that it needs has been read. */
interface Check {
  readonly assessments: readonly NodeAssessment[];
  readonly notes: readonly string[];
  readonly end?: TreeWaitEnd;
}

function parseSelection(options: WaitForApplicationsOptions): Selection {
  const { applications = [], selector, namespaces = [DEFAULT_NAMESPACE], allNamespaces } = options;
  // An unset variable in a script must not select every Application.
  if (selector?.trim() === "") throw new FairleadError("input", "The selector is empty.");
  if (applications.length === 0 && !selector) throw new FairleadError("input", "Give applications or a selector.");
  for (const namespace of namespaces) validateApp({ name: "any", namespace });
  const named = applications.map((each): TreeRef => {
    const { name, namespace = DEFAULT_NAMESPACE } = toApplicationAddress(each);
    return { kind: "Application", namespace, name };
  });
  return { named, selector, namespaces: selector ? (allNamespaces ? [undefined] : namespaces) : [] };
}

function createDeniedError(what: readonly string[]): FairleadError {
  return new FairleadError("denied", `This user may not read ${truncateList(what).join(", ")}, which the wait needs.`);
}

/** The selected objects, and a sentence for each demand of the selection that they do not meet. Undefined until read. */
function findRoots(store: ApplicationStore, { named, selector, namespaces }: Selection) {
  const found = named.map((ref) => ({ title: formatTreeRef(ref), answer: store.find(ref) }));
  const places = namespaces.map((each) => (each ? `namespace ${each}` : "any namespace"));
  const lists = namespaces.map((each, index) => ({
    title: `the Applications in ${places[index]}`,
    answer: store.listApplications(each, selector),
  }));
  const forbidden = [...found, ...lists].flatMap(({ title, answer }) => (answer === "forbidden" ? title : []));
  if (forbidden.length > 0) throw createDeniedError(forbidden);
  if ([...found, ...lists].some(({ answer }) => answer === "pending")) return undefined;
  const matched = lists.flatMap(({ answer }) => (typeof answer === "string" ? [] : answer));
  const roots: TreeObject[] = [
    ...found.flatMap(({ answer }) => (typeof answer === "string" ? [] : answer)),
    ...matched,
  ];
  const absent = found.flatMap(({ title, answer }) => (answer === "absent" ? `There is no ${title}.` : []));
  if (selector && matched.length === 0) absent.push(`No Application in ${places.join(" or ")} matches ${selector}.`);
  const going = found.flatMap(({ title, answer }) =>
    typeof answer !== "string" && answer.metadata.deletionTimestamp ? `${title} is being deleted.` : [],
  );
  return { roots, absent, going };
}

/** One wait, from its first list to its end. */
class TreeWait {
  readonly #cluster: Cluster;
  readonly #options: WaitForApplicationsOptions;
  readonly #selection: Selection;
  readonly #clock: ReturnType<typeof startClock>;
  readonly #controller = new AbortController();
  readonly #unlink: () => void;
  readonly #tracker: RevisionTracker | undefined;
  /** What was last reported of each node, by its title. */
  readonly #reported = new Map<string, string>();
  #store: ApplicationStore;
  #last: Check | undefined;
  #failingSince: FailingSince = new Map();
  #hasChanged = true;

  constructor(cluster: Cluster, options: Timed<WaitForApplicationsOptions>) {
    const { revision, clone = process.cwd() } = options;
    this.#cluster = cluster;
    this.#options = options;
    this.#selection = parseSelection(options);
    this.#tracker =
      revision === undefined
        ? undefined
        : new RevisionTracker(cluster, { id: parseCommitId(revision), clone, ...this.#listeners });
    this.#clock = startClock(options.deadline, DEFAULT_TIMEOUT);
    this.#unlink = onAbort(options.signal, (reason) => this.#controller.abort(reason));
    this.#store = this.#openStore();
  }

  get #listeners() {
    const onChange = (): void => {
      this.#hasChanged = true;
    };
    return { signal: this.#controller.signal, onChange, onError: (error: unknown) => this.#controller.abort(error) };
  }

  async run(): Promise<Check & { readonly end: TreeWaitEnd }> {
    for (let isConfirming = false; ; await this.#waitForChange()) {
      const check = this.#check();
      if (!check) continue;
      const { end } = check;
      if (end && (isConfirming || end.outcome === "timed-out" || this.#store.isConsistent)) return { ...check, end };
      isConfirming = end !== undefined;
      if (!isConfirming) continue;
      // One watch may be ahead of another, and show a set as done before its new Applications appear. Lists cannot be.
      this.#store.close();
      this.#store = this.#openStore();
      this.#hasChanged = true;
    }
  }

  async close(): Promise<void> {
    this.#unlink();
    this.#controller.abort();
    this.#store.close();
    await this.#tracker?.close();
  }

  #openStore(): ApplicationStore {
    return new ApplicationStore(this.#cluster, { watch: true, ...this.#listeners });
  }

  async #waitForChange(): Promise<void> {
    let waited = 0;
    do await sleep(TICK, this.#controller.signal);
    while (!this.#hasChanged && ++waited * TICK < IDLE_TICK);
    this.#hasChanged = false;
  }

  #check(): Check | undefined {
    const { recursive = false, failedPhaseRetryLimit = -1 } = this.#options;
    const selected = findRoots(this.#store, this.#selection);
    if (!selected) return undefined;
    if (selected.absent.length > 0 && !this.#last) throw new ApplicationNotFoundError(selected.absent.join("\n"));
    const lost = [...selected.absent.map((sentence) => `${sentence.slice(0, -1)} any longer.`), ...selected.going];
    if (lost.length > 0) {
      const end: TreeWaitEnd = { outcome: "deleted", message: lost.join("\n"), culprits: [] };
      return { assessments: [], notes: [], ...this.#last, end };
    }
    const { nodes, isComplete, forbidden, notes } = buildTree(this.#store, selected.roots, recursive);
    if (forbidden.length > 0) throw createDeniedError(forbidden);
    if (!isComplete) return undefined;

    const tracker = this.#tracker;
    const known = tracker?.commit.repositories.size;
    const assessments = assessTree(nodes, tracker);
    // A repository was found to have the commit on the way, so those before it were assessed without knowing that.
    if (tracker?.commit.repositories.size !== known) return this.#check();
    tracker?.requestRefreshes(assessments);
    const commit = tracker && {
      id: tracker.commit.id,
      isFound: tracker.commit.repositories.size > 0,
      errors: tracker.errors,
    };
    const limits = { timeout: this.#clock.timeout, elapsed: this.#clock.elapsed(), failedPhaseRetryLimit };
    const { end, failingSince } = decideTreeWait(this.#failingSince, { assessments, recursive, commit, ...limits });
    this.#failingSince = failingSince;
    this.#last = { assessments, notes, end };
    if (!end) this.#reportProgress(assessments);
    return this.#last;
  }

  #reportProgress(assessments: readonly NodeAssessment[]): void {
    const changed = assessments.filter(({ node, state, summary, cause, isHeld }) => {
      const [title, text] = [formatTreeRef(node.ref), [state, summary, cause].join("\n")];
      if (isHeld || this.#reported.get(title) === text) return false;
      this.#reported.set(title, text);
      return true;
    });
    if (changed.length > 0) this.#options.onProgress?.(changed.map(toReport));
  }
}

export async function waitForApplications(
  cluster: Cluster,
  options: Timed<WaitForApplicationsOptions>,
): Promise<ApplicationsResult> {
  validateRetryLimit(options.failedPhaseRetryLimit ?? -1);
  const wait = new TreeWait(cluster, options);
  const { assessments, notes, end } = await wait.run().finally(() => wait.close());
  const troubled = end.culprits.flatMap(({ node: { object } }) => (object && isApplication(object) ? object : []));
  const logs = await Promise.all(
    troubled.slice(0, MAX_WITH_LOGS).map((each) => readApplicationLogs(cluster, each, options.signal)),
  );
  const message = [withoutCredentials([end.message, ...notes].join("\n")), ...logs.flat()].join("\n");
  return { outcome: end.outcome, message, applications: assessments.map(toReport) };
}
