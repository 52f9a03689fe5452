import fc from "fast-check";
import { expect, test } from "vitest";
import { toKey } from "../../src/core/identity.ts";
import { findReferences } from "../../src/core/references.ts";
import { compareStages } from "../../src/core/stage.ts";
import { Schedule } from "../../src/engine/execute/executor.ts";
import * as make from "../support/objects.ts";
import { declared, planOf, reading, service, upstreamOf, webhook } from "./planning.ts";

const RUNS = { seed: 20, numRuns: 400 };
const name = fc.constantFrom("a", "b", "c");

const podOptions = fc.oneof(
  name.map((each) => reading(each)),
  name.map((each) => ({ serviceAccountName: each })),
  name.map((claimName) => make.mounting({ persistentVolumeClaim: { claimName } })),
  fc.constant({}),
);

const anyObject = fc.oneof(
  ...[make.secret, make.account, make.storageClass, service].map((build) => name.map((each) => build(each))),
  fc.tuple(name, name).map(([each, storageClass]) => make.claim(each, storageClass)),
  fc.tuple(name, podOptions).map(([each, options]) => make.deployment(each, options)),
  fc.tuple(name, podOptions).map(([each, options]) => make.deployment(each, options)),
  fc
    .tuple(name, podOptions, fc.constantFrom("PreSync", "PostSync"))
    .map(([each, options, phase]) => make.hook(phase, make.job(each, options))),
  fc
    .tuple(name, name, fc.nat(1))
    .map(([each, subject, at]) => make.grant(each, { kind: "ServiceAccount", name: subject }, [])[at]),
  fc.tuple(name, fc.subarray(["pods", "secrets", "services"]), name).map((given) => webhook(...given)),
);

const anyApp = fc
  .uniqueArray(
    fc.record({ object: anyObject, wave: fc.integer({ min: -1, max: 1 }), isLive: fc.nat(4).map((n) => n === 0) }),
    {
      selector: ({ object }) => `${object.kind}/${object.metadata.name}`,
      maxLength: 24,
      size: "max",
    },
  )
  .map((members) => ({
    objects: members.map(({ object, wave }) => make.inWave(wave, object)),
    live: members.filter(({ isLive }) => isLive).map(({ object }) => object),
  }));

function attempt(objects, live) {
  try {
    return planOf(objects, { live });
  } catch (error) {
    if (error.code !== "refused") throw error;
    return error.message;
  }
}

function forAcceptedPlans(check) {
  let moves = 0;
  fc.assert(
    fc.property(anyApp, ({ objects, live }) => {
      const plan = attempt(objects, live);
      fc.pre(typeof plan !== "string");
      moves += plan.moves.length;
      check(plan, declared(objects), declared(live));
    }),
    RUNS,
  );
  expect(moves).toBeGreaterThan(50);
}

test("an accepted plan has no cycle, and a walk reaches every object once", () => {
  forAcceptedPlans((plan, objects) => {
    const seen = new Set();
    for (const { id, after } of plan.steps) {
      expect(after.filter(({ on }) => !seen.has(on))).toEqual([]);
      seen.add(id);
    }
    const schedule = new Schedule(plan.steps);
    const walked = schedule.begin();
    for (const { id } of walked) walked.push(...schedule.reach(id, "settled"));
    expect(walked.map(({ ref }) => toKey(ref)).sort()).toEqual(objects.map(({ key }) => key).sort());
  });
});

test("it keeps the user's order, except for the moves that it reports", () => {
  forAcceptedPlans((plan, objects, live) => {
    const steps = plan.steps.filter(({ type }) => type === "apply");
    for (const { id, ref, stage } of steps) {
      const { placement } = objects.find(({ key }) => key === toKey(ref));
      const asked = { phase: placement.phases[0], wave: placement.wave };
      const move = plan.moves.find((each) => toKey(each.ref) === toKey(ref));
      expect(stage).toEqual(move?.to ?? asked);
      if (move) {
        expect(compareStages(move.to, asked)).toBeLessThan(0);
        expect(["Deployment", "Job", "ValidatingWebhookConfiguration"]).not.toContain(ref.kind);
        expect(live.map(({ key }) => key)).not.toContain(toKey(ref));
      }
      const upstream = upstreamOf(plan, id);
      expect(steps.filter((other) => compareStages(other.stage, stage) < 0 && !upstream.has(other.id))).toEqual([]);
    }
  });
});

test("no workload starts before a declared object that it needs and the cluster lacks", () => {
  forAcceptedPlans((plan, objects, live) => {
    const lacking = new Set(objects.map(({ key }) => key).filter((key) => !live.some((each) => each.key === key)));
    for (const { id, ref } of plan.steps.filter((step) => ["Deployment", "Job"].includes(step.ref?.kind))) {
      const needs = findReferences(objects.find(({ key }) => key === toKey(ref)).object).map(({ to }) => toKey(to));
      expect(needs.filter((key) => lacking.has(key) && !upstreamOf(plan, id).has(key))).toEqual([]);
    }
  });
});

test("neither a plan nor a refusal depends on the order of the input", () => {
  const shuffled = anyApp.chain((app) =>
    fc.tuple(fc.constant(app), fc.shuffledSubarray(app.objects, { minLength: app.objects.length })),
  );
  fc.assert(
    fc.property(shuffled, ([{ objects, live }, reordered]) => {
      expect(attempt(reordered, live)).toEqual(attempt(objects, live));
    }),
    RUNS,
  );
});
