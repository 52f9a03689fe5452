/** Takes the explanation in a status apart, and tells whether two Applications have the same cause. */

import { getText, toDigest } from "../../core/json.ts";
import { capitalize } from "../../core/wording.ts";
import { REASONS } from "../../health/reasons.ts";
import { type Application, getSources } from "../api/application.ts";

export interface Cause {
  /** The root cause, on one line. */
  readonly headline: string;
  /** The chain from the object that has failed down to the cause, with the evidence. */
  readonly details: readonly string[];
  /** What the cluster or a container has said. */
  readonly evidence: readonly string[];
  /** Those that the explanation names, or else the usual one for its reason. */
  readonly fixes: readonly string[];
}

const FIX = /^\s*Fix: (.*)/;
const EVIDENCE = /^\s*│ (.*)/;

const LONGEST_HEADLINE = 600;
/** Whoever may edit an Application may write any status, and the search for common words is not linear. */
const LONGEST_LINE = 2000;

/** Splits a message into lines, of which the first has the cause. A program's error has a mere heading there. */
export function splitMessage(message: string): string[] {
  const lines = message.split("\n").map((line) => line.slice(0, LONGEST_LINE));
  if (!lines[0]?.endsWith(":")) return lines;
  const joined = lines.flatMap((line) => line.trim().replace(/^Error: /, "") || []).join(" ");
  return joined.length > LONGEST_HEADLINE ? [`${joined.slice(0, LONGEST_HEADLINE)}…`, ...lines.slice(1)] : [joined];
}

/** Parses a message whose first line has the root cause, as `explain` makes the rest. */
export function parseCause(explanation: string): Cause {
  const [first = "", ...lines] = splitMessage(explanation);
  const evidence = lines.flatMap((line) => EVIDENCE.exec(line)?.[1] ?? []);
  // The first line ends with the start of the evidence, which the details have whole.
  const repeatedAt = evidence[0] ? first.indexOf(`: ${evidence[0].slice(0, 40)}`) : -1;
  const named = lines.flatMap((line) => FIX.exec(line)?.[1] ?? []);
  const usual = Array.from(first.matchAll(/\b([A-Z]\w+): /g), ([, reason = ""]) => getText(REASONS, reason, "remedy"));
  return {
    headline: repeatedAt > 0 ? first.slice(0, repeatedAt) : first,
    details: lines.filter((line) => !FIX.test(line)),
    evidence,
    fixes: [...new Set(named.length > 0 ? named : usual.filter((each) => each !== undefined).slice(0, 1))].map(
      capitalize,
    ),
  };
}

/** What differs between the victims of one cause: names of workloads, times, durations, and how a pull is being retried. */
const PARTICULARS = new RegExp(
  [
    /\b(?:Pod|ReplicaSet|Deployment|StatefulSet|DaemonSet|Job|CronJob)\/\S+|\bcontainer \S+/,
    /\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z?|\b(?:[\d.]+(?:ms|s|m|h))+\b|:\d+(?=->)/,
    /\b(?:ErrImagePull|ImagePullBackOff): .*/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** What is the same for all Applications that one cause has hit. */
export function identifyTrouble({ metadata, spec }: Application, cause: Cause): string {
  const paths = getSources(spec).map((each) => getText(each, "path"));
  return toDigest(listCommonWords(cause, [metadata.name, getText(spec, "destination", "namespace"), ...paths]));
}

/** The words of a cause that are the same for every Application that it hits. `own` has the names of this one. */
export function listCommonWords({ headline, evidence }: Cause, own: readonly (string | undefined)[]): string[] {
  // A held app tells its own way to the app that holds it, and that app's state of the moment.
  const holder = /^(?:It runs|The sync|Its new spec) .*?\. Application (\S+) /.exec(headline)?.[1];
  if (holder) return [holder];
  // Containers that crash differ only in their last words.
  const texts = [headline, evidence.at(-1) ?? ""].map((text) => text.replace(PARTICULARS, ""));
  const words = texts.join(" ").match(/[\w./:@-]*\w/g) ?? [];
  const withoutFolder = (word: string): string =>
    word.slice(own.find((name) => name && word.startsWith(`${name}/`))?.length);
  return words.filter((word) => !own.includes(word)).map(withoutFolder);
}
