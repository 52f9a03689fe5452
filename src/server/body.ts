/** Reads the JSON of a request. */
import * as z from "zod/mini";
import { parseSettingsField } from "../argo/settings/objects.ts";
import { parseJson } from "../core/json.ts";
import { HttpError } from "./errors.ts";
import type { RequestContext } from "./services.ts";

const MAX_BODY_MIB = 1;

/** A request's body, checked against its schema. An empty one has no fields. */
export async function readBody<T>({ env: { incoming } }: RequestContext, schema: z.ZodMiniType<T>): Promise<T> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_BODY_MIB * 2 ** 20) throw new HttpError(413, `The body is over ${MAX_BODY_MIB} MiB.`);
    chunks.push(chunk);
  }
  const value = parseJson(Buffer.concat(chunks).toString().trim() || "{}");
  if (value === undefined) throw new HttpError(400, "The body is not JSON.");
  return parseSettingsField(schema, value, "body");
}

/** A whole number, which protobuf's JSON may write as a text. */
export const WHOLE_NUMBER = z.pipe(z.union([z.int(), z.string().check(z.regex(/^-?\d{1,15}$/))]), z.transform(Number));
