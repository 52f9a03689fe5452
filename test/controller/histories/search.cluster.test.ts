/** Seeded random histories of commits, outages, restarts and replica changes. docs/testing.md says how to run more of them. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { getOwnerApp } from "../../../src/core/app.ts";
import { CONFIG_MAPS } from "../../../src/kube/endpoints.ts";
import type { TestApp } from "../../support/app.ts";
import { object } from "../../support/objects.ts";
import { FINALIZER, type GitOps, test } from "../e2e/gitops.ts";
import { Fleet } from "./fleet.ts";
import { createRandom } from "./random.ts";

const COUNT = Number(process.env.FAIRLEAD_TEST_FLEET_HISTORIES ?? 2);
const FIRST_SEED = Number(process.env.FAIRLEAD_TEST_SEED ?? 1);
const STEPS = 25;

function declareOwners(gitops: GitOps, fleet: Fleet) {
  const { url: repoURL } = gitops.repository;
  const specOf = (path: string) => ({ source: { repoURL, path, targetRevision: "main" } });
  const toSet = (name: string) => {
    const generators = [{ git: { repoURL, revision: "main", directories: [{ path: `${name}/*` }] } }];
    const template = { metadata: { name: "{{.path.basename}}" }, spec: gitops.manifest(specOf("{{.path.path}}")).spec };
    return object("argoproj.io/v1alpha1", "ApplicationSet", name, { spec: { goTemplate: true, generators, template } });
  };
  const plain = [...fleet.folders].flatMap(([name, { home }]) => (home === "plain" ? name : []));
  const destination = { name: "in-cluster", namespace: gitops.home.namespace };
  return {
    owners: [
      ...plain.map((name) => gitops.manifest(specOf(`plain/${name}`), { name })),
      ...["a", "b"].map(toSet),
      gitops.manifest({ destination }, { name: "root" }),
    ],
    toChild: (name: string) => gitops.manifest(specOf(`kids/${name}`), { name, finalizers: [FINALIZER] }),
  };
}

/** Checks that the cluster is as the commit says. What a deleted Application has handed over may have been dropped since. */
async function expectConverged(gitops: GitOps, app: TestApp, fleet: Fleet, commit: string) {
  const applications = await gitops.home.list("Application");
  const shown = applications.map(({ metadata, status, operation }) => {
    const isSettled = status?.sync?.status === "Synced" && status.sync.revision === commit && !operation;
    const why = [status?.sync, status?.health, status?.conditions, status?.operationState?.message];
    return [metadata.name, isSettled && !metadata.deletionTimestamp ? "settled" : JSON.stringify(why)];
  });
  const names = ["root", ...fleet.folders.keys()];
  expect(Object.fromEntries(shown)).toEqual(Object.fromEntries(names.map((name) => [name, "settled"])));
  const owned = (await app.list("ConfigMap")).filter((each) => names.includes(getOwnerApp(each)?.split("/").at(-1)));
  expect(Object.fromEntries(owned.map(({ metadata, data }) => [metadata.name, data.value]))).toEqual(fleet.declared);
}

test.for(Array.from({ length: COUNT }, (_, index) => FIRST_SEED + index))(
  "the fleet's history %i deletes nothing that is declared, and converges",
  { timeout: 240_000 },
  async (seed, { gitops, app }) => {
    const random = createRandom(seed);
    const fleet = new Fleet(random);
    const { owners, toChild } = declareOwners(gitops, fleet);
    const [story, lost] = [[] as string[], [] as string[]];
    let files = {};
    const commit = () => {
      const removed = Object.fromEntries(Object.keys(files).map((path) => [path, null]));
      files = fleet.toFiles(toChild);
      return gitops.repository.commit({ ...removed, ...files });
    };
    const converge = (at: string) =>
      vi
        .waitFor(() => expectConverged(gitops, app, fleet, at), { timeout: 90_000, interval: 200 })
        .finally(() => expect(lost, story.join("\n")).toEqual([]))
        .catch((error) => Promise.reject(Object.assign(error, { message: `${story.join("\n")}\n${error.message}` })));
    let isDown = false;
    // Commits go on meanwhile, and arrive together.
    const toggleOutage = () => {
      isDown = !isDown;
      return gitops.repository.git("branch", "--move", isDown ? "away" : "main");
    };
    // Replicas that poll at different rates see different commits.
    const start = () => gitops.start({ pollEvery: [200, 700, 2000][random(3)] });

    const ending = new AbortController();
    app.afterwards(() => ending.abort());
    const onEvent = ({ type, object }) => {
      if (type === "deleted" && object.metadata.name in fleet.declared)
        lost.push(`${object.metadata.name} of ${getOwnerApp(object)}, after step ${story.length}`);
    };
    void app.admin.watch({ api: CONFIG_MAPS, namespace: app.namespace }, onEvent, ending.signal);
    const [first, ...replicas] = await Promise.all([commit(), start()]);
    await gitops.home.create(...owners);
    await converge(first);

    for (let step = 0; step < STEPS; step++) {
      if (random(isDown ? 3 : 12) === 0) {
        story.push(`${step + 1}. ${isDown ? "bring back" : "take away"} the branch`);
        await toggleOutage();
      } else if (random(5) > 0) {
        story.push(`${step + 1}. ${fleet.change()}`);
        await commit();
      } else {
        const stops = replicas.length > 2 || random(2) === 0;
        const starts = !stops || replicas.length === 1 || random(2) === 0;
        story.push(`${step + 1}. ${stops && starts ? "restart" : stops ? "stop" : "start"} a replica`);
        if (stops) await replicas.splice(random(replicas.length), 1)[0].stop();
        if (starts) replicas.push(await start());
      }
      // The pause is part of the history: it decides how far the controller gets before the next step.
      await sleep([0, 100, 400, 1200][random(4)]);
    }
    if (isDown) await toggleOutage();
    story.push(fleet.mend());
    fleet.folders.values().next().value.objects.set("last", 1);
    await converge(await commit());
  },
);
