/** Reviews one Application on its cluster. */

import type { Application } from "../../argo/api/application.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { toJson } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import type { Redact } from "../../core/redact.ts";
import type { SyncReview } from "../../engine/review.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { reviewApplication } from "../../query/inspect/diff.ts";
import type { ApplicationInspector, InspectedApplication } from "../../query/inspect/inspector.ts";
import { getProjectName } from "../../query/inspect/stand-ins.ts";
import type { AppSnapshot } from "../app-snapshot.ts";
import { hasCascade } from "../deletion.ts";
import { formatOwner } from "../fleet.ts";
import type { EntryTest } from "../objects.ts";
import { type AppPair, getClusterKey } from "../ownership.ts";
import { findCascadeKeepReason, findPruneKeepReason } from "../removals.ts";
import type { ApplicationPreview, ControllerName, HookRun, PreviewFinding } from "../report.ts";
import { findManualReason } from "../sync.ts";
import { judgeRefusal, judgeRenderFailure, listStanding } from "./blame.ts";
import { changesSettings, listComingApis, type OfflinePreview, type PendingChange } from "./change.ts";
import { createConcealer, NO_CONCEALER } from "./concealment.ts";
import { describeUnchecked, describeUntried, listObstacles, subtractBase } from "./findings.ts";
import { findController, readLiveApplication, withLiveState } from "./fleet.ts";
import { createUncertaintyTest, describeDrift, listDrift, listHookRuns, listRemovals, listWrites } from "./objects.ts";
import { type QuotaClaim, readQuotaClaims } from "./quotas.ts";
import { findAbsentReferences } from "./references.ts";
import { findRefusals } from "./refusals.ts";
import { type LiveRender, renderOnCluster } from "./render.ts";

export interface ReviewContext extends OfflinePreview {
  readonly inspector: ApplicationInspector;
  /** The cluster that has the Applications, and the controller's namespace there. */
  readonly cluster: Cluster;
  readonly controllerNamespace: string;
  readonly signal: AbortSignal;
  readonly hasOwnEntry: EntryTest;
  getPending(app: AppPair, snapshot: AppSnapshot): PendingChange;
}

export interface ReviewedApplication {
  /** Undefined if the change makes no difference to it after all. */
  readonly preview?: ApplicationPreview;
  readonly controller?: ControllerName;
  readonly claims?: readonly QuotaClaim[];
  /** Hides what the cluster has shown to be secret. The findings have not been through it yet. */
  readonly mask?: Redact;
}

/** One side, rendered with the cluster's answers. */
interface RenderedSide extends LiveRender {
  readonly inspected: InspectedApplication;
}

const EARLY_OBJECTS =
  "Admission takes the objects of a namespace or a CRD that this change brings, which cannot be tried yet.";

const MADE_UP_VALUES = "The clusters have the values of the encrypted files, which are not decrypted here.";

/** The preview so far, or an empty one for an app in which nothing showed without the cluster. */
export function getPreview({ previews }: OfflinePreview, app: AppPair, snapshot: AppSnapshot): ApplicationPreview {
  const { name, member } = app;
  const owner = member.head && formatOwner(member.head);
  const manualReason = findManualReason(snapshot.application);
  const lists = { fields: [], objects: [], hooks: [], files: [], encryptedFiles: [], findings: [] };
  const { destination, manifest } = snapshot;
  return (
    previews.get(app) ?? {
      name,
      change: "changed",
      origin: manifest.origin,
      owner,
      destination,
      manualReason,
      ...lists,
    }
  );
}

export function withFindings(preview: ApplicationPreview, more: readonly PreviewFinding[]): ApplicationPreview {
  return { ...preview, findings: [...preview.findings, ...more] };
}

const hasFailure = ({ findings }: ApplicationPreview): boolean =>
  findings.some(({ severity }) => severity === "failure");
const listDeclared = (snapshot: AppSnapshot | undefined): ObjectRef[] => snapshot?.objects?.map(({ ref }) => ref) ?? [];
const toText = (manifests: readonly Manifest[] = []): string =>
  manifests
    .map(({ object }) => toJson(object))
    .sort()
    .join();

/** Gives an error that says that the controller would refuse the Application, and throws any other. */
function requireRefusal(error: unknown): FairleadError {
  if (error instanceof FairleadError && ["input", "refused"].includes(error.code)) return error;
  throw error;
}

const ignoreRefusal = (error: unknown): undefined => void requireRefusal(error);

class ApplicationReview {
  readonly #context: ReviewContext;
  readonly #app: AppPair;
  readonly #snapshot: AppSnapshot;
  readonly #live: Application | undefined;
  readonly #offline: ApplicationPreview;
  readonly #pending: PendingChange;

  constructor(context: ReviewContext, app: AppPair, snapshot: AppSnapshot, live: Application | undefined) {
    this.#context = context;
    this.#app = app;
    this.#snapshot = snapshot;
    this.#live = live;
    this.#offline = getPreview(context, app, snapshot);
    this.#pending = context.getPending(app, snapshot);
  }

  /** Whether a deletion cascades is up to the finalizer that the cluster's Application has. */
  async reviewDeletion(): Promise<ReviewedApplication> {
    const [live, offline] = [this.#live, this.#offline];
    if (!live) return { preview: withFindings(offline, [describeUnchecked("The cluster has no such Application.")]) };
    const [had, has] = [this.#snapshot.application, live].map(hasCascade);
    const cascades = had === has ? offline.cascades : has;
    const inspected = await this.#context.inspector.open(live);
    const options = { isDeletion: true, listed: listDeclared(this.#snapshot), signal: this.#context.signal };
    const review = await reviewApplication(inspected, { manifests: [], secrets: [] }, options);
    const keepReason = findCascadeKeepReason(cascades);
    const objects = [
      ...listRemovals(review, offline.objects, { action: "delete", keepReason }),
      ...this.#listUnseen(review),
    ];
    return {
      preview: withFindings(
        { ...offline, cascades, objects },
        describeUntried(review.unread, [], offline.destination.namespace),
      ),
    };
  }

  async reviewSync(): Promise<ReviewedApplication> {
    const { inspector, controllerNamespace, signal } = this.#context;
    const inspected = await inspector
      .open(withLiveState(this.#snapshot, this.#live, controllerNamespace))
      .catch(requireRefusal);
    if (inspected instanceof FairleadError) return this.#describeRefusal(inspected.message);
    await inspected.target.cluster.readCatalog({ signal });
    const [head, base] = await Promise.all([this.#renderHead(inspected), this.#renderBase()]);
    if (!head?.manifests) return this.#describeUnrendered(head, base);
    const isSame = toText(head.manifests) === toText(base?.manifests);
    if (isSame && !this.#context.previews.has(this.#app)) return {};
    return this.#compare(head, base?.manifests && base, isSame);
  }

  get #isProjectChanging(): boolean {
    return changesSettings(this.#context.sides, getProjectName(this.#snapshot.application));
  }

  #openBase(): Promise<InspectedApplication | undefined> | undefined {
    const { inspector, controllerNamespace } = this.#context;
    const { base } = this.#app;
    const isHere = base && getClusterKey(this.#app, base) === getClusterKey(this.#app, this.#snapshot);
    return isHere
      ? inspector.open(withLiveState(base, this.#live, controllerNamespace)).catch(ignoreRefusal)
      : undefined;
  }

  async #describeRefusal(message: string): Promise<ReviewedApplication> {
    if (hasFailure(this.#offline)) return { preview: this.#offline };
    const hasBaseHere = this.#app.base !== undefined && !this.#offline.previousDestination;
    const [base, lacksSecrets] = await Promise.all([
      hasBaseHere ? this.#openBase() : undefined,
      this.#context.inspector.lacksSecrets(),
    ]);
    const finding = judgeRefusal(message, {
      isBaseRefused: hasBaseHere && !base,
      isProjectChanging: this.#isProjectChanging,
      lacksSecrets,
    });
    return { preview: withFindings(this.#offline, [finding]) };
  }

  #describeUnrendered(head: RenderedSide | undefined, base: RenderedSide | undefined): ReviewedApplication {
    const offline = this.#offline;
    if (!head?.failure || !this.#snapshot.objects) return { preview: offline };
    const mayClear =
      this.#pending.mayBringMore || this.#isProjectChanging || head.inspected.resolved.valuesFrom.length > 0;
    const facts = { isBaseRendered: base?.manifests !== undefined, mayClear, origin: offline.origin };
    return { preview: withFindings(offline, [judgeRenderFailure(head.failure, facts)]) };
  }

  async #renderHead(inspected: InspectedApplication): Promise<RenderedSide | undefined> {
    const { rendered, sides, inspector, signal } = this.#context;
    const request = rendered.get(this.#app)?.head;
    // A branch that names another project does not get that project's lookups before it is merged.
    const hasMoved = this.#live && getProjectName(this.#live) !== getProjectName(inspected.application);
    const forbids = this.#live && hasMoved ? (await inspector.openDestination(this.#live)).forbids : undefined;
    const comingApis = listComingApis(this.#pending);
    return (
      request && {
        inspected,
        ...(await renderOnCluster({ inspected, files: sides.head.files, request, comingApis, forbids, signal })),
      }
    );
  }

  async #renderBase(): Promise<RenderedSide | undefined> {
    const { rendered, sides, signal } = this.#context;
    const [request, inspected] = [rendered.get(this.#app)?.base, await this.#openBase()];
    return (
      request &&
      inspected && { inspected, ...(await renderOnCluster({ inspected, files: sides.base.files, request, signal })) }
    );
  }

  /** Dry-runs a side. `isSynced` says that the merge starts a sync, which sets even the fields that a diff ignores. */
  async #try({ inspected: given, manifests = [], secrets, hasMadeUpValues }: RenderedSide, isSynced: boolean) {
    const { signal } = this.#context;
    const arriving = new Set(this.#offline.objects.flatMap(({ ref, movedFrom }) => (movedFrom ? toKey(ref) : [])));
    const isAbandoned = (ref: ObjectRef, owner: string) =>
      arriving.has(toKey(ref)) || given.target.isAbandoned?.(ref, owner) === true;
    const inspected = { ...given, target: { ...given.target, isAbandoned } };
    const options = {
      prune: !findPruneKeepReason(inspected.resolved, manifests.length === 0),
      isAsSync: isSynced,
      listed: listDeclared(this.#app.base),
      signal,
    };
    const review = await reviewApplication(inspected, { manifests, secrets }, options);
    const refusals = await findRefusals({ inspected, review, pending: this.#pending, hasMadeUpValues, signal });
    const absent = findAbsentReferences(review.state.manifests, review.state.live, this.#pending.written);
    return {
      review,
      ...refusals,
      absent,
      obstacles: listObstacles(review, this.#isProjectChanging),
      prunes: options.prune,
    };
  }

  /** The offline changes of which the cluster has told nothing: hooks, and what was not read or is on another cluster. */
  #listUnseen({ unread, refusals }: SyncReview) {
    const { objects, previousDestination: before, destination } = this.#offline;
    const unseen = new Set([...unread, ...refusals.flatMap(({ by, ref }) => (by === "project" ? ref : []))].map(toKey));
    const hasLeft = before !== undefined && before.cluster !== destination.cluster;
    return objects.filter(
      ({ ref, isHook, action }) => isHook || unseen.has(toKey(ref)) || (hasLeft && action === "keep"),
    );
  }

  async #compare(
    side: RenderedSide,
    baseSide: RenderedSide | undefined,
    isSame: boolean,
  ): Promise<ReviewedApplication> {
    const { getRedactor, assumed, hasOwnEntry, signal } = this.#context;
    const [app, offline, { inspected, manifests = [] }] = [this.#app, this.#offline, side];
    const [head, base] = await Promise.all([
      this.#try(side, !isSame),
      baseSide && this.#try(baseSide, !isSame).catch(ignoreRefusal),
    ]);
    const { review } = head;
    const { namespace } = inspected.target.app;

    const known = [app.base, app.head].flatMap((each) => each?.rendered?.output?.manifests ?? []);
    const concealer = side.hasSeenSecrets ? createConcealer(manifests, known) : NO_CONCEALER;
    const redactOffline = getRedactor(app);
    const redact: Redact = (text) => redactOffline(review.redact(text));
    const isUncertain = createUncertaintyTest([review, base?.review], app.random, side.hasMadeUpValues);
    const context = {
      head: review,
      base: base?.review,
      offline: offline.objects,
      redact,
      concealer,
      isUncertain,
      hasOwnEntry,
    };
    const drift = listDrift(context);
    const objects = [
      ...listWrites(context, drift),
      ...listRemovals(review, offline.objects, {
        action: "prune",
        keepReason: findPruneKeepReason(inspected.resolved, manifests.length === 0),
      }),
      ...this.#listUnseen(review),
    ];
    if (objects.length === 0 && !this.#context.previews.has(app)) return {};

    // The offline findings name the same objects, in their own words.
    const isTold = offline.findings.some(({ type }) => type === "forbidden" || type === "shared-resource");
    const found = [
      ...(isTold ? [] : subtractBase(head.obstacles, base?.obstacles)),
      ...subtractBase(head.problems, base?.problems),
      ...subtractBase(head.absent, base?.absent),
      ...describeDrift(drift, namespace),
      ...describeUntried(review.unread, head.untried, namespace),
    ];
    if (side.hasMadeUpValues) assumed.add(MADE_UP_VALUES);
    if (head.hasEarlyObjects) assumed.add(EARLY_OBJECTS);
    const isFullyTried = review.unread.length + head.untried.length === 0;
    const standing = listStanding(offline.findings, {
      wasRendered: this.#snapshot.objects !== undefined,
      isFullyTried,
    });
    const findings = [...standing, ...found];
    const hooks = concealer.conceal(listHookRuns(review, objects, offline.hooks)) as HookRun[];
    const { reader: cluster } = inspected.resolved.projectContext.target;
    const claims = await readQuotaClaims({
      cluster,
      head: review,
      base: base?.review,
      pending: this.#pending,
      prunes: head.prunes,
      signal,
    });
    return {
      preview: { ...offline, objects, hooks, findings },
      claims,
      mask: (text) => concealer.redact(redact(text)),
    };
  }
}

/** It throws a `FairleadError` if a cluster does not answer, or denies what the review cannot do without. */
export async function reviewOnCluster(
  context: ReviewContext,
  app: AppPair,
  snapshot: AppSnapshot,
): Promise<ReviewedApplication> {
  const live = await readLiveApplication(context.cluster, app, snapshot, context);
  const review = new ApplicationReview(context, app, snapshot, live);
  return { ...(await (app.head ? review.reviewSync() : review.reviewDeletion())), controller: findController(live) };
}
