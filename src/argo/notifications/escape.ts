/** Keeps the values that a template prints as text, whatever the format around them. */
import { mapStrings, parseJson } from "../../core/json.ts";
import type { PrintedAction } from "../template/execute.ts";
import { escapeQuery } from "../template/functions/formats.ts";
import type { TemplateTerm } from "../template/parse.ts";

/** The format of what a template makes. */
export interface TextFormat {
  /** Escapes a value for the markup that it is shown in, as Slack's or HTML. */
  readonly escape?: (value: string) => string;
  /** The function with which a template does the same itself. What that gives is not escaped again. */
  readonly encoder?: string;
  /** Whether that markup is within the strings of a JSON document. */
  readonly isJson?: boolean;
}

const ZERO_WIDTH_SPACE = "\u200b";

const escapeAngles = (value: string): string =>
  value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Slack makes links and mentions of what is in angle brackets, and in blocks also of a bare `@here`. */
export function escapeSlack(value: string): string {
  return escapeAngles(value).replace(/\B@(?=\w)|`(?=``)/g, `$&${ZERO_WIDTH_SPACE}`);
}

export function escapeHtml(value: string): string {
  return escapeAngles(value).replaceAll('"', "&#34;").replaceAll("'", "&#39;");
}

/** A value in a path keeps its slashes, as in `owner/name`, and what the template has already encoded. */
export function escapePath(value: string): string {
  return value.replace(/%(?![\da-f]{2})|[^\w%/+~.-]/giu, (mark) => escapeQuery(mark).replace("+", "%20"));
}

export const HTML: TextFormat = { escape: escapeHtml, encoder: "html" };
export const FORM: TextFormat = { escape: escapeQuery, encoder: "urlquery" };

/** Whether a template is that of a JSON document, by how its own text begins. */
export function isJsonTemplate(source: string): boolean {
  const outline = source.replace(/\{\{[^{].*?\}\}/gs, "");
  return (
    /^\s*(?:\{\s*"|\[\s*[{"])/.test(outline) || (outline.trim() === "" && /to\w*Json\s*[^|]*\}\}\s*$/i.test(source))
  );
}

/** Whether an action does escaping of its own, as `replace "\n" "\\n"` and `toJson | trimAll "\""` do. */
function escapesItself(term: TemplateTerm): boolean {
  if (term.type === "literal") return typeof term.value === "string" && term.value.includes("\\");
  return term.type === "call" && (/^(?:js|quote)$|Json$/.test(term.name) || term.args.some(escapesItself));
}

/**
 * Creates the printer for one rendering of a JSON document. A value cannot end the string that it is in, and outside a
 * string it is one whole JSON value. `escape` is for the markup within the strings. `joined` has the texts that are several
 * strings with the template's own `","` between them, each with what it is printed as.
 */
export function createJsonPrinter(
  escapeValue: (value: string) => string,
  literals: ReadonlySet<string>,
  joined: ReadonlyMap<string, string>,
) {
  const place = { offset: 0, isInString: false };
  return ({ text, term, output }: PrintedAction): string => {
    for (; place.offset < output.length; place.offset++) {
      if (output[place.offset] === "\\") place.offset++;
      else if (output[place.offset] === '"') place.isInString = !place.isInString;
    }
    // What the template spells out may be JSON's own punctuation.
    if (term.type === "literal" || (literals.has(text) && /^[\s,]*$/.test(text))) return text;
    if (!place.isInString) return text && JSON.stringify(mapStrings(parseJson(text) ?? toScalar(text), escapeValue));
    return joined.get(text) ?? escapeJson(escapeValue(escapesItself(term) ? unescapeJson(text) : text));
  };
}

export const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);

const unescapeJson = (text: string): string =>
  text.replace(/\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/g, (sequence) => String(parseJson(`"${sequence}"`)));

const toScalar = (text: string): string | null => (text === "null" ? null : text);
