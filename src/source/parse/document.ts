/** Splits YAML or JSON text into documents, and parses each as kubectl does, keeping the line of every key. */

import { type EventType, type LoadOptions, load, type State, YAMLException } from "js-yaml";
import { type FieldPath, type Fields, isFields } from "../../core/json.ts";
import { MAX_DEPTH, MAX_MERGED_KEYS, MAX_NODES, TOO_DEEP, TOO_MANY_MERGES, TOO_MANY_NODES } from "./context.ts";
import { FLOAT_TAG, formatFloatKey, KUBECTL_SCHEMA, MERGE_TAG } from "./scalars.ts";

/** The text of one document. Each is parsed alone, so a broken one hides no other, and a look-up parses only one. */
export interface YamlDocument {
  readonly file: string;
  /** The line of the file on which `text` starts. */
  readonly line: number;
  readonly text: string;
}

/** What separates documents: `---`, `...` or the directive before `---`, perhaps after a joined-on file's BOM. */
const MARKER = /(?<![^\r\n])\uFEFF?(?:---(?=[\s#]|$)|\.\.\.(?=\s|$)|%YAML 1\.[12](?=[ \t]*\r?\n---))/g;
const LINE_BREAK = /\r\n?|\n/g;

export function* splitDocuments(text: string, file: string): Generator<YamlDocument> {
  let line = 1;
  for (const betweenMarkers of text.split(MARKER)) {
    for (const document of splitJsonObjects(betweenMarkers)) {
      if (document.trim() !== "") yield { file, line, text: document };
      line += document.match(LINE_BREAK)?.length ?? 0;
    }
  }
}

/** Splits a run of JSON objects. JSON objects may follow each other with nothing between them, as `jq` prints them. */
function* splitJsonObjects(text: string): Generator<string> {
  let rest = text;
  while (/^\s*\{\s*["}]/.test(rest)) {
    const object = rest.slice(0, findObjectEnd(rest));
    const after = rest.slice(object.length);
    if (!/^\s*(?:[{#]|$)/.test(after) || !isJson(object)) break;
    // The only JSON that is not YAML has a line break between a key and its colon.
    yield object.replace(/"([ \t]*[\r\n]\s*):/g, '":$1').replace(/^\s+/, (space) => space.replace(/[^\r\n]/g, ""));
    rest = after;
  }
  yield rest;
}

function findObjectEnd(text: string): number {
  let depth = 0;
  let quoted = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') quoted = !quoted;
    else if (quoted) index += character === "\\" ? 1 : 0;
    else if (character === "{") depth++;
    else if (character === "}" && --depth === 0) return index + 1;
  }
  return text.length;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text.trimStart());
    return true;
  } catch {
    return false;
  }
}

/** A key or value as it was written. */
export interface SourceMap {
  /** The line in the file. */
  readonly line: number;
  readonly value: unknown;
  /** A mapping's keys, in the order written, repeats included. */
  readonly keys?: readonly SourceMapKey[];
  /** A list's items. One that was left empty has no source map. */
  readonly items?: readonly (SourceMap | undefined)[];
}

export interface SourceMapKey {
  readonly name: string;
  readonly line: number;
  /** Whether this is `<<`. */
  readonly merges: boolean;
  readonly child: SourceMap | undefined;
}

/** The line of a field's key or of a list's item, else of the nearest ancestor that is written there. */
export function findLine(root: SourceMap, path: FieldPath): number {
  let sourceMap: SourceMap | undefined = root;
  let line = root.line;
  for (const step of path) {
    const key: SourceMapKey | undefined = sourceMap?.keys?.findLast(({ name }) => name === String(step));
    const item: SourceMap | undefined = sourceMap?.items?.[Number(step)];
    line = (key ?? item)?.line ?? line;
    sourceMap = key?.child ?? item;
  }
  return line;
}

/** Why a document cannot be read. The message holds nothing from the file, where any word may be a secret. */
export class DocumentError extends Error {
  readonly line: number;
  readonly overLimit: boolean;

  constructor(line: number, message: string, overLimit = false) {
    super(message);
    this.line = line;
    this.overLimit = overLimit;
  }
}

/** The parser's reasons that quote the file, or that leave the cause unsaid. */
const REWORDED: readonly (readonly [RegExp, string])[] = [
  [/^unidentified alias/, "an alias has no anchor in this document. Put text that starts with * in quotes."],
  [/^cannot resolve a node|^unacceptable node kind/, "a value does not fit its tag"],
  [/\btag\b/i, "a tag is malformed. Put text that starts with ! in quotes."],
  [/^null byte/, "it holds a NUL byte, so it is binary or UTF-16. Save it as UTF-8 text."],
  [/^expected a single document/, "a document starts without ---"],
];

/** What often comes along when a manifest is copied from elsewhere. */
const HINTS: readonly (readonly [RegExp, string])[] = [
  [/\{\{/, "If this is a {{ template }}, render it first."],
  [/^```/m, "Remove the Markdown fence."],
  [/^(?:<{7}|={7}|>{7})/m, "Resolve the merge conflict."],
  [/^[ \t]*\/[/*]/m, "Only # starts a comment."],
  [/\u00a0/, "There is a no-break space here or just above; type a plain one."],
];

/** Turns the parser's error into a `DocumentError`, and leaves it behind, since it carries the text of the file. */
function explainParseError(error: unknown, doc: YamlDocument): unknown {
  if (!(error instanceof YAMLException)) return error;
  const { reason } = error;
  const lines = doc.text.trimEnd().split(/\r\n?|\n/);
  // An unclosed quote or bracket is noticed only after the last line.
  const index = Math.min(error.mark?.line ?? 0, lines.length - 1);
  const line = doc.line + index;
  if (reason.includes("maxDepth (")) return new DocumentError(line, TOO_DEEP, true);
  if (reason.includes("maxTotalMergeKeys (")) return new DocumentError(line, TOO_MANY_MERGES, true);
  // The parser often stumbles a line or two after the cause.
  const nearby = lines.slice(Math.max(index - 2, 0), index + 1).join("\n");
  const hint = HINTS.find(([pattern]) => pattern.test(nearby))?.[1];
  const cause = REWORDED.find(([pattern]) => pattern.test(reason))?.[1] ?? (hint ? `${reason}. ${hint}` : reason);
  return new DocumentError(line, `not valid ${/^\s*\{\s*"/.test(doc.text) ? "JSON" : "YAML"}: ${cause}`);
}

/**
 * A node as the parser has closed it. js-yaml reports each node as it opens and closes. That gives the lines, and the
 * chance to follow kubectl where the two differ: in what may be a key, and in what `<<` overrides.
 */
interface ParsedNode extends SourceMap {
  readonly tag: string | null;
  /** Offsets into the parser's input. */
  readonly start: number;
  readonly end: number;
}

type OpenNode = Pick<ParsedNode, "line" | "start"> & { readonly children: ParsedNode[] };

/** The parser's state, with the fields that the published types lack. */
type ParserState = State & { readonly tag?: string | null };
type ParserOptions = LoadOptions & { readonly maxDepth: number; readonly maxTotalMergeKeys: number };

const COLON = /(?:\s|#[^\r\n]*[\r\n])*:/y;

/** Parses one document, or throws a `DocumentError`. A document of nothing but comments has the value null. */
export function parseDocument(doc: YamlDocument): SourceMap {
  const top: ParsedNode[] = [];
  const open: OpenNode[] = [];
  let count = 0;

  function listener(event: EventType, state: State): void {
    if (event === "open") {
      if (++count > MAX_NODES) throw new DocumentError(open[0]?.line ?? doc.line, TOO_MANY_NODES, true);
      open.push({ line: doc.line + state.line, start: state.position, children: [] });
    } else {
      const opened = open.pop();
      if (opened) (open.at(-1)?.children ?? top).push(closeNode(opened, state));
    }
  }

  const options: ParserOptions = {
    schema: KUBECTL_SCHEMA,
    // The last of two equal keys wins.
    json: true,
    // The parser counts the scalar at the bottom too, and may open it twice.
    maxDepth: MAX_DEPTH + 2,
    maxTotalMergeKeys: MAX_MERGED_KEYS,
    listener,
  };
  try {
    load(doc.text, options);
  } catch (error) {
    throw explainParseError(error, doc);
  }
  return top[0] ?? { line: doc.line, value: null };
}

function closeNode({ line, start, children }: OpenNode, state: ParserState): ParsedNode {
  const value: unknown = state.result;
  const { input, position: end, tag = null } = state;
  // The parser first tries a node as the key of a mapping, and so reports it twice, one inside the other.
  const [inner] = children;
  if (inner && children.length === 1 && inner.value === value) return inner;
  if (typeof value === "number" && !Number.isFinite(value) && !isColonNext(input, end)) {
    throw new DocumentError(line, "JSON has no infinity or NaN, so Kubernetes takes neither. Put the value in quotes.");
  }
  if (state.kind === "sequence" && Array.isArray(value)) {
    return { line, start, end, tag, value, items: matchItemNodes(value, children) };
  }
  if (state.kind === "mapping" && isFields(value)) {
    const keys = collectKeys(children, input);
    if (children.some((child) => child.tag === MERGE_TAG || child.tag === FLOAT_TAG)) reapplyMergeKeys(value, keys);
    return { line, start, end, tag, value, keys };
  }
  return { line, start, end, tag, value };
}

function isColonNext(input: string, position: number): boolean {
  COLON.lastIndex = position;
  return input[position] === ":" || COLON.test(input);
}

function matchItemNodes(list: readonly unknown[], children: readonly ParsedNode[]): (ParsedNode | undefined)[] {
  let next = 0;
  return list.map((item) => {
    if (children[next]?.value === item) return children[next++];
    // An empty `-` is not reported at all, and the pair in `[a: 1]` is reported as two nodes.
    if (item !== null) next += 2;
    return undefined;
  });
}

function collectKeys(children: readonly ParsedNode[], input: string): SourceMapKey[] {
  const keys: SourceMapKey[] = [];
  for (let index = 0; index < children.length; index++) {
    const key = children[index];
    if (!key) break;
    const child = isColonNext(input, key.end) ? children[++index] : undefined;
    // An empty node is the parser looking for one more key, and finding none.
    if (key.start === key.end && !child) continue;
    keys.push({ name: toKeyName(key), line: key.line, merges: key.tag === MERGE_TAG, child });
  }
  return keys;
}

function toKeyName({ value, tag, line }: ParsedNode): string {
  if (value === null) throw new DocumentError(line, "a key is null. Put it in quotes.");
  if (typeof value === "object") {
    throw new DocumentError(line, "a key is a mapping or a list. If this is a {{ template }}, render it or quote it.");
  }
  return tag === FLOAT_TAG ? formatFloatKey(Number(value)) : String(value);
}

/**
 * Fills a mapping again, in the order of its keys. In kubectl the later key wins even if `<<` brings it. This works in
 * place, as aliases may hold the mapping.
 */
function reapplyMergeKeys(mapping: Record<string, unknown>, keys: readonly SourceMapKey[]): void {
  const entries = keys.flatMap(({ name, merges, child }): [string, unknown][] => {
    if (!merges) return [[name, child?.value ?? null]];
    const sources: Fields[] = [child?.value].flat().filter(isFields);
    return sources.reverse().flatMap((source) => Object.entries(source));
  });
  for (const name of Object.keys(mapping)) delete mapping[name];
  // Plain assignment would take `__proto__` for the prototype.
  Object.defineProperties(mapping, Object.getOwnPropertyDescriptors(Object.fromEntries(entries)));
}
