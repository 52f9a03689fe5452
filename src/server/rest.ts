/** Serves Argo CD's API as REST. A call's request is its query, its path and its body together, as with gRPC's gateway. */
import { Hono } from "hono";
import { compress } from "hono/compress";
import { type Fields, getFields, toUnsortedJson } from "../core/json.ts";
import * as applications from "./api/applications.ts";
import { type ApiServices, type Call, openCall } from "./api/call.ts";
import * as edits from "./api/edits.ts";
import * as session from "./api/session.ts";
import * as settings from "./api/settings.ts";
import * as streams from "./api/streams.ts";
import { clearSession, storeSession } from "./auth/cookies.ts";
import { readJson } from "./body.ts";
import type { Failure } from "./errors.ts";
import type { RequestContext, ServerEnv } from "./services.ts";

/** `body` is the request's field that the body fills, or `*` for all of them. */
type Route = readonly [method: string, path: string, call: Call, body?: string];

const APPLICATION = "/v1/applications/:name";

const ROUTES: readonly Route[] = [
  ["GET", "/version", settings.getVersion],
  ["GET", "/v1/settings", settings.getSettings],
  ["GET", "/v1/projects/:name", settings.getProject],
  ["GET", "/v1/session/userinfo", session.getUserInfo],
  ["GET", "/v1/applications", applications.listApplications],
  ["POST", "/v1/applications", edits.createApplication, "application"],
  ["GET", "/v1/stream/applications", streams.watchApplications],
  ["GET", APPLICATION, applications.getApplication],
  ["PUT", APPLICATION, edits.updateApplication, "application"],
  ["PUT", `${APPLICATION}/spec`, edits.updateSpec, "spec"],
  ["DELETE", APPLICATION, edits.deleteApplication],
  ["POST", `${APPLICATION}/sync`, applications.syncApplication, "*"],
  ["POST", `${APPLICATION}/rollback`, applications.rollBackApplication, "*"],
  ["DELETE", `${APPLICATION}/operation`, applications.terminateOperation],
  ["GET", `${APPLICATION}/manifests`, applications.getManifests],
  ["GET", `${APPLICATION}/events`, applications.listEvents],
  ["GET", `${APPLICATION}/logs`, streams.followLogs],
  ["GET", `${APPLICATION}/pods/:podName/logs`, streams.followLogs],
  ["GET", "/v1/applications/:applicationName/managed-resources", applications.listManagedResources],
  ["GET", "/v1/applications/:applicationName/resource-tree", applications.getResourceTree],
];

async function readRequest(context: RequestContext, body: string | undefined): Promise<Fields> {
  const query = Object.entries(context.req.queries()).flatMap(([name, all]) => {
    const values = all.filter(Boolean);
    return values.length === 0 ? [] : [[name, values.length > 1 ? values : values[0]]];
  });
  const given = body && (await readJson(context));
  const fromBody = body === "*" ? getFields(given) : body && { [body]: given };
  return { ...Object.fromEntries(query), ...fromBody, ...context.req.param() };
}

const formatFailure = ({ status, code, message }: Failure): string =>
  JSON.stringify({ error: { grpc_code: code, http_code: status, message } });

/** The routes under `/api`. */
export function createRestRoutes(services: ApiServices): Hono<ServerEnv> {
  const routes = new Hono<ServerEnv>().use("/v1/applications", compress());
  for (const [method, path, call, body] of ROUTES) {
    routes.on(method, path, async (context) => {
      const callContext = await openCall(services, context, call);
      const request = await readRequest(context, body);
      if ("answer" in call) {
        const json = toUnsortedJson(await call.answer(request, callContext));
        return context.body(json, 200, { "content-type": "application/json" });
      }
      return services.streams.respond({
        ...{ request: context.req.raw, caller: callContext.caller, source: await call.open(request, callContext) },
        isEventStream: context.req.header("accept")?.includes("text/event-stream") === true,
        formatEvent: (result) => toUnsortedJson({ result }),
        formatFailure,
      });
    });
  }
  // A browser keeps its session in a cookie.
  routes.post("/v1/session", async (context) => {
    const callContext = await openCall(services, context, session.createSession);
    const { token } = await session.createSession.answer(getFields(await readJson(context)), callContext);
    storeSession(context, token);
    return context.json({ token });
  });
  routes.delete("/v1/session", (context) => {
    clearSession(context);
    return context.json({ token: "" });
  });
  return routes;
}
