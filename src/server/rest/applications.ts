/** Argo CD's REST API for Applications, under `/api/v1`. */
import { Hono } from "hono";
import { compress } from "hono/compress";
import * as z from "zod/mini";
import { type Application, getSources } from "../../argo/api/application.ts";
import { isPinned } from "../../argo/api/operation.ts";
import type { KubeObject } from "../../core/object.ts";
import { matchesResource } from "../../query/inspect/logs/pods.ts";
import { maskObjects } from "../../query/inspect/manifests.ts";
import { getProjectName } from "../../query/inspect/stand-ins.ts";
import type { AppSnapshot } from "../../query/view/app-detail.ts";
import { listManagedResources, readEvents, readResourceTree } from "../../query/view/argo-resources.ts";
import { maskHelmSecrets } from "../../query/view/helm-values.ts";
import type { QueryScope } from "../../query/view/live-query.ts";
import { withRevisions } from "../../query/view/preview.ts";
import { toApplicationRow } from "../../query/view/rows.ts";
import { Actions } from "../actions.ts";
import { readBody, WHOLE_NUMBER } from "../body.ts";
import { type Action, requirePermission } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { followLog } from "../logs.ts";
import type { RequestContext, ServerEnv, ServerServices } from "../services.ts";
import type { StreamOptions } from "../stream.ts";
import { compileSelection, listProjects, parseName, toApplicationJson } from "./selection.ts";
import { followApplications, formatGatewayError, formatLogEntries, parseLogQuery } from "./streams.ts";

const flag = z.optional(z.boolean());
const text = z.optional(z.string());
const short = z.string().check(z.maxLength(2000));
const forced = z.optional(z.object({ force: flag }));
const PLACE = { appNamespace: text, project: text };

const SYNC = z.object({
  ...PLACE,
  revision: text,
  revisions: z._default(z.array(z.string()), []),
  sourcePositions: z._default(z.array(WHOLE_NUMBER), []),
  dryRun: flag,
  prune: flag,
  strategy: z.optional(z.object({ apply: forced, hook: forced })),
  resources: z._default(z.array(z.object({ group: text, kind: z.string(), name: z.string(), namespace: text })), []),
  manifests: z.optional(z.array(z.string()).check(z.refine((all) => all.length === 0, "is not supported"))),
  infos: z._default(z.array(z.object({ name: short, value: short })).check(z.maxLength(50)), []),
  retryStrategy: z.optional(
    z.object({
      limit: z.optional(WHOLE_NUMBER),
      backoff: z.optional(z.object({ duration: text, factor: z.optional(WHOLE_NUMBER), maxDuration: text })),
      refresh: flag,
    }),
  ),
  syncOptions: z.optional(z.object({ items: z._default(z.array(z.string()), []) })),
});
const ROLLBACK = z.object({ ...PLACE, id: WHOLE_NUMBER, dryRun: flag, prune: flag });

/** A revision for each source, or none if the request names none. A source that it leaves out stays at its own. */
function placeRevisions(
  { spec }: Application,
  asked: Pick<z.infer<typeof SYNC>, "revision" | "revisions" | "sourcePositions">,
): string[] {
  const { revision, revisions, sourcePositions } = asked;
  const sources = getSources(spec);
  if (sourcePositions.length !== revisions.length || sourcePositions.some((each) => each < 1 || each > sources.length))
    throw new HttpError(400, `Each of revisions needs its place in sourcePositions, from 1 to ${sources.length}.`);
  if (revisions.length === 0) return revision && sources.length === 1 ? [revision] : [];
  return sources.map(
    (source, index) => revisions[sourcePositions.indexOf(index + 1)] || source.targetRevision || "HEAD",
  );
}

export function createApplicationRoutes(services: ServerServices, home: string): Hono<ServerEnv> {
  const { viewer, streams } = services;
  const routes = new Hono<ServerEnv>();
  const sendJson = (context: RequestContext, json: string) =>
    context.body(json, 200, { "content-type": "application/json" });
  const stream = ({ req, var: { caller } }: RequestContext, open: StreamOptions["open"]) => {
    const isEventStream = req.header("accept")?.includes("text/event-stream") === true;
    return streams.open({ request: req.raw, caller, isEventStream, formatFailure: formatGatewayError, open });
  };

  /** As in Argo CD, only one who names a project, and has the right there, learns that an Application is not in it. */
  const admit = async (
    context: RequestContext,
    action: Action,
    body: { appNamespace?: string; project?: string } = {},
  ) => {
    const { req } = context;
    const principal = await context.var.caller.identify();
    const target = parseName(req.param("name") ?? "", body.appNamespace || req.query("appNamespace") || home);
    const [project] = body.project ? [body.project] : listProjects(req);
    if (project) requirePermission(principal, action, { ...target, project });
    const actions = new Actions(services, principal, target);
    const application = await actions.read(action).catch((error: unknown) => {
      if (!project || !(error instanceof HttpError)) throw error;
    });
    if (!application || (project && getProjectName(application) !== project))
      throw new HttpError(404, `applications.argoproj.io "${target.name}" not found`);
    return { principal, actions, application, row: toApplicationRow(application) };
  };

  const readSnapshot = async <T>(
    context: RequestContext,
    read: (snapshot: AppSnapshot, scope: QueryScope) => Promise<T>,
  ) => {
    const { principal, row } = await admit(context, "get");
    return viewer.host.read(async (scope) => {
      const snapshot = await scope.use(viewer.queryApp(row));
      requirePermission(principal, "get", snapshot.row);
      return read(snapshot, scope);
    }, context.req.raw.signal);
  };

  routes.get("/applications", compress(), async (context) => {
    const [select, principal] = [compileSelection(context.req), await context.var.caller.identify()];
    const overview = await viewer.host.read((scope) => scope.use(viewer.overview), context.req.raw.signal);
    const items = [...select(overview, principal).values()].sort((a, b) =>
      a.metadata.name < b.metadata.name ? -1 : 1,
    );
    const resourceVersion = items.reduce((most, { metadata }) => Math.max(most, Number(metadata.resourceVersion)), 0);
    return sendJson(
      context,
      `{"metadata":{"resourceVersion":"${resourceVersion}"},"items":[${items.map(toApplicationJson).join()}]}`,
    );
  });

  routes.get("/stream/applications", (context) => stream(context, followApplications(viewer, context.req)));

  routes.get("/applications/:name", async (context) => {
    const { actions, application } = await admit(context, "get");
    const refresh = context.req.query("refresh");
    return sendJson(
      context,
      toApplicationJson(refresh ? await actions.refresh(refresh === "hard" ? "hard" : "normal") : application),
    );
  });

  routes.post("/applications/:name/sync", async (context) => {
    const body = await readBody(context, SYNC);
    const { actions, application } = await admit(context, "sync", body);
    const synced = await actions.sync({
      revisions: placeRevisions(application, body),
      ...{ prune: body.prune, dryRun: body.dryRun, retry: body.retryStrategy, syncStrategy: body.strategy },
      resources: body.resources.length > 0 ? body.resources : undefined,
      syncOptions: body.syncOptions?.items,
      // Those are orders to the controller.
      info: body.infos.filter(({ name }) => !name.startsWith("fairlead.dev/")),
    });
    return sendJson(context, toApplicationJson(synced));
  });

  routes.post("/applications/:name/rollback", async (context) => {
    const body = await readBody(context, ROLLBACK);
    const { actions } = await admit(context, "rollback", body);
    return sendJson(context, toApplicationJson(await actions.rollBack(body)));
  });

  routes.delete("/applications/:name/operation", async (context) => {
    await (await admit(context, "sync")).actions.terminate();
    return context.json({});
  });

  routes.get("/applications/:name/manifests", async (context) => {
    const { req } = context;
    const { principal, application, row } = await admit(context, "get");
    const [revision, named] = [req.query("revision"), req.queries("revisions") ?? []];
    const sourcePositions = (req.queries("sourcePositions") ?? []).map(Number);
    const revisions = placeRevisions(application, { revision, revisions: named, sourcePositions });
    // Anyone may push a branch or open a pull request, and a render runs its charts and plugins.
    if (isPinned(application, { revisions })) requirePermission(principal, "sync", row);
    const wanted = withRevisions(application, getSources(application.spec), revisions);
    const {
      manifests,
      secrets,
      revisions: rendered,
    } = await services.render((signal) =>
      viewer.access.withRender(wanted, signal, async (sources) => sources.rendered),
    );
    const shown = maskObjects(
      manifests.map(({ object }) => object),
      secrets,
    );
    return context.json({
      manifests: shown.map((each) => JSON.stringify(maskHelmSecrets(each))),
      revision: rendered[0],
    });
  });

  routes.get("/applications/:name/managed-resources", async (context) => {
    const { application } = await admit(context, "get");
    const all = await services.render((signal) =>
      viewer.access.withRender(application, signal, (sources) => listManagedResources(sources, application, signal)),
    );
    const { group, kind, namespace, name } = context.req.query();
    return context.json({ items: all.filter((each) => matchesResource(each, { group, kind, namespace, name })) });
  });

  routes.get("/applications/:name/resource-tree", async (context) =>
    context.json({ nodes: await readSnapshot(context, readResourceTree) }),
  );

  routes.get("/applications/:name/events", async (context) => {
    const { resourceName, resourceNamespace, resourceUID } = context.req.query();
    const isWanted = ({ metadata: { name, namespace, uid } }: KubeObject): boolean =>
      resourceUID
        ? uid === resourceUID
        : name === resourceName && (!resourceNamespace || namespace === resourceNamespace);
    const items = await readSnapshot(context, (snapshot, scope) =>
      readEvents(snapshot, resourceName || resourceUID ? isWanted : undefined, scope),
    );
    if (!items) throw new HttpError(400, "That object is not part of the Application.");
    return context.json({ metadata: {}, items });
  });

  routes.on("GET", ["/applications/:name/logs", "/applications/:name/pods/:pod/logs"], async (context) => {
    const { row } = await admit(context, "logs");
    return stream(context, followLog(viewer, row, parseLogQuery(context.req), formatLogEntries));
  });
  return routes;
}
