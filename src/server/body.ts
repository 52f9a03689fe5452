/** Reads the body of a request. */
import * as z from "zod/mini";
import { parseSettingsField } from "../argo/settings/objects.ts";
import { parseJson } from "../core/json.ts";
import { HttpError } from "./errors.ts";
import type { RequestContext } from "./services.ts";

const MAX_JSON_MIB = 1;

export async function readBytes({ env: { incoming } }: RequestContext, maxMib: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > maxMib * 2 ** 20) throw new HttpError(413, `The body is over ${maxMib} MiB.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** An empty body has no fields. */
export async function readJson(context: RequestContext): Promise<unknown> {
  const value = parseJson((await readBytes(context, MAX_JSON_MIB)).toString().trim() || "{}");
  if (value === undefined) throw new HttpError(400, "The body is not JSON.");
  return value;
}

/** A request's JSON, checked against its schema. */
export async function readBody<T>(context: RequestContext, schema: z.ZodMiniType<T>): Promise<T> {
  return parseSettingsField(schema, await readJson(context), "body");
}

/** A whole number, which protobuf's JSON may write as a text. */
export const WHOLE_NUMBER = z.pipe(z.union([z.int(), z.string().check(z.regex(/^-?\d{1,15}$/))]), z.transform(Number));
