/** The calls that read an Application, or ask its controller for an operation. */
import * as z from "zod/mini";
import { type Application, getSources } from "../../argo/api/application.ts";
import { isPinned } from "../../argo/api/operation.ts";
import { FairleadError } from "../../core/errors.ts";
import { toUnsortedJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { matchesResource } from "../../query/inspect/logs/pods.ts";
import { maskObjects } from "../../query/inspect/manifests.ts";
import type { RenderedSources } from "../../query/view/access.ts";
import type { AppSnapshot } from "../../query/view/app-detail.ts";
import {
  type ManagedResource,
  readEvents,
  readManagedResources,
  readResourceTree,
} from "../../query/view/argo-resources.ts";
import { maskHelmSecrets } from "../../query/view/helm-values.ts";
import type { QueryScope } from "../../query/view/live-query.ts";
import { withRevisions } from "../../query/view/preview.ts";
import { WHOLE_NUMBER } from "../body.ts";
import { requirePermission } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { type CallContext, defineCall, FLAG, listOf, NUMBER, TEXT } from "./call.ts";
import {
  APP_QUERY,
  APP_SCOPE,
  authorizeApplication,
  compileSelection,
  SELECTION,
  toShownApplication,
} from "./selection.ts";

export const listApplications = defineCall(SELECTION, async (request, { services, caller, signal }) => {
  const { viewer } = services;
  const [select, principal] = [compileSelection(request, services), await caller.identify()];
  const { entries } = await viewer.host.read((scope) => scope.use(viewer.overview), signal);
  const items = [...select(entries, principal).values()].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const latest = items.reduce((most, { metadata }) => Math.max(most, Number(metadata.resourceVersion)), 0);
  return { metadata: { resourceVersion: String(latest) }, items: items.map(toShownApplication) };
});

export const getApplication = defineCall(z.extend(APP_QUERY, { refresh: TEXT }), async (request, context) => {
  const { actions, application } = await authorizeApplication(context, request, "get");
  const { refresh } = request;
  return toShownApplication(refresh ? await actions.refresh(refresh === "hard" ? "hard" : "normal") : application);
});

export const REVISIONS = z.extend(APP_QUERY, {
  revision: TEXT,
  revisions: listOf(z.string()),
  sourcePositions: listOf(WHOLE_NUMBER),
});

/** A revision for each source, or none if the request names none. A source that it leaves out stays at its own. */
function placeRevisions({ spec }: Application, request: z.infer<typeof REVISIONS>): string[] {
  const { revision, revisions, sourcePositions } = request;
  const sources = getSources(spec);
  if (sourcePositions.length !== revisions.length || sourcePositions.some((each) => each < 1 || each > sources.length))
    throw new HttpError(400, `Each of revisions needs its place in sourcePositions, from 1 to ${sources.length}.`);
  if (revisions.length === 0) return revision && sources.length === 1 ? [revision] : [];
  return sources.map(
    (source, index) => revisions[sourcePositions.indexOf(index + 1)] || source.targetRevision || "HEAD",
  );
}

const short = z.string().check(z.maxLength(2000));
const forced = z.optional(z.object({ force: FLAG }));
const LOCAL =
  "is not supported, since a sync deploys what is in the repository. Push the change, and sync its revision";

const SYNC = z.extend(REVISIONS, {
  dryRun: FLAG,
  prune: FLAG,
  strategy: z.optional(z.object({ apply: forced, hook: forced })),
  resources: listOf(z.object({ group: TEXT, kind: z.string(), name: z.string(), namespace: TEXT })),
  manifests: z.optional(z.array(z.string()).check(z.refine((all) => all.length === 0, LOCAL))),
  infos: z._default(z.array(z.object({ name: short, value: short })).check(z.maxLength(50)), []),
  retryStrategy: z.optional(
    z.object({
      limit: NUMBER,
      backoff: z.optional(z.object({ duration: TEXT, factor: NUMBER, maxDuration: TEXT })),
      refresh: FLAG,
    }),
  ),
  syncOptions: z.optional(z.object({ items: listOf(z.string()) })),
});

/** Pipelines look for Argo CD's words, to know that they may try again. */
function rethrowAsArgoCd(error: unknown): never {
  if (!(error instanceof FairleadError) || error.code !== "locked") throw error;
  throw new FairleadError("locked", "another operation is already in progress. Wait for it, or terminate it.");
}

export const syncApplication = defineCall(SYNC, async (request, context) => {
  const { actions, application } = await authorizeApplication(context, request, "sync");
  const { prune, dryRun, resources } = request;
  const syncing = actions.sync({
    revisions: placeRevisions(application, request),
    ...{ prune, dryRun, retry: request.retryStrategy, syncStrategy: request.strategy },
    resources: resources.length > 0 ? resources : undefined,
    syncOptions: request.syncOptions?.items,
    // An operation lasts until its rollout is healthy, so a sync after an edit or a push would often meet an automated one.
    supersedesAutomated: true,
    // Those are orders to the controller.
    info: request.infos.filter(({ name }) => !name.startsWith("fairlead.dev/")),
  });
  return toShownApplication(await syncing.catch(rethrowAsArgoCd));
});

const ROLLBACK = z.extend(APP_QUERY, { id: WHOLE_NUMBER, dryRun: FLAG, prune: FLAG });

export const rollBackApplication = defineCall(ROLLBACK, async (request, context) => {
  const { actions } = await authorizeApplication(context, request, "rollback");
  return toShownApplication(await actions.rollBack(request).catch(rethrowAsArgoCd));
});

export const terminateOperation = defineCall(APP_QUERY, async (request, context) => {
  await (await authorizeApplication(context, request, "sync")).actions.terminate();
  return {};
});

/** Renders an Application's sources, at the revisions that a request names. */
export async function withRequestedRender<T>(
  request: z.infer<typeof REVISIONS>,
  context: CallContext,
  use: (sources: RenderedSources, stored: Application, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { viewer, render } = context.services;
  const { principal, application, row } = await authorizeApplication(context, request, "get");
  const revisions = placeRevisions(application, request);
  // Anyone may push a branch or open a pull request, and a render runs its charts and plugins.
  if (isPinned(application, { revisions })) requirePermission(principal, "sync", row);
  const wanted = withRevisions(application, getSources(application.spec), revisions);
  return render((signal) => viewer.access.withRender(wanted, signal, (sources) => use(sources, application, signal)));
}

export const getManifests = defineCall(REVISIONS, async (request, context) => {
  const { manifests, secrets, revisions } = await withRequestedRender(request, context, async (each) => each.rendered);
  const shown = maskObjects(
    manifests.map(({ object }) => object),
    secrets,
  );
  return { manifests: maskHelmSecrets(shown).map(toUnsortedJson), revision: revisions[0] };
});

/** Here `name` is that of an object. */
export const RESOURCES = z.object({
  ...APP_SCOPE,
  ...{ applicationName: z.string(), group: TEXT, kind: TEXT, namespace: TEXT, name: TEXT },
});

/** As in Argo CD, hooks are not among them. */
export async function findManagedResources(request: z.infer<typeof RESOURCES>, context: CallContext) {
  const { viewer, render } = context.services;
  const { application } = await authorizeApplication(context, { ...request, name: request.applicationName }, "get");
  const all = await render((signal) =>
    viewer.access.withRender(application, signal, (sources) => readManagedResources(sources, application, signal)),
  );
  return { application, resources: all.filter(({ ref, isHook }) => !isHook && matchesResource(ref, request)) };
}

export const listManagedResources = defineCall(RESOURCES, async (request, context) => ({
  items: (await findManagedResources(request, context)).resources.map(toResourceDiff),
}));

/** Argo CD has each state as JSON in a text. */
export function toResourceDiff({ ref, target, live, before, after, isModified }: ManagedResource) {
  const format = (state: object | undefined): string => toUnsortedJson(state ?? null);
  return {
    ...{ ...ref, targetState: format(target), liveState: format(live) },
    ...{ normalizedLiveState: format(before), predictedLiveState: format(after), modified: isModified },
  };
}

async function readSnapshot<T>(
  request: z.infer<typeof APP_QUERY>,
  context: CallContext,
  read: (snapshot: AppSnapshot, scope: QueryScope) => Promise<T>,
): Promise<T> {
  const { viewer } = context.services;
  const { principal, row } = await authorizeApplication(context, request, "get");
  return viewer.host.read(async (scope) => {
    const snapshot = await scope.use(viewer.queryApp(row));
    requirePermission(principal, "get", snapshot.row);
    return read(snapshot, scope);
  }, context.signal);
}

export const getResourceTree = defineCall(RESOURCES, async (request, context) => ({
  nodes: await readSnapshot({ ...request, name: request.applicationName }, context, readResourceTree),
}));

const EVENTS = z.extend(APP_QUERY, { resourceName: TEXT, resourceNamespace: TEXT, resourceUID: TEXT });

export const listEvents = defineCall(EVENTS, async (request, context) => {
  const { resourceName, resourceNamespace, resourceUID } = request;
  const isWanted = ({ metadata: { name, namespace, uid } }: KubeObject): boolean =>
    resourceUID
      ? uid === resourceUID
      : name === resourceName && (!resourceNamespace || namespace === resourceNamespace);
  const items = await readSnapshot(request, context, (snapshot, scope) =>
    readEvents(snapshot, resourceName || resourceUID ? isWanted : undefined, scope),
  );
  if (!items) throw new HttpError(400, "That object is not part of the Application.");
  return { metadata: {}, items };
});
