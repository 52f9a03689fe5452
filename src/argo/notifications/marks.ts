/** Argo CD's marks of what has been sent. Their keys are the same here, so that a move in either direction repeats nothing. */
import * as z from "zod/mini";
import { toDigest } from "../../core/json.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { parseJsonAnnotation } from "../api/schema.ts";
import type { Subscription } from "./subscriptions.ts";
import type { ConditionResult } from "./triggers.ts";

/** When each message was decided on, in seconds since the epoch, by its key. */
export type Marks = ReadonlyMap<string, number>;

const MOST_MARKS = 100;
const LONGEST_ONCE_PER = 500;

/** What the key of a built-in trigger's condition starts with. */
export const BUILT_IN_KEY = "[0].fairlead-";

export function parseMarks(application: Application): Marks {
  return new Map(
    Object.entries(parseJsonAnnotation(application, ANNOTATIONS.notified, z.record(z.string(), z.number())) ?? {}),
  );
}

function formatMark({ trigger, service, recipient }: Subscription, key: string, oncePer: string): string {
  return [...(oncePer ? [oncePer] : []), trigger, key, service, recipient].join(":");
}

/** The key that is written. A very long value of `oncePer` is hashed, or a hundred of them would fill the annotations. */
export function toMark(subscription: Subscription, { key, oncePer }: ConditionResult): string {
  return formatMark(subscription, key, oncePer.length > LONGEST_ONCE_PER ? toDigest(oncePer) : oncePer);
}

/** Whether Argo CD has sent this, under a key that is not the one that is written. */
export function wasSentByArgoCd(marks: Marks, subscription: Subscription, { key, oncePer }: ConditionResult): boolean {
  if (!key.startsWith(BUILT_IN_KEY)) return marks.has(formatMark(subscription, key, oncePer));
  // A built-in trigger takes over from the catalog's of the same name, whose hash is of a text that it does not have.
  const { trigger, service, recipient } = subscription;
  const related = [...marks.keys()].filter(
    (each) => each.includes(`${trigger}:[`) && each.endsWith(`:${service}:${recipient}`),
  );
  if (related.some((each) => each.includes(BUILT_IN_KEY))) return false;
  return related.some((each) => [`${trigger}:[`, `${oncePer}:${trigger}:[`].some((start) => each.startsWith(start)));
}

/** Keeps the newest marks. Those whose conditions still hold stay in any case, or they would be sent again. */
export function trimMarks(marks: Marks, holding: ReadonlySet<string>): Marks {
  const spare = [...marks].filter(([key]) => !holding.has(key)).sort(([, a], [, b]) => a - b);
  const dropped = new Set(spare.slice(0, Math.max(marks.size - MOST_MARKS, 0)).map(([key]) => key));
  return new Map([...marks].filter(([key]) => !dropped.has(key)));
}
