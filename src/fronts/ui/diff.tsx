import type { ReactNode } from "react";

const SIGNS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "dim" };

/** The lines of a unified diff. */
export function Diff({ lines }: { lines: readonly string[] }): ReactNode {
  const toSpan = (line: string, index: number): ReactNode => (
    <span key={index} className={SIGNS[line.charAt(0)]}>{`${line}\n`}</span>
  );
  return <pre className="code">{lines.map(toSpan)}</pre>;
}
