import { type ReactNode, useEffect, useState } from "react";

export function lengthOf(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 59.5) return `${seconds < 10 ? seconds.toFixed(1).replace(".0", "") : Math.round(seconds)} s`;
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
  return rest ? `${minutes} min ${rest} s` : `${minutes} min`;
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const RELATIVE = new Intl.RelativeTimeFormat("en");

export function Ago({ time }: { time: string | number | undefined }): ReactNode {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 20_000);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(time ?? Number.NaN);
  const age = Date.now() - date.getTime();
  if (Number.isNaN(age)) return null;
  const [unit, length] = UNITS.find(([, each]) => age >= each) ?? [];
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {unit && length ? RELATIVE.format(-Math.floor(age / length), unit) : "just now"}
    </time>
  );
}
