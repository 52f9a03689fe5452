/** The routes that the page calls, as `query/view/protocol.ts` lists them. */
import { Hono } from "hono";
import * as z from "zod/mini";
import { hashSpec } from "../../argo/status/staleness.ts";
import { memoize } from "../../core/collections.ts";
import type { AppTarget } from "../../query/view/model.ts";
import { readPreview } from "../../query/view/preview.ts";
import type { LogUpdate, StreamEvent, SyncPreview } from "../../query/view/protocol.ts";
import { toTargetKey } from "../../query/view/rows.ts";
import { Actions } from "../actions.ts";
import { readBody, WHOLE_NUMBER } from "../body.ts";
import { type AccessSubject, type Action, requirePermission } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { followLog, type LogBatch } from "../logs.ts";
import type { RequestContext, ServerEnv, ServerServices } from "../services.ts";
import type { StreamSource } from "../stream.ts";
import { followApp, followResource, followRows, formatFailure, toPageJson } from "./views.ts";

const APP = "/:type/:namespace/:name";
const TARGET = z.object({
  type: z.enum(["app", "application", "applicationset"]),
  namespace: z.string().check(z.regex(/^[a-z0-9-]{1,63}$/)),
  name: z.string().check(z.regex(/^[a-z0-9][a-z0-9.-]{0,252}$/)),
});
const SYNC = z.object({
  revisions: z.array(z.string()).check(z.minLength(1)),
  specHash: z.string(),
  prune: z.boolean(),
});
const ROLLBACK = z.object({ id: WHOLE_NUMBER, prune: z.boolean() });

const FIRST_LINES = 500;

function parseTarget({ req }: RequestContext): AppTarget {
  const { data } = TARGET.safeParse(req.param());
  if (!data) throw new HttpError(404, "There is nothing at this address.");
  return data;
}

function formatLogBatch({ lines, note, isEnd }: LogBatch): string[] {
  const shown = lines.map(({ pod, container, time = "", text }) => ({ pod, container, time, text }));
  return [toPageJson({ type: "value", value: { lines: shown, note, isEnd } } satisfies StreamEvent<LogUpdate>)];
}

export function createPageRoutes(services: ServerServices): Hono<ServerEnv> {
  const { viewer, streams } = services;
  const routes = new Hono<ServerEnv>();
  const previews = new Map<string, Promise<SyncPreview>>();
  const stream = ({ req, var: { caller } }: RequestContext, source: StreamSource) =>
    streams.respond({ request: req.raw, caller, source, isEventStream: true, formatEvent: String, formatFailure });
  const act = async (context: RequestContext) =>
    new Actions(services, await context.var.caller.identify(), parseTarget(context));

  /** Checks a right by the shared list, so that to look costs the API server nothing. */
  const admit = async (context: RequestContext, action: Action): Promise<AppTarget & AccessSubject> => {
    const [target, principal] = [parseTarget(context), await context.var.caller.identify()];
    if (!viewer.access.isShared) return target;
    const { entries } = await viewer.host.read((scope) => scope.use(viewer.overview), context.req.raw.signal);
    const row = entries.get(toTargetKey(target))?.row;
    requirePermission(principal, action, row);
    return { ...target, project: row?.project };
  };

  routes.get("/apps", (context) => stream(context, followRows(viewer)));
  routes.get(APP, async (context) => stream(context, followApp(viewer, await admit(context, "get"))));
  routes.get(`${APP}/object`, async (context) =>
    stream(context, followResource(viewer, await admit(context, "get"), context.req.query("key") ?? "")),
  );
  routes.get(`${APP}/logs`, async (context) => {
    const target = await admit(context, "logs");
    const { key = "", container, previous } = context.req.query();
    const snapshot = await viewer.host.read((scope) => scope.use(viewer.queryApp(target)), context.req.raw.signal);
    const resource = snapshot.detail.nodes.find((node) => node.key === key && !node.target)?.ref;
    if (!resource) throw new HttpError(404, "That object is no longer part of this app.");
    const options = { resource, container: container || undefined, previous: previous === "true" };
    return stream(context, followLog(viewer, target, { ...options, follow: true, tail: FIRST_LINES }, formatLogBatch));
  });
  routes.get(`${APP}/preview`, async (context) => {
    const target = parseTarget(context);
    const { data: id, success } = z.optional(WHOLE_NUMBER).safeParse(context.req.query("history"));
    if (!success || target.type !== "application")
      throw new HttpError(400, "Only an Application's sync or history has a preview.");
    const application = await (await act(context)).read(
      id === undefined || !viewer.access.isShared ? "get" : "rollback",
    );
    const key = [application.metadata.uid, hashSpec(application), id].join();
    const read = () => services.render((signal) => readPreview(viewer.access, application, id, signal));
    const preview = await memoize(previews, key, () => read().finally(() => previews.delete(key)));
    return context.body(toPageJson(preview), 200, { "content-type": "application/json" });
  });

  const actions: Record<string, (own: Actions, context: RequestContext) => Promise<unknown>> = {
    refresh: (own) => own.refresh("normal"),
    sync: async (own, context) => own.sync(await readBody(context, SYNC)),
    rollback: async (own, context) => own.rollBack(await readBody(context, ROLLBACK)),
    terminate: (own) => own.terminate(),
    confirm: (own) => own.confirmPruning(),
    pause: (own) => own.setPaused(true),
    resume: (own) => own.setPaused(false),
  };
  for (const [name, run] of Object.entries(actions)) {
    routes.post(`${APP}/${name}`, async (context) => {
      await run(await act(context), context);
      return context.json({});
    });
  }
  return routes;
}
