import { expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { deployment, GATED } from "../../support/objects.ts";
import { type GitOps, test } from "../e2e/gitops.ts";
import { getTag, passes, publishes, reachesTag, release, rollingSet, step } from "./stages.ts";

function showsRollout(gitops: GitOps, health: object, statuses: Record<string, string>) {
  return eventually(async () => {
    const { status } = await gitops.home.get("ApplicationSet/web");
    expect(Object.fromEntries(status.applicationStatus.map((each) => [each.application, each.status]))).toEqual(
      statuses,
    );
    expect(status.health).toMatchObject(health);
  });
}

test("a step takes turns, stops at a failure, and goes on with the fix", async ({ gitops, app }) => {
  const [first] = await Promise.all([release(gitops, { staging: "v1", a: "v1", b: "v1", c: "v1" }), gitops.start()]);
  await gitops.home.create(
    rollingSet(gitops, { staging: "staging", a: "prod", b: "prod", c: "prod" }, [step("staging"), step("prod", "50%")]),
  );
  await passes(gitops, "c", first);
  await showsRollout(gitops, { status: "Healthy" }, { staging: "Healthy", a: "Healthy", b: "Healthy", c: "Healthy" });

  await gitops.commit([deployment("a", { tag: "v2", ...GATED })], "a");
  await reachesTag(app, "a", "v2");
  await release(gitops, { b: "missing" });
  await publishes(gitops, "b", { held: { reason: "MaxUpdate" } });
  await showsRollout(
    gitops,
    { status: "Progressing" },
    { staging: "Healthy", a: "Progressing", b: "Waiting", c: "Healthy" },
  );
  await app.release("a");
  await reachesTag(app, "b", "missing");
  await release(gitops, { a: "v3", c: "v2" });
  const message = expect.stringMatching(/stopped at step 2\. Application \S+\/b failed to sync: .*b:missing/);
  await showsRollout(
    gitops,
    { status: "Degraded", message },
    { staging: "Healthy", a: "Waiting", b: "Failed", c: "Waiting" },
  );
  // A sync that is refused is no failure of the app's own, which would let it go on.
  expect(await gitops.sync({ name: "c" })).toMatchObject({ outcome: "failed" });

  const fix = await gitops.commit([deployment("b", { tag: "v2", ...GATED })], "b");
  await reachesTag(app, "b", "v2");
  expect([await getTag(app, "a"), await getTag(app, "c")]).toEqual(["v2", "v1"]);
  await app.release("b");
  await passes(gitops, "c", fix);
});

test("a paused rollout starts nothing, and a later step then takes what has passed", async ({ gitops, app }) => {
  const [first] = await Promise.all([release(gitops, { staging: "v1", prod: "v1", other: "v1" }), gitops.start()]);
  await gitops.home.create(
    rollingSet(gitops, { staging: "staging", prod: "prod", other: "none" }, [step("staging"), step("prod")]),
  );
  await passes(gitops, "prod", first);
  const { client, namespace } = gitops.home;
  await gitops.hasCondition("RolloutHeldWarning", /matches no step/, "other");
  expect(await gitops.sync({ name: "other" })).toMatchObject({ outcome: "succeeded" });

  expect(await client.pauseRollout({ name: "web", namespace })).toMatchObject({ phase: "Paused" });
  await showsRollout(gitops, { status: "Suspended" }, { staging: "Healthy", prod: "Healthy", other: "Healthy" });
  expect(await gitops.sync({ name: "staging" })).toMatchObject({ outcome: "failed" });
  expect(await gitops.wait({ name: "staging" })).toMatchObject({ outcome: "succeeded" });
  const good = await release(gitops, { prod: "v2" });
  await publishes(gitops, "prod", { held: { reason: "Paused", revisions: [good] } });
  expect(await gitops.wait({ name: "prod" })).toMatchObject({ outcome: "suspended" });
  const bad = await release(gitops, { staging: "missing", prod: "v3" });
  await publishes(gitops, "staging", { held: { reason: "Paused", revisions: [bad] } });
  expect([await getTag(app, "staging"), await getTag(app, "prod")]).toEqual(["v1", "v1"]);

  await client.resumeRollout({ name: "web", namespace });
  await publishes(gitops, "prod", { passed: { revisions: [good] }, held: { state: "failing", revisions: [bad] } });
  expect(await getTag(app, "prod")).toBe("v2");
  expect(await client.getRollout({ name: "web", namespace })).toMatchObject({ phase: "Stopped" });
});

test("a change of the template goes through the steps, and a set that is deleted goes in reverse", async ({
  gitops,
  app,
}) => {
  const lasting = { ...deployment("prod"), metadata: { name: "prod", finalizers: ["example.com/test"] } };
  await release(gitops, { staging: "v1" });
  await gitops.commit([lasting], "prod");
  await gitops.repository.git("tag", "one");
  await release(gitops, { staging: "missing", prod: "v2" });
  await gitops.start();
  const set = rollingSet(gitops, { staging: "staging", prod: "prod" }, [step("staging"), step("prod")], {
    deletionOrder: "Reverse",
  });
  set.spec.template.spec.source.targetRevision = "one";
  await gitops.home.create(set);
  await gitops.settles(undefined, "prod");

  await gitops.home.patch("ApplicationSet/web", {
    spec: { template: { spec: { source: { targetRevision: "main" } } } },
  });
  await gitops.hasCondition("RolloutHeldWarning", /staging of step 1\..*staging:missing/s, "prod");
  expect(await getTag(app, "prod")).toBe("v1");

  await gitops.home.remove("ApplicationSet/web");
  await gitops.shows({ health: { message: expect.stringMatching(/waits for the deletion of \S+\/prod/) } }, "staging");
  expect(await getTag(app, "staging")).toBe("missing");
  await eventually(async () => expect((await app.get("Deployment/prod")).metadata.deletionTimestamp).toBeDefined());
  await app.patch("Deployment/prod", { metadata: { finalizers: null } });
  await gitops.gone("staging");
});
