import { textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { quote } from "../signals.ts";
import { hasOldStatus, maybeOld, noStatus } from "./report.ts";

/** The values of `status.phase` that a controller never leaves. */
export interface Endings {
  readonly success: string;
  readonly failures: readonly string[];
}

/** For a kind that runs once to its end, as a Job does. */
export function judgeRun(run: KubeObject, endings: Endings, context: Context, details: string[] = []): Finding {
  const phase = textAt(run, "status", "phase");
  if (!phase) return noStatus(run, context);
  if (phase === endings.success) {
    if (hasOldStatus(run, context)) return maybeOld(run, context);
    return finding("Completed", run, "has completed", { final: true });
  }
  const evidence = [...quote({ message: textAt(run, "status", "message") }), ...details];
  if (!endings.failures.includes(phase)) return finding("Running", run, `is ${phase}`, { evidence });
  return textAt(context.baseline, "status", "phase") === phase
    ? finding("EarlierFailure", run, `ended as ${phase} before this run`, { evidence })
    : finding("Stalled", run, `has ended as ${phase}`, { evidence });
}
