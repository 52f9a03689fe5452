/** A call of Argo CD's API, whatever carries it. REST and gRPC each turn a request into JSON, and hand it to one of these. */
import * as z from "zod/mini";
import { parseSettingsField } from "../../argo/settings/objects.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import type { Fields } from "../../core/json.ts";
import type { Authenticator, Credentials } from "../auth/authenticator.ts";
import { readCredentials } from "../auth/cookies.ts";
import { WHOLE_NUMBER } from "../body.ts";
import type { Caller } from "../caller.ts";
import type { RequestContext, ServerServices } from "../services.ts";
import type { StreamSource } from "../stream.ts";
import type { RecentDeletions } from "./deletions.ts";

export interface ApiServices extends ServerServices {
  readonly auth: Authenticator;
  readonly namespaces: readonly [string, ...string[]];
  readonly settings: Pick<ControllerSettings, "resolveProject">;
  readonly deletions: RecentDeletions;
}

export interface CallContext {
  readonly services: ApiServices;
  readonly credentials: Credentials;
  readonly caller: Caller;
  readonly signal: AbortSignal;
  /** A spec as this client would send it back unchanged. What that leaves out is not the client's to remove. */
  toClientView(spec: object): object;
}

export interface UnaryCall<Response extends object = object> {
  /** Whether it answers with no login. */
  readonly isPublic?: boolean;
  answer(request: Fields, context: CallContext): Promise<Response>;
}

export interface StreamCall {
  open(request: Fields, context: CallContext): Promise<StreamSource<object>>;
}

export type Call = UnaryCall | StreamCall;

/** `sent` is the request as it came, with its nulls and its unknown fields. */
type Answer<Request, Response> = (request: Request, context: CallContext, sent: Fields) => Response | Promise<Response>;

export function defineCall<Request, Response extends object>(
  schema: z.ZodMiniType<Request>,
  answer: Answer<Request, Response>,
): UnaryCall<Response> {
  return { answer: async (sent, context) => answer(parseSettingsField(schema, sent, "request"), context, sent) };
}

export const definePublicCall: typeof defineCall = (schema, answer) => ({
  ...defineCall(schema, answer),
  isPublic: true,
});

export function defineStream<Request>(
  schema: z.ZodMiniType<Request>,
  open: Answer<Request, StreamSource<object>>,
): StreamCall {
  return { open: async (sent, context) => open(parseSettingsField(schema, sent, "request"), context, sent) };
}

/** Checks the login, unless the call is public, before anything else of the request is read. */
export async function openCall(services: ApiServices, context: RequestContext, call: Call): Promise<CallContext> {
  const credentials = readCredentials(context);
  const caller = services.auth.createCaller(credentials);
  if (!("isPublic" in call && call.isPublic)) await caller.identify();
  return { services, credentials, caller, signal: context.req.raw.signal, toClientView: (spec) => spec };
}

/* The fields of requests. In a query every value is a text, and a list of one item is that item. */

export const TEXT = z.optional(z.string());
export const FLAG = z.optional(z.union([z.boolean(), z.stringbool()]));
export const NUMBER = z.optional(WHOLE_NUMBER);

export function listOf<T>(item: z.ZodMiniType<T>) {
  const toList = z.transform((given: unknown): unknown => [given ?? []].flat());
  return z.pipe(z.optional(z.unknown()), z.pipe(toList, z.array(item)));
}
