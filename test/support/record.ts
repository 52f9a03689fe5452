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

/** All that a reader of this namespace's Secrets can get out of them. */
export async function readStoredText(app: TestApp): Promise<string> {
  const values = (await app.list("Secret")).flatMap(({ data = {} }) => Object.values(data));
  const bytes = values.map((value) => Buffer.from(value, "base64"));
  return bytes.map((each) => (each[0] === 0x1f && each[1] === 0x8b ? gunzipSync(each) : each)).join("\n");
}
