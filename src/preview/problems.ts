/** Findings that can be told from those of the other side. It has no I/O. */
import type { PreviewFinding } from "./report.ts";

/** A finding, with what makes it the same one on the other side. */
export interface Problem extends PreviewFinding {
  readonly id: string;
}

const FILE_LINE = /(?<=\.(?:ya?ml|json|jsonnet|tpl)):\d+\b/gi;

/** The ID of a finding that is about no one object. An edit above moves every line, so those do not count. */
export function toTextId(message: string): string {
  return message.replace(FILE_LINE, "");
}
