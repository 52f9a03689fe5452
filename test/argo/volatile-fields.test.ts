import { expect, test } from "vitest";
import { ANNOTATIONS } from "../../src/argo/api/names.ts";
import { computeFingerprint } from "../../src/plan/apply/controller-fields.ts";
import { annotated, object } from "../support/objects.ts";

const { observed, progress, rollout, history, refresh, refreshTime, refreshSet, dependsOn } = ANNOTATIONS;

test.each([
  ...[observed, progress, rollout, history, refresh, refreshTime].map((name) => ["Application", name, false]),
  ...[observed, progress, refreshSet].map((name) => ["ApplicationSet", name, false]),
  ["Application", dependsOn, true],
])("to a parent, a change in its %s's %s is drift: %s", (kind, name, isDrift) => {
  const [before, after] = ["1", "2"].map((value) =>
    annotated({ [name]: value }, object("argoproj.io/v1alpha1", kind, "child")),
  );
  expect(computeFingerprint(before) !== computeFingerprint(after)).toBe(isDrift);
});
