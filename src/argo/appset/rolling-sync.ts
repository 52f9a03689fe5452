/** A set's `RollingSync`: which step each Application is in, and how many of a step may sync at once. */
import { truncateList } from "../../core/errors.ts";
import { getIn, getList, getText } from "../../core/json.ts";
import type { KubeObject, Labels } from "../../core/object.ts";
import { matchesSelector } from "../../core/view.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { NO_STEP } from "../api/rollout.ts";

/** The steps of a set, whose spec need not have been checked. As in Argo CD, with none all sync at once. */
export function findSteps({ spec }: KubeObject): readonly unknown[] {
  return getText(spec, "strategy", "type") === "RollingSync" ? getList(spec, "strategy", "rollingSync", "steps") : [];
}

/** The numbers of the steps that take these labels, from 1. */
function listMatchingSteps(steps: readonly unknown[], labels: Labels | undefined): number[] {
  return steps.flatMap((step, index) => (matchesSelector(step, labels) ? index + 1 : []));
}

/** How many Applications of a step may sync at once. Undefined if all may. */
export function computeMaxUpdate(step: unknown, size: number): number | undefined {
  const given = String(getIn(step, "maxUpdate") ?? "100%");
  const amount = Number.parseInt(given, 10);
  const count = given.endsWith("%") && amount > 0 ? Math.max(1, Math.floor((size * amount) / 100)) : amount;
  return count === 0 || count < size ? count : undefined;
}

/**
 * The Application with the annotations that put it in its step, or without them if the set has no steps. As in
 * Argo CD, one that matches several steps is in the first.
 */
export function withStep(application: Application, set: KubeObject): Application {
  const { [ANNOTATIONS.step]: old, [ANNOTATIONS.deletionOrder]: _, ...others } = application.metadata.annotations ?? {};
  const steps = findSteps(set);
  if (steps.length === 0 && old === undefined) return application;
  const isReversed = getText(set.spec, "strategy", "deletionOrder") === "Reverse";
  const own = {
    [ANNOTATIONS.step]: String(listMatchingSteps(steps, application.metadata.labels)[0] ?? NO_STEP),
    ...(isReversed && { [ANNOTATIONS.deletionOrder]: "Reverse" }),
  };
  return {
    ...application,
    metadata: { ...application.metadata, annotations: { ...others, ...(steps.length > 0 && own) } },
  };
}

/** A sentence on the Applications that match no step, and one on those that match several. */
export function describeMisplaced(set: KubeObject, members: readonly Application[]): string[] {
  const steps = findSteps(set);
  if (steps.length === 0) return [];
  const formatNames = (test: (count: number) => boolean): string =>
    truncateList(
      members.flatMap(({ metadata }) => (test(listMatchingSteps(steps, metadata.labels).length) ? metadata.name : [])),
      5,
    ).join(", ");
  const [none, several] = [formatNames((count) => count === 0), formatNames((count) => count > 1)];
  return [
    ...(none ? [`These match no step, and are synced only by hand: ${none}.`] : []),
    ...(several ? [`These match several steps, and are in the first of them: ${several}.`] : []),
  ];
}
