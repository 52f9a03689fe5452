import { gunzipSync } from "node:zlib";
import type { TestApp } from "./app.ts";

export const RECORD = "Secret/fairlead.shop";
export const LOCK = "Lease/fairlead.shop";

/** A record that has no parts, decoded without the engine's help. */
export async function recordOf(app: TestApp) {
  const { data } = await app.find(RECORD);
  const head = JSON.parse(Buffer.from(data.head, "base64").toString());
  return { ...head, ...JSON.parse(gunzipSync(Buffer.from(data.body, "base64")).toString()) };
}
