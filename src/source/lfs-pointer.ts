/** The few lines that Git keeps in place of a file in Git LFS, which must never be taken for the file. */
import { readFile, stat } from "node:fs/promises";
import { fieldsAt } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { Reading } from "./reading.ts";

const MAX_POINTER_BYTES = 1024;
const POINTER =
  /^version https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(?:ext-.*\r?\n)*oid sha256:[\da-f]{64}\r?\nsize \d+\s*$/;

export const LFS_POINTER =
  "a Git LFS pointer, and not the file's content. Install git-lfs, and in a clone of your own run git lfs pull. For the controller, set enableLfs on the repository's Secret.";

export function isLfsPointer(text: string): boolean {
  return text.length < MAX_POINTER_BYTES && POINTER.test(text);
}

/** False too for what cannot be read, which its reader reports. */
export async function isLfsPointerFile(path: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size >= MAX_POINTER_BYTES) return false;
  return isLfsPointer(await readFile(path, "utf8").catch(() => ""));
}

/** Throws if a program has put a pointer into an object's data. That shows even those that it fetched by itself. */
export function refuseEmbeddedPointers(manifests: readonly Manifest[]): void {
  const reading = new Reading();
  // What has a line was written so by its author.
  for (const { object, origin } of manifests.filter((each) => each.origin.line === undefined)) {
    const entries = ["data", "binaryData", "stringData"].flatMap((field) => Object.entries(fieldsAt(object, field)));
    for (const [key, value] of entries) {
      if (typeof value !== "string" || value.length >= MAX_POINTER_BYTES) continue;
      if (!isLfsPointer(value) && !isLfsPointer(Buffer.from(value, "base64").toString())) continue;
      reading.report(origin, `the key ${key} of ${object.kind}/${object.metadata.name} is ${LFS_POINTER}`);
    }
  }
  reading.finish(undefined);
}
