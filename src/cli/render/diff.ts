import { type Difference, formatOrigin, formatRef } from "../../index.ts";
import { patchOf } from "../../text/patch.ts";
import { type Line, spaced } from "./line.ts";
import { count, tally } from "./words.ts";

const STYLE_OF_SIGN: Readonly<Record<string, Line["style"]>> = { "+": "green", "-": "red", "@": "cyan" };

export function renderDiff(differences: readonly Difference[], namespace: string): Line[] {
  return spaced([
    ...differences.map((difference) => [headerOf(difference, namespace), ...patchOf(difference).map(lineOf)]),
    [{ text: summaryOf(differences), style: "bold" }],
  ]);
}

function headerOf({ ref, action, origin }: Difference, namespace: string): Line {
  return { text: `${action} ${formatRef(ref, namespace)}${origin ? ` (${formatOrigin(origin)})` : ""}`, style: "bold" };
}

function lineOf(text: string): Line {
  return { text, style: STYLE_OF_SIGN[text.charAt(0)] };
}

function summaryOf(differences: readonly Difference[]): string {
  if (differences.length === 0) return "No differences.";
  const actions = tally(differences.map(({ action }) => `to ${action}`));
  return `${count(differences.length, "object")} would change: ${actions.join(", ")}`;
}
