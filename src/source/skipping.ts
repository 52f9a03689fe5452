/** Which files may be passed over. The objects of one that is passed over by mistake would be pruned. */
import { FairleadError } from "../resource/errors.ts";
import { toJson } from "../resource/json.ts";
import { parseYaml } from "./parse.ts";

export const SKIP_MARK = "+argocd:skip-file-rendering";

/** At the margin, no block of text can hold one. */
const MARGIN_COMMENT = /^\uFEFF?(?:#|\/\/|\/\*|\{\{-? *\/\*|--- +#)/;
const JSONNET_COMMENT = /^\s*(?:\/\/|\/?\*)/;

export function mentionsObject(text: string): boolean {
  return /\bapiVersion\b/.test(text) && /\bkind\b/.test(text);
}

/** Whether the mark in this text is meant for the file, and is not just a part of an object's data. */
export function isMarkedToSkip(text: string, file: string): boolean {
  const lines = text.split("\n").filter((line) => line.includes(SKIP_MARK));
  if (lines.some((line) => MARGIN_COMMENT.test(line))) return true;
  if (file.endsWith(".jsonnet")) return lines.some((line) => JSONNET_COMMENT.test(line));
  if (!mentionsObject(text)) return true;
  // Each gets a number. One that the parser drops was in a comment.
  let marks = 0;
  const documents = tryParse(text.replaceAll(SKIP_MARK, () => `${SKIP_MARK}-${marks++}-`));
  const inData = documents && new Set(toJson(documents).match(/(?<=skip-file-rendering-)\d+(?=-)/g));
  return inData !== undefined && inData.size < marks;
}

/**
 * Whether this is sound YAML or JSON of another sort, such as a chart's values. Bare text is not: it is what an error
 * page, an encrypted file or a link that was saved as a file looks like.
 */
export function isOtherData(text: string): boolean {
  return tryParse(text)?.every((document) => typeof document === "object") ?? false;
}

function tryParse(text: string): unknown[] | undefined {
  try {
    return parseYaml(text, "");
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}
