import { expect, test } from "vitest";
import { findArgoHazards } from "../../src/argo/hazards/first-install.ts";
import { parseStatusEntries } from "../../src/argo/hazards/resources.ts";
import { manifestsOf } from "../../src/index.ts";
import { toDesiredObjects } from "../../src/plan/desired/objects.ts";
import { BUILT_IN_KINDS } from "../../src/plan/offline.ts";
import * as make from "../support/objects.ts";

const { annotated, claim, configMap, deployment, hook, inWave, job, lease, mounting, storageClass } = make;
const USES_CLAIM = mounting({ persistentVolumeClaim: { claimName: "data" } });
const USES_SETTINGS = mounting({ configMap: { name: "settings" } });
const LATE_USER = inWave(1, deployment("web", USES_CLAIM));
const LAZY = { storageClasses: [storageClass("disk")] };
const EAGER = storageClass("disk", { volumeBindingMode: undefined });
const DEFAULT = annotated({ "storageclass.kubernetes.io/is-default-class": "true" }, EAGER);
const saying = (status: string) => ({ ...LAZY, healthCheck: () => ({ status }) });

function found(objects: object[], context: object = {}) {
  const declared = toDesiredObjects(manifestsOf(objects), "shop", BUILT_IN_KINDS);
  return findArgoHazards(declared, { storageClasses: [], ...context }).map(
    ({ hazard, message }) => `${hazard}: ${message}`,
  );
}

test.each([
  [
    [claim("data", "disk"), LATE_USER],
    LAZY,
    /^claim-deadlock: .*data \(wave 0\) is first used by Deployment\/web \(wave 1\)\. As the class disk is/,
  ],
  [[claim("data"), LATE_USER], LAZY, /^claim-deadlock: .* If the default class is WaitForFirstConsumer/],
  [[hook("PreSync", claim("data", "disk")), deployment("web", USES_CLAIM)], LAZY, /^claim-deadlock: .*\(PreSync\)/],
  [[claim("data", "disk"), LATE_USER], saying("Progressing"), /^claim-deadlock/],
  [
    [hook("PreSync", job("migrate", { serviceAccountName: "app" })), make.account("app")],
    {},
    /^late-prerequisite: The hook Job\/migrate \(PreSync\) runs as ServiceAccount\/app \(wave 0\)/,
  ],
  [[deployment("web", USES_SETTINGS), inWave(1, configMap("settings"))], {}, /^late-prerequisite: Deployment\/web/],
  [[lease("leader")], {}, /^lease-never-created: Lease\/leader/],
])("finds hazard %#", (objects, context, expected) => {
  expect(found(objects, context)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ["a claim in its user's wave", [claim("data", "disk"), deployment("first", USES_CLAIM), LATE_USER], LAZY],
  ["a claim that nothing here uses", [claim("data", "disk"), inWave(1, deployment("web"))], LAZY],
  ["a class that binds at once", [claim("data", "disk"), LATE_USER], { storageClasses: [EAGER] }],
  ["a default class that binds at once", [claim("data"), LATE_USER], { storageClasses: [DEFAULT] }],
  ["a claim with no class", [claim("data", ""), LATE_USER], {}],
  ["a script that passes a Pending claim", [claim("data", "disk"), LATE_USER], saying("Healthy")],
  ["a hook after what it needs", [hook("PostSync", job("test", USES_SETTINGS)), configMap("settings")], {}],
  [
    "an optional reference",
    [
      hook("PreSync", job("migrate", mounting({ configMap: { name: "settings", optional: true } }))),
      configMap("settings"),
    ],
    {},
  ],
  ["a namespace in a later wave", [hook("PreSync", job("migrate")), inWave(1, make.namespace("shop"))], {}],
  ["a Lease that is skipped", [hook("Skip", lease("leader"))], {}],
])("finds none in %s", (_, objects, context) => {
  expect(found(objects, context)).toEqual([]);
});

test("does not take a live hook for a leftover, although Argo CD says that it requires pruning", () => {
  const entry = { group: "batch", kind: "Job", namespace: "shop", requiresPruning: true };
  const status = {
    resources: [
      { ...entry, name: "migrate", hook: true },
      { ...entry, name: "old" },
    ],
  };
  const application = make.object("argoproj.io/v1alpha1", "Application", "shop", { status });
  expect(parseStatusEntries(application, BUILT_IN_KINDS).map(({ awaitsPruning }) => awaitsPruning)).toEqual([
    false,
    true,
  ]);
});
