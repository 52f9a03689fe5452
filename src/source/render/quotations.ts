/** Takes out of a program's words the places where it quotes its input, for values that nothing else knows to be secret. */
import { MASK } from "../../resource/redact.ts";

/** The first group is what leads up to a quotation, and the rest of the match is the quotation. */
const QUOTATIONS = [
  // Go's YAML parsers, on a value that starts with *, { or ! and has no quotes.
  /(unknown anchor ').*(?=' referenced)/g,
  /(invalid map key: ).*/g,
  /(cannot (?:decode|unmarshal) !!?\w* `).*(?=`)/g,
  /(unsupported map key of type: .*?, key: ).*/gi,
  // Kustomize, on a generator's literals and env files, and on a node of the wrong kind.
  /(literal sources \[)[\s\S]*(?=\]: )/g,
  /(invalid literal source )[\s\S]*(?=, expected key=value)/g,
  /(line \[)[\d ]+(?=\] has invalid utf8)/g,
  /(invalid utf8 bytes ?: ).*/g,
  /(node contents:)[\s\S]*/g,
  // A line of source that sets a password, as Jsonnet shows it.
  /((?:password|passwd|secret|token|api_?key)["']? ?[:=] ?["'])[^"'\n]+/gi,
];

export function withoutQuotations(text: string): string {
  return QUOTATIONS.reduce((rest, pattern) => rest.replace(pattern, `$1${MASK}`), text);
}
