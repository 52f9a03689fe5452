/** Seeded random histories of good and bad commits, bursts and kills. docs/testing.md says how to run more of them. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject, vi } from "vitest";
import { APPLICATIONS } from "../../../src/argo/api/names.ts";
import { startFairlead } from "../../fronts/cli/program.ts";
import { deployment, inWave, withMetadata } from "../../support/objects.ts";
import { AUTOMATED, type GitOps, test } from "../e2e/gitops.ts";
import { declare, rollingSet, step } from "../rollouts/stages.ts";
import { createRandom } from "./random.ts";
import { type ModelApp, Releases } from "./releases.ts";

const COUNT = Number(process.env.FAIRLEAD_TEST_ROLLOUT_HISTORIES ?? 1);
const FIRST_SEED = Number(process.env.FAIRLEAD_TEST_SEED ?? 1);
const STEPS = 12;
const DEPLOYMENTS = { group: "apps", version: "v1", kind: "Deployment", plural: "deployments" };

const annotate = ({ dependsOn, rollsBack }: ModelApp) => ({
  "fairlead.dev/depends-on": dependsOn.join(", "),
  "fairlead.dev/rollback-on-failure": String(rollsBack),
});

function declareOwners(gitops: GitOps, { apps }: Releases) {
  const [plain, children, members] = ["plain", "child", "member"].map((home) =>
    apps.filter((each) => each.home === home),
  );
  const annotations = {
    "fairlead.dev/depends-on": "{{.dependsOn}}",
    "fairlead.dev/rollback-on-failure": "{{.rollsBack}}",
  };
  const set = rollingSet(gitops, {}, [step("1"), step("2", 1)], { syncPolicy: AUTOMATED, annotations });
  set.spec.generators[0].list.elements = members.map(({ name, stage, dependsOn, rollsBack }) => ({
    ...{ name, stage: String(stage) },
    ...{ dependsOn: dependsOn.join(), rollsBack: String(rollsBack) },
  }));
  const toChild = (each: ModelApp) =>
    withMetadata({ namespace: gitops.home.namespace }, inWave(each.stage, declare(gitops, each.name, annotate(each))));
  return {
    owners: [...plain.map((each) => declare(gitops, each.name, annotate(each))), set, declare(gitops, "root")],
    files: { "root/all.yaml": children.map(toChild) },
  };
}

function toFiles({ latest }: Releases) {
  const files = [...latest].map(([name, { number, isBad }]) => {
    const container = { env: [{ name: "RELEASE", value: String(number) }] };
    return [`${name}/all.yaml`, [deployment(name, { tag: isBad ? "missing" : "v1", container })]];
  });
  return Object.fromEntries(files);
}

const getRelease = ({ spec }): number => Number(spec.template.spec.containers[0].env[0].value);

function isRolledOut({ metadata, status }): boolean {
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  return status.observedGeneration === metadata.generation && counts.every((count) => count === 1);
}

test.for(Array.from({ length: COUNT }, (_, index) => FIRST_SEED + index))(
  "in the history %i, no app runs what an earlier stage has not passed, and the rollout ends once it is mended",
  { timeout: 400_000 },
  async (seed, { gitops, app }) => {
    const random = createRandom(seed);
    const model = new Releases(random);
    const { owners, files } = declareOwners(gitops, model);
    const [story, faults] = [model.apps.map((each) => JSON.stringify(each)), [] as string[]];
    const commit = () => gitops.repository.commit({ ...files, ...toFiles(model) });

    // One watch gives all the Deployments' changes in the order in which they were made.
    const [written, ready, syncing] = [new Set<number>(), new Set<number>(), new Set<string>()];
    const onDeployment = ({ type, object }) => {
      if (type !== "changed") return;
      const [{ name }, number] = [object.metadata, getRelease(object)];
      if (!written.has(number) && !model.hasPassed(name, number, ready)) faults.push(`${name} ran ${number} too early`);
      written.add(number);
      if (isRolledOut(object)) ready.add(number);
    };
    const onApplication = ({ type, object }) => {
      if (type !== "changed" || object.metadata.labels?.stage !== "2") return;
      const { phase, operation } = object.status?.operationState ?? {};
      const isOwnTurn = phase === "Running" && operation.info.every(({ name }) => !/rollback|resumes/.test(name));
      if (isOwnTurn) syncing.add(object.metadata.name);
      else syncing.delete(object.metadata.name);
      if (syncing.size > 1) faults.push(`${[...syncing].join(" and ")} synced at once`);
    };
    const ending = new AbortController();
    app.afterwards(() => ending.abort());

    const start = async () => {
      const flags = ["--install-crds", "--allow-local-repos", "--poll", ["1s", "2s"][random(2)]];
      const replica = startFairlead([
        "controller",
        "-n",
        gitops.home.namespace,
        "--kubeconfig",
        inject("kubeconfig"),
        ...flags,
      ]);
      await replica.shows("The controller has started.");
      return replica;
    };
    const converge = async () => {
      const applications = await gitops.home.list("Application");
      const unsettled = applications.filter(
        ({ status, operation }) =>
          operation || status?.sync?.status !== "Synced" || status.health.status !== "Healthy" || status.conditions,
      );
      expect(
        unsettled.map(({ metadata, status }) => [
          metadata.name,
          metadata.annotations["fairlead.dev/rollout"],
          status?.operationState?.message,
        ]),
      ).toEqual([]);
      const live = (await app.list("Deployment")).map((each) => [each.metadata.name, getRelease(each)]);
      expect(new Map(live)).toEqual(new Map([...model.latest].map(([name, { number }]) => [name, number])));
    };
    const settle = () =>
      vi
        .waitFor(converge, { timeout: 150_000, interval: 500 })
        .finally(() => expect(faults).toEqual([]))
        .catch((error) => Promise.reject(Object.assign(error, { message: `${story.join("\n")}\n${error.message}` })));

    await commit();
    const replicas = [await start(), await start()];
    void app.admin.watch({ api: DEPLOYMENTS, namespace: app.namespace }, onDeployment, ending.signal);
    void app.admin.watch({ api: APPLICATIONS, namespace: gitops.home.namespace }, onApplication, ending.signal);
    await gitops.home.create(...owners);
    await settle();

    for (let count = 0; count < STEPS; count++) {
      if (random(5) === 0) {
        const signal = ["SIGKILL", "SIGTERM"][random(2)];
        story.push(`${signal} a replica, and start another`);
        replicas.splice(random(2), 1)[0].child.kill(signal);
        replicas.push(await start());
      } else {
        story.push(model.change());
        await commit();
      }
      // The pause is part of the history: with none the commits are a burst, and a long one lets a stage pass.
      await sleep([0, 0, 1500, 5000, 9000][random(5)]);
    }
    story.push(model.mend());
    await commit();
    await settle();
  },
);
