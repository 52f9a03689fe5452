import { expect, test } from "vitest";
import { planBatches } from "../../../src/argo/notifications/batches.ts";
import { listCommonWords, parseCause } from "../../../src/argo/status/cause.ts";
import { FAILURE } from "./apps.ts";

function plan(queues: object[][], now: number, context = {}) {
  const { batches, wakeAt } = planBatches(queues, {
    now,
    isSyncing: () => false,
    wasJustSent: () => false,
    ...context,
  });
  return [batches.map((batch) => batch.map(({ id }) => id).join("+")), wakeAt];
}

const one = (id: string, time = 0, more = {}) => ({ id, time, group: "g", failedAt: ["c1"], ...more });
const alone = (id: string, more = {}) => ({ id, time: 0, ...more });
const SYNCING = { isSyncing: () => true };

test.for([
  [
    "what has no group goes at once, the first of each app",
    [[alone("a"), alone("b")], [alone("c")]],
    0,
    {},
    [["a", "c"], undefined],
  ],
  ["a first failure waits a moment", [[one("a")]], 0, {}, [[], 2000]],
  ["and then goes", [[one("a")]], 2000, {}, [["a"], undefined]],
  ["it waits while others sync its commit", [[one("a")]], 5000, SYNCING, [[], 6000]],
  ["but only for a minute", [[one("a")], [one("b", 59_000)]], 60_000, SYNCING, [["a+b"], undefined]],
  ["a cause that spreads waits longer", [[one("a")], [one("b", 1000)]], 5000, {}, [[], 11_000]],
  ["so does a straggler", [[one("a")]], 5000, { wasJustSent: () => true }, [[], 10_000]],
  ["an app's later message waits behind it", [[one("a"), alone("b")]], 0, {}, [[], 2000]],
  ["a rejected one is passed over", [[alone("a", { retryAt: 9000 }), alone("b")]], 0, {}, [["b"], 9000]],
])("%s", ([, queues, now, context, expected]) => {
  expect(plan(queues, now, context)).toEqual(expected);
});

test("an explanation has its cause, its chain and its fix", () => {
  expect(parseCause(FAILURE)).toMatchObject({
    headline: "ImageNotFound: Deployment/web failed: Pod/web-1 cannot pull web:2: the registry does not have it",
    details: FAILURE.split("\n").slice(1, 4),
    fixes: ["Push the image (shop/all.yaml:16)"],
  });
  expect(parseCause("ImageNotFound: Pod/a cannot pull b").fixes).toEqual([
    "Push the image, or correct its name or tag",
  ]);
});

const crash = (app: string, log: string) =>
  `CrashLoopBackOff: Deployment/${app} failed: Pod/${app}-1 has container ${app} crashing: Exit code 1\n  │ Exit code 1\n  │ ${log}`;

test.for([
  [true, FAILURE, FAILURE.replaceAll("/web", "/api").replaceAll("ErrImagePull", "ImagePullBackOff")],
  [false, FAILURE, FAILURE.replaceAll("web:2", "api:2")],
  [true, crash("web", "2030-01-31T12:00:00Z db:5432 refused"), crash("api", "2030-01-31T12:00:09Z db:5432 refused")],
  [false, crash("web", "db:5432 refused"), crash("api", "unknown flag")],
  [false, "helm could not render web:\n  Error: no tag", "helm could not render api:\n  Error: no port"],
  [true, "helm could not render web:\n  Error: no tag", "helm could not render api:\n  Error: no tag"],
  [true, "web/b.yaml:1 is not valid YAML", "api/b.yaml:1 is not valid YAML"],
  [false, "Secret/a does not exist", "Secret/b does not exist"],
  [true, "The namespace web does not exist.", "The namespace api does not exist."],
  [true, "read tcp 10.0.0.1:50001->10.0.0.2:443 after 3.2s", "read tcp 10.0.0.1:50777->10.0.0.2:443 after 1m5s"],
])("one cause is %s for %j and %j", ([isSame, first, second]) => {
  const [a, b] = [listCommonWords(parseCause(first), ["web"]), listCommonWords(parseCause(second), ["api"])];
  expect(a.join() === b.join()).toBe(isSame);
});
