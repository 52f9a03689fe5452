/** The text of one document. Each is parsed alone, so a broken one hides no other, and a look-up parses only one. */
export interface Section {
  readonly file: string;
  /** The line of the file on which `text` starts. */
  readonly line: number;
  readonly text: string;
}

/** `---` or `...`, perhaps after the byte-order mark of a file that was joined on, or the directive before `---`. */
const MARKER = /(?<![^\r\n])\uFEFF?(?:---(?=[\s#]|$)|\.\.\.(?=\s|$)|%YAML 1\.[12](?=[ \t]*\r?\n---))/g;
const LINE_BREAK = /\r\n?|\n/g;

export function* splitDocuments(text: string, file: string): Generator<Section> {
  let line = 1;
  for (const betweenMarkers of text.split(MARKER)) {
    for (const document of splitJsonObjects(betweenMarkers)) {
      if (document.trim() !== "") yield { file, line, text: document };
      line += document.match(LINE_BREAK)?.length ?? 0;
    }
  }
}

/** JSON objects may follow each other with nothing between them, as `jq` prints them. */
function* splitJsonObjects(text: string): Generator<string> {
  let rest = text;
  while (/^\s*\{\s*["}]/.test(rest)) {
    const object = rest.slice(0, endOfObject(rest));
    const after = rest.slice(object.length);
    if (!/^\s*(?:[{#]|$)/.test(after) || !isJson(object)) break;
    // The only JSON that is not YAML has a line break between a key and its colon.
    yield object.replace(/"([ \t]*[\r\n]\s*):/g, '":$1').replace(/^\s+/, (space) => space.replace(/[^\r\n]/g, ""));
    rest = after;
  }
  yield rest;
}

function endOfObject(text: string): number {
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
