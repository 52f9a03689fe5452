import type { Path } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { loadDocument } from "./document.ts";
import { extentOf } from "./extent.ts";
import { TOO_DEEP } from "./limits.ts";
import { formatPath, objectsIn, type Report } from "./objects.ts";
import { lineAt, type Outline } from "./outline.ts";
import { plainData } from "./plain-data.ts";
import { Reading } from "./reading.ts";
import { type Section, splitDocuments } from "./split.ts";
import { DocumentError } from "./syntax-errors.ts";

/** The objects in YAML or JSON text, with lists flattened. `file` names the text in origins and errors. */
export function parseManifests(text: string, file: string): Manifest[] {
  const reading = new Reading();
  reading.countBytes({ file }, Buffer.byteLength(text));
  return reading.finish(collectManifests(text, file, reading));
}

/** The documents in YAML or JSON text, of any shape. Empty ones are left out. */
export function parseYaml(text: string, file: string): unknown[] {
  return parseOutlines(text, file).map(({ value }) => value);
}

/** The same, with their lines. */
export function parseOutlines(text: string, file: string): Outline[] {
  const reading = new Reading();
  reading.countBytes({ file }, Buffer.byteLength(text));
  return reading.finish(Array.from(documentsIn(text, file, reading), ({ outline }) => outline));
}

/** Copies of objects that were made in code, checked as those in a file are. Each origin is `objects[index]`. */
export function manifestsOf(objects: readonly unknown[]): Manifest[] {
  const reading = new Reading();
  const manifests = Array.from(objects).flatMap((value, index) => {
    const originAt = (path: Path) => ({ file: formatPath(["objects", index, ...path]) });
    const { size, depth } = extentOf(value);
    if (depth === Infinity) reading.refuse(originAt([]), `${TOO_DEEP}, or it contains itself`);
    reading.countBytes(originAt([]), size);
    const report: Report = (path, message) => reading.report(originAt(itemPathOf(path)), message);
    const data = value === undefined ? value : plainData(value, report);
    return objectsIn(data, report).map(({ object, path }) => ({ object, origin: originAt(path) }));
  });
  return reading.finish(manifests);
}

/** The start of a path that leads through lists to an object. With no lines, this tells their items apart. */
function itemPathOf(path: Path): Path {
  let length = 0;
  while (path[length] === "items" && typeof path[length + 1] === "number") length += 2;
  return path.slice(0, length);
}

/** parseManifests as one part of a longer reading, which has counted the bytes. */
export function collectManifests(text: string, file: string, reading: Reading): Manifest[] {
  const manifests: Manifest[] = [];
  for (const { section, outline } of documentsIn(text, file, reading)) {
    const originAt = (path: Path) => ({ file, line: lineAt(outline, path) });
    const secondStart = startOfSecondObject(outline);
    if (secondStart !== undefined) {
      reading.report({ file, line: secondStart }, "a second object starts here. Put a line with --- before it.");
    }
    const lines = linesOf(section);
    const report: Report = (path, message) => reading.report(originAt(path), message);
    for (const { object, path } of objectsIn(outline.value, report)) {
      manifests.push({ object, origin: originAt(path), lineOf: lines(path) });
    }
  }
  return manifests;
}

/** Lines are seldom asked for, so only the text is kept. It is parsed again at the first question. */
function linesOf(section: Section): (base: Path) => (path: Path) => number {
  let outline: Outline | undefined;
  return (base) => (path) => {
    outline ??= loadDocument(section);
    return lineAt(outline, [...base, ...path]);
  };
}

/** With `---` forgotten, the second object's keys would replace the first's, and the first would silently be lost. */
function startOfSecondObject({ keys = [] }: Outline): number | undefined {
  const repeated = (field: string) => keys.filter(({ name }) => name === field)[1];
  const lines = [repeated("apiVersion"), repeated("kind"), repeated("metadata")].flatMap((key) => key?.line ?? []);
  return repeated("kind") && repeated("metadata") ? Math.min(...lines) : undefined;
}

function* documentsIn(text: string, file: string, reading: Reading): Generator<{ section: Section; outline: Outline }> {
  for (const section of splitDocuments(text, file)) {
    const outline = tryLoad(section, reading);
    if (!outline || outline.value === null) continue;
    const origin = { file, line: outline.line };
    const { size, depth } = extentOf(outline.value);
    if (depth === Infinity) reading.refuse(origin, `${TOO_DEEP}, or an alias is inside its own anchor`);
    reading.countAliasGrowth(origin, Math.max(0, size - section.text.length));
    yield { section, outline };
  }
}

function tryLoad(section: Section, reading: Reading): Outline | undefined {
  try {
    return loadDocument(section);
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    const origin = { file: section.file, line: error.line };
    if (error.overLimit) reading.refuse(origin, error.message);
    reading.report(origin, error.message);
    return undefined;
  }
}
