import { FairleadError } from "../resource/errors.ts";
import { fieldsAt, isFields, listAt, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { decode } from "./bytes.ts";
import { contentsOf, type ReadOptions } from "./files.ts";
import { isList, typedBy } from "./objects.ts";
import { parseYaml } from "./parse.ts";
import { Reading } from "./reading.ts";

export interface SavedObject {
  readonly file: string;
  /** Only its `apiVersion` and `kind` are checked. */
  readonly object: KubeObject;
}

/** The objects in these files and folders, as `kubectl get` or a test's author saved them. */
export async function readSavedObjects(paths: readonly string[], options: ReadOptions = {}): Promise<SavedObject[]> {
  const reading = new Reading();
  const saved: SavedObject[][] = [];
  for await (const { file, bytes } of contentsOf(paths, options, reading)) {
    const text = decode(bytes, file, reading);
    if (text === undefined) continue;
    const documents = parseYaml(text, file).flatMap(itemsOf);
    if (documents.length === 0) options.onWarning?.(`${file} holds no object.`);
    saved.push(documents.map((document) => ({ file, object: objectOf(document, file) })));
  }
  return reading.finish(saved.flat());
}

/** The document itself, unless it is a list of objects. */
export function itemsOf(document: unknown): unknown[] {
  if (!isFields(document) || !isList(document)) return [document];
  return listAt(document, "items").flatMap((item) => itemsOf(typedBy(document, item)));
}

function objectOf(document: unknown, file: string): KubeObject {
  const apiVersion = textAt(document, "apiVersion");
  const kind = textAt(document, "kind");
  if (!apiVersion || !kind) throw new FairleadError("input", `${file}: a document has no apiVersion or no kind`);
  return { ...fieldsAt(document), apiVersion, kind, metadata: fieldsAt(document, "metadata") };
}
