/** Argo CD runs gopher-lua, which is Lua 5.1 with `goto`. This rewrites what 5.4 would read otherwise. */

const TOKEN = new RegExp(
  [
    /(?:--)?\[(?<level>=*)\[[\s\S]*?(?:\]\k<level>\]|$)/,
    /--[^\r\n]*/,
    /"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*"?/,
    /'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*'?/,
    /[A-Za-z_]\w*/,
    /\.\.\.?/,
    /0[xX][\da-fA-F]+/,
    /(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const KNOWN_ESCAPE = /[abfnrtv\\"'\r\n\d]/;

/**
 * The script as a Lua 5.4 chunk with the same line numbers. It takes one argument: the table that library/numbers.ts
 * calls `joiner`.
 */
export function translate(script: string): string {
  return `local __joiner = ...; ${script.replace(TOKEN, translateToken)}`;
}

function translateToken(token: string): string {
  // 5.4 would join 2.0 as "2.0". With a table between the operands, a metamethod does the joining.
  if (token === "..") return " .. __joiner .. ";
  // 5.1 has no integers, so nothing wraps around, and 1 % 0 is no error.
  if (/^\d+$/.test(token)) return `${token}.0 `;
  if (/^0x/i.test(token)) return `${token}p0 `;
  if (!/^["']/.test(token)) return token;
  return token.replace(/\\([\s\S])/g, (whole, escaped: string) => (KNOWN_ESCAPE.test(escaped) ? whole : escaped));
}
