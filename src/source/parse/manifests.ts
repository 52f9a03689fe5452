/** Makes manifests from text, from objects in code, and from a program's output. */

import { FairleadError } from "../../core/errors.ts";
import type { FieldPath } from "../../core/json.ts";
import type { Manifest, Origin } from "../../core/object.ts";
import { MAX_DEPTH, ParseContext, TOO_DEEP } from "./context.ts";
import type { YamlDocument } from "./document.ts";
import { DocumentError, findLine, parseDocument, type SourceMap, splitDocuments } from "./document.ts";
import { extractObjects, type FieldReporter, formatPath, toPlainData } from "./objects.ts";

interface ExpandedSize {
  /** Characters of text, and one for each value, with every alias written out. */
  readonly size: number;
  /** Levels of mappings and lists. Past the limit it is Infinity, as for a value that contains itself. */
  readonly depth: number;
}

const ENDLESS: ExpandedSize = { size: Infinity, depth: Infinity };

/** Measures a value with its aliases written out. A shared part is visited once, so aliases add no time. */
function measureExpanded(root: unknown): ExpandedSize {
  const known = new Map<object, ExpandedSize>();

  function measure(value: unknown, level: number): ExpandedSize {
    if (typeof value === "string") return { size: value.length + 1, depth: 0 };
    if (typeof value !== "object" || value === null) return { size: 1, depth: 0 };
    if (level >= MAX_DEPTH) return ENDLESS;
    const extent = known.get(value) ?? measureParts(value, level);
    known.set(value, extent);
    return level + extent.depth > MAX_DEPTH ? ENDLESS : extent;
  }

  function measureParts(value: object, level: number): ExpandedSize {
    let size = Array.isArray(value) ? 1 : Object.keys(value).reduce((sum, key) => sum + key.length, 1);
    let depth = 0;
    for (const part of Object.values(value)) {
      const extent = measure(part, level + 1);
      if (extent === ENDLESS) return ENDLESS;
      size += extent.size;
      depth = Math.max(depth, extent.depth);
    }
    return { size, depth: depth + 1 };
  }

  return measure(root, 0);
}

/** The objects in YAML or JSON text, with lists flattened. `file` names the text in origins and errors. */
export function parseManifests(text: string, file: string): Manifest[] {
  const parsing = new ParseContext();
  parsing.countBytes({ file }, Buffer.byteLength(text));
  return parsing.finish(collectManifests(text, file, parsing));
}

/** The documents in YAML or JSON text, of any shape. Empty ones are left out. */
export function parseYaml(text: string, file: string): unknown[] {
  return parseSourceMaps(text, file).map(({ value }) => value);
}

/** As `parseYaml`, but undefined if the text is not valid. */
export function tryParseYaml(text: string): unknown[] | undefined {
  try {
    return parseYaml(text, "");
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}

/** The documents in YAML or JSON text, with their lines. */
export function parseSourceMaps(text: string, file: string): SourceMap[] {
  const parsing = new ParseContext();
  parsing.countBytes({ file }, Buffer.byteLength(text));
  return parsing.finish(Array.from(parseDocuments(text, file, parsing), ({ sourceMap }) => sourceMap));
}

/** Copies of objects that were made in code, checked as those in a file are. Each origin is `objects[index]`. */
export function manifestsOf(objects: readonly unknown[]): Manifest[] {
  const parsing = new ParseContext();
  const manifests = Array.from(objects).flatMap((value, index) => {
    const originAt = (path: FieldPath) => ({ file: formatPath(["objects", index, ...path]) });
    const { size, depth } = measureExpanded(value);
    if (depth === Infinity) parsing.refuse(originAt([]), `${TOO_DEEP}, or it contains itself`);
    parsing.countBytes(originAt([]), size);
    const report: FieldReporter = (path, message) => parsing.report(originAt(toItemPath(path)), message);
    const data = value === undefined ? value : toPlainData(value, report);
    return extractObjects(data, report).map(({ object, path }) => ({ object, origin: originAt(path) }));
  });
  return parsing.finish(manifests);
}

/** The start of a path that leads through lists to an object. With no lines, this tells their items apart. */
function toItemPath(path: FieldPath): FieldPath {
  let length = 0;
  while (path[length] === "items" && typeof path[length + 1] === "number") length += 2;
  return path.slice(0, length);
}

/** Does what `parseManifests` does, as one part of a longer pass that has counted the bytes. */
export function collectManifests(text: string, file: string, parsing: ParseContext): Manifest[] {
  const manifests: Manifest[] = [];
  for (const { doc, sourceMap } of parseDocuments(text, file, parsing)) {
    const originAt = (path: FieldPath) => ({ file, line: findLine(sourceMap, path) });
    const secondStart = findSecondObject(sourceMap);
    if (secondStart !== undefined) {
      parsing.report({ file, line: secondStart }, "a second object starts here. Put a line with --- before it.");
    }
    const lines = createLineFinder(doc);
    const report: FieldReporter = (path, message) => parsing.report(originAt(path), message);
    for (const { object, path } of extractObjects(sourceMap.value, report)) {
      manifests.push({ object, origin: originAt(path), lineOf: lines(path) });
    }
  }
  return manifests;
}

/** Creates the `lineOf` of a document's manifests. It is seldom called, so it keeps the text and parses it again. */
function createLineFinder(doc: YamlDocument): (base: FieldPath) => (path: FieldPath) => number {
  let sourceMap: SourceMap | undefined;
  return (base) => (path) => {
    sourceMap ??= parseDocument(doc);
    return findLine(sourceMap, [...base, ...path]);
  };
}

/** The line of a second object that lacks its `---`. Its keys would silently replace those of the first. */
function findSecondObject({ keys = [] }: SourceMap): number | undefined {
  const repeated = (field: string) => keys.filter(({ name }) => name === field)[1];
  const lines = [repeated("apiVersion"), repeated("kind"), repeated("metadata")].flatMap((key) => key?.line ?? []);
  return repeated("kind") && repeated("metadata") ? Math.min(...lines) : undefined;
}

function* parseDocuments(text: string, file: string, parsing: ParseContext) {
  for (const doc of splitDocuments(text, file)) {
    const sourceMap = tryParseDocument(doc, parsing);
    if (!sourceMap || sourceMap.value === null) continue;
    const origin = { file, line: sourceMap.line };
    const { size, depth } = measureExpanded(sourceMap.value);
    if (depth === Infinity) parsing.refuse(origin, `${TOO_DEEP}, or an alias is inside its own anchor`);
    parsing.countAliasGrowth(origin, Math.max(0, size - doc.text.length));
    yield { doc, sourceMap };
  }
}

function tryParseDocument(doc: YamlDocument, parsing: ParseContext): SourceMap | undefined {
  try {
    return parseDocument(doc);
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    const origin = { file: doc.file, line: error.line };
    if (error.overLimit) parsing.refuse(origin, error.message);
    parsing.report(origin, error.message);
    return undefined;
  }
}

/** A parse context that takes programs' output too. Its lines are not those of the file, so none is named. */
export class OutputParseContext extends ParseContext {
  readonly #rendered = new Set<string>();

  /** The manifests in what was made from `file`. */
  parseOutput(text: string, file: string): Manifest[] {
    this.#rendered.add(file);
    this.countBytes({ file }, Buffer.byteLength(text));
    return collectManifests(text, file, this).map(({ object }) => ({ object, origin: { file } }));
  }

  override report(origin: Origin, message: string): void {
    super.report(this.#describeOrigin(origin), message);
  }

  override refuse(origin: Origin, message: string): never {
    return super.refuse(this.#describeOrigin(origin), message);
  }

  #describeOrigin(origin: Origin): Origin {
    return this.#rendered.has(origin.file) ? { file: `${origin.file}, as rendered` } : origin;
  }
}
