/**
 * Tells a file that was never a manifest from one that is mistyped or damaged. Argo CD passes over both, and then prunes
 * the objects of the second.
 */
import { type Fields, getIn, isFields } from "../../core/json.ts";
import { tryParseYaml } from "./manifests.ts";

/**
 * `manifests` must be read, and its faults reported. `data` is of another sort, such as a chart's values, and
 * `unparsed` only looks like that. `text` is what an error page, an encrypted file or a link that was saved as a file looks like.
 */
export type FileContent = "manifests" | "data" | "unparsed" | "text";

const HEAD = ["apiversion", "kind", "metadata"];
const BODY = ["spec", "data", "stringdata", "binarydata", "rules", "roleref", "subjects", "webhooks", "items"];

export function classifyContent(text: string): FileContent {
  // Most files are plainly manifests, and need not be parsed twice.
  if (/^apiVersion:/m.test(text) && /^kind:/m.test(text)) return "manifests";
  const documents = tryParseYaml(text);
  if (!documents) return classifyUnparsed(text);
  if (documents.length === 0 || documents.some((each) => resemblesObject(each) || holdsObject(each)))
    return "manifests";
  if (documents.every((each) => typeof each === "object" && !isHttpError(each))) return "data";
  return classifyUnparsed(text) === "manifests" ? "manifests" : "text";
}

function getFoldedKeys(fields: Fields): string[] {
  return Object.keys(fields).map((key) => key.toLowerCase());
}

/** Whether it has enough of an object's form that the rest must have been lost or misspelt. */
function resemblesObject(document: unknown): boolean {
  if (Array.isArray(document)) return document.some((item) => isFields(item) && countHeadKeys(item) > 1);
  if (!isFields(document)) return false;
  const keys = getFoldedKeys(document);
  const heads = countHeadKeys(document);
  if (heads !== 1) return heads > 1;
  const { kind, apiVersion } = document;
  if (typeof kind === "string" && /^[A-Z]/.test(kind)) return true;
  if (typeof apiVersion === "string" && /\/v\d/.test(apiVersion)) return true;
  if (keys.includes("metadata") && getIn(document, "metadata", "name") === undefined) return false;
  return keys.length === 1 || keys.some((key) => BODY.includes(key));
}

function countHeadKeys(fields: Fields): number {
  const keys = getFoldedKeys(fields);
  return HEAD.filter((key) => keys.includes(key)).length;
}

/** Whether a whole object is somewhere inside, as after a slip of indentation. */
function holdsObject(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return (isFields(value) && countHeadKeys(value) === HEAD.length) || Object.values(value).some(holdsObject);
}

/** What a failed download leaves, as in `404: Not Found`. */
function isHttpError(document: unknown): boolean {
  return isFields(document) && /^[45]\d\d$/.test(Object.keys(document).join());
}

/** Judges by its lines what cannot be parsed, such as a template, or YAML with another tool's tags. */
function classifyUnparsed(text: string): FileContent {
  const lines = text.split("\n").filter((line) => !/^\s*(?:#|\/\/|---\s*$|$)/.test(line));
  const code = lines.join("\n");
  const mentioned = HEAD.filter((key) => new RegExp(String.raw`\b${key}["']?\s*:`, "i").test(code));
  const startsLine = /^["']?(?:apiVersion|kind|metadata)\b/im.test(code);
  if (mentioned.length > 1 || startsLine) return "manifests";
  return /^(?:[\w.$"'-]+:(?:\s|$)|- |[{[])/.test(lines[0] ?? "") ? "unparsed" : "text";
}
