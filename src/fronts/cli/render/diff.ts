import { formatUnifiedDiff } from "../../../core/unified-diff.ts";
import { formatCount } from "../../../core/wording.ts";
import { type Difference, formatOrigin, formatRef } from "../../../index.ts";
import { joinBlocks, type Line, tally } from "./line.ts";

const STYLE_OF_SIGN: Readonly<Record<string, Line["style"]>> = { "+": "green", "-": "red", "@": "cyan" };

export function renderDiff(differences: readonly Difference[], namespace: string): Line[] {
  return joinBlocks([
    ...differences.map((difference) => [
      renderHeader(difference, namespace),
      ...formatUnifiedDiff(difference).map((text) => ({ text, style: STYLE_OF_SIGN[text.charAt(0)] })),
    ]),
    [{ text: summarizeDiff(differences), style: "bold" }],
  ]);
}

function renderHeader({ ref, action, origin }: Difference, namespace: string): Line {
  return { text: `${action} ${formatRef(ref, namespace)}${origin ? ` (${formatOrigin(origin)})` : ""}`, style: "bold" };
}

function summarizeDiff(differences: readonly Difference[]): string {
  if (differences.length === 0) return "No differences.";
  const actions = tally(differences.map(({ action }) => `to ${action}`));
  return `${formatCount(differences.length, "object")} would change: ${actions.join(", ")}`;
}
