/**
 * Parses one document. js-yaml reports each node as it opens and closes. That gives the lines, and the chance to
 * follow kubectl where the two differ: in what may be a key, and in what `<<` overrides.
 */
import { type EventType, type LoadOptions, load, type State } from "js-yaml";
import { type Fields, isFields } from "../resource/json.ts";
import { MAX_DEPTH, MAX_MERGED_KEYS, MAX_NODES, TOO_MANY_NODES } from "./limits.ts";
import type { Key, Outline } from "./outline.ts";
import { FLOAT_TAG, floatKey, KUBECTL_SCHEMA, MERGE_TAG } from "./scalars.ts";
import type { Section } from "./split.ts";
import { DocumentError, explainParseError } from "./syntax-errors.ts";

interface Node extends Outline {
  readonly tag: string | null;
  /** Offsets into the parser's input. */
  readonly start: number;
  readonly end: number;
}

interface OpenNode {
  readonly line: number;
  readonly start: number;
  readonly children: Node[];
}

/** The published types lack these fields. */
type ParserState = State & { readonly tag?: string | null };
type Options = LoadOptions & { readonly maxDepth: number; readonly maxTotalMergeKeys: number };

const COLON = /(?:\s|#[^\r\n]*[\r\n])*:/y;

/** Throws DocumentError. A document of nothing but comments has the value null. */
export function loadDocument(section: Section): Outline {
  const top: Node[] = [];
  const open: OpenNode[] = [];
  let count = 0;

  function listener(event: EventType, state: State): void {
    if (event === "open") {
      if (++count > MAX_NODES) throw new DocumentError(open[0]?.line ?? section.line, TOO_MANY_NODES, true);
      open.push({ line: section.line + state.line, start: state.position, children: [] });
    } else {
      const opened = open.pop();
      if (opened) (open.at(-1)?.children ?? top).push(close(opened, state));
    }
  }

  const options: Options = {
    schema: KUBECTL_SCHEMA,
    // The last of two equal keys wins.
    json: true,
    // The parser counts the scalar at the bottom too, and may open it twice.
    maxDepth: MAX_DEPTH + 2,
    maxTotalMergeKeys: MAX_MERGED_KEYS,
    listener,
  };
  try {
    load(section.text, options);
  } catch (error) {
    throw explainParseError(error, section);
  }
  return top[0] ?? { line: section.line, value: null };
}

function close({ line, start, children }: OpenNode, state: ParserState): Node {
  const value: unknown = state.result;
  const { input, position: end, tag = null } = state;
  // The parser first tries a node as the key of a mapping, and so reports it twice, one inside the other.
  const [inner] = children;
  if (inner && children.length === 1 && inner.value === value) return inner;
  if (typeof value === "number" && !Number.isFinite(value) && !colonFollows(input, end)) {
    throw new DocumentError(line, "JSON has no infinity or NaN, so Kubernetes takes neither. Put the value in quotes.");
  }
  if (state.kind === "sequence" && Array.isArray(value)) {
    return { line, start, end, tag, value, items: itemsOf(value, children) };
  }
  if (state.kind === "mapping" && isFields(value)) {
    const keys = keysOf(children, input);
    if (children.some((child) => child.tag === MERGE_TAG || child.tag === FLOAT_TAG)) refill(value, keys);
    return { line, start, end, tag, value, keys };
  }
  return { line, start, end, tag, value };
}

function colonFollows(input: string, position: number): boolean {
  COLON.lastIndex = position;
  return input[position] === ":" || COLON.test(input);
}

function itemsOf(list: readonly unknown[], children: readonly Node[]): (Node | undefined)[] {
  let next = 0;
  return list.map((item) => {
    if (children[next]?.value === item) return children[next++];
    // An empty `-` is not reported at all, and the pair in `[a: 1]` is reported as two nodes.
    if (item !== null) next += 2;
    return undefined;
  });
}

function keysOf(children: readonly Node[], input: string): Key[] {
  const keys: Key[] = [];
  for (let index = 0; index < children.length; index++) {
    const key = children[index];
    if (!key) break;
    const child = colonFollows(input, key.end) ? children[++index] : undefined;
    // An empty node is the parser looking for one more key, and finding none.
    if (key.start === key.end && !child) continue;
    keys.push({ name: nameOf(key), line: key.line, merges: key.tag === MERGE_TAG, child });
  }
  return keys;
}

function nameOf({ value, tag, line }: Node): string {
  if (value === null) throw new DocumentError(line, "a key is null. Put it in quotes.");
  if (typeof value === "object") {
    throw new DocumentError(line, "a key is a mapping or a list. If this is a {{ template }}, render it or quote it.");
  }
  return tag === FLOAT_TAG ? floatKey(Number(value)) : String(value);
}

/** In kubectl the later key wins even if `<<` brings it. This works in place, as aliases may hold the mapping. */
function refill(mapping: Record<string, unknown>, keys: readonly Key[]): void {
  const entries = keys.flatMap(({ name, merges, child }): [string, unknown][] => {
    if (!merges) return [[name, child?.value ?? null]];
    const sources: Fields[] = [child?.value].flat().filter(isFields);
    return sources.reverse().flatMap((source) => Object.entries(source));
  });
  for (const name of Object.keys(mapping)) delete mapping[name];
  // Plain assignment would take `__proto__` for the prototype.
  Object.defineProperties(mapping, Object.getOwnPropertyDescriptors(Object.fromEntries(entries)));
}
