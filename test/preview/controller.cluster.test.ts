/** Random pull requests: what the preview predicts is what the controller then does. */
import fc from "fast-check";
import { expect } from "vitest";
import { APP_LABEL } from "../../src/core/app.ts";
import { type PreviewReport, previewRepository } from "../../src/index.ts";
import { FINALIZER, type GitOps, test } from "../controller/e2e/gitops.ts";
import { eventually, type TestApp } from "../support/app.ts";
import type { Files } from "../support/git.ts";
import { annotated, configMap, deployment, hook, object, secret, task } from "../support/objects.ts";
import { findingsOf, outline } from "./branch.ts";

const COUNT = Number(process.env.FAIRLEAD_TEST_PREVIEWS ?? 5);
/** The first two are a parent's children, and a set generates the others. */
const APPS = ["a", "b", "c", "d"] as const;
const OBJECTS = ["ConfigMap/one", "ConfigMap/two", "Secret/three", "Deployment/four", "Deployment/five"] as const;

const often = (odds: number) => fc.integer({ min: 1, max: odds }).map((number) => number > 1);
const appState = fc.record({ exists: often(5), prunes: often(4), cascades: often(3), hasHook: fc.boolean() });
const objectState = fc.record({
  owner: fc.constantFrom(...APPS, "nobody"),
  value: fc.constantFrom("v1", "v2"),
  label: fc.constantFrom("x", "y"),
  mayGo: often(4),
  keepsSelector: often(6),
});
const fleetState = fc.record({
  apps: fc.tuple(...APPS.map(() => appState)),
  objects: fc.tuple(...OBJECTS.map(() => objectState)),
});
/** A fleet, and the same with some of its choices made anew. */
const pullRequest = fc.tuple(fleetState, fleetState, fc.infiniteStream(often(3))).map(([base, other, stays]) => {
  const mix = (side: "apps" | "objects") =>
    base[side].map((each, index) =>
      Object.fromEntries(
        Object.entries(each).map(([key, value]) => [key, stays.next().value ? value : other[side][index][key]]),
      ),
    );
  return { base, head: { apps: mix("apps"), objects: mix("objects") } };
});

function toManifest(id: string, { value, label, mayGo, keepsSelector }) {
  const [kind, name] = id.split("/");
  const made = {
    ConfigMap: configMap(name, { value }),
    Secret: secret(name, { value }),
    Deployment: deployment(name, { tag: value }),
  }[kind];
  if (kind === "Deployment" && !keepsSelector)
    made.spec.selector = { matchExpressions: [{ key: "app", operator: "In", values: [name] }] };
  return annotated({ label, ...(!mayGo && { "argocd.argoproj.io/sync-options": "Prune=false,Delete=false" }) }, made);
}

function toFiles(gitops: GitOps, { apps, objects }): Files {
  const { url: repoURL } = gitops.repository;
  const { spec } = gitops.manifest({ source: { repoURL, path: "{{path}}", targetRevision: "main" } });
  const generators = [{ git: { repoURL, revision: "main", directories: [{ path: "generated/*" }] } }];
  const template = { metadata: { name: "{{path.basename}}" }, spec };
  const files: Files = {
    root: null,
    children: null,
    generated: null,
    "root/set.yaml": object("argoproj.io/v1alpha1", "ApplicationSet", "set", { spec: { generators, template } }),
  };
  for (const [index, name] of APPS.entries()) {
    const { exists, prunes, cascades, hasHook } = apps[index];
    if (!exists) continue;
    const path = `${index < 2 ? "children" : "generated"}/${name}`;
    const own = OBJECTS.flatMap((id, at) => (objects[at].owner === name ? toManifest(id, objects[at]) : []));
    files[`${path}/all.yaml`] = [
      configMap(`own-${name}`),
      ...own,
      ...(hasHook ? [hook("PreSync", task(`hook-${name}`))] : []),
    ];
    const child = { source: { repoURL, path, targetRevision: "main" }, syncPolicy: { automated: { prune: prunes } } };
    if (index < 2)
      files[`root/${name}.yaml`] = gitops.manifest(child, { name, finalizers: cascades ? [FINALIZER] : [] });
  }
  return files;
}

/** What there is to see of each object, by `Kind/name`. */
async function observe(gitops: GitOps, app: TestApp) {
  const lists = await Promise.all(
    ["ConfigMap", "Secret", "Deployment", "Pod"].map(async (kind) =>
      (await app.list(kind, APP_LABEL)).map((each) => ({ ...each, kind })),
    ),
  );
  const all = [
    ...lists.flat(),
    ...(await gitops.home.list("Application")).map((each) => ({
      kind: "Application",
      metadata: { ...each.metadata, annotations: {} },
    })),
  ];
  const entries = all.map(({ kind, metadata: { name, uid, annotations }, data, spec }) => {
    const content = JSON.stringify([
      data,
      spec?.template,
      annotations?.label,
      annotations?.["argocd.argoproj.io/sync-options"],
    ]);
    return [`${kind}/${name}`, { uid, content, pods: JSON.stringify(spec?.template) }] as const;
  });
  return new Map(entries.filter(([id]) => !id.startsWith("Pod/") || id.startsWith("Pod/hook-")));
}

function describeEffects(before: Awaited<ReturnType<typeof observe>>, after: typeof before): string[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .flatMap((id) => {
      const [was, is] = [before.get(id), after.get(id)];
      if (id.startsWith("Pod/")) return is && is.uid !== was?.uid ? `${id} runs` : [];
      if (!was || !is) return `${id} is ${is ? "created" : "deleted"}`;
      if (was.uid !== is.uid) return `${id} is made again`;
      return [
        ...(was.content === is.content ? [] : [`${id} is updated`]),
        ...(was.pods === is.pods ? [] : [`${id} restarts`]),
      ];
    })
    .sort();
}

const willFail = ({ findings }: PreviewReport["applications"][number]) =>
  findings.some(({ severity }) => severity === "failure");

function describePrediction({ applications }: PreviewReport): string[] {
  const verbs = { create: "is created", recreate: "is made again", prune: "is deleted", delete: "is deleted" };
  return applications
    .flatMap((each) => {
      if (each.manualReason) return [];
      const own = each.change === "changed" ? [] : [`Application/${each.name} is ${each.change}`];
      const objects = each.objects
        .filter(({ ref, isHook }) => !isHook && ref.group !== "argoproj.io")
        .flatMap(({ ref, action, fields, restarts }) =>
          [verbs[action], action === "update" && fields.length > 0 && "is updated", restarts && "restarts"].flatMap(
            (verb) => (verb ? `${ref.kind}/${ref.name} ${verb}` : []),
          ),
        );
      return willFail(each)
        ? own
        : [
            ...own,
            ...objects,
            ...each.hooks.filter(({ isUncertain }) => !isUncertain).map(({ ref }) => `Pod/${ref.name} runs`),
          ];
    })
    .sort();
}

/** Waits until every Application has seen the commit and has nothing under way. Gives those whose sync has failed. */
function awaitRest(gitops: GitOps, commit: string, count: number, except: readonly string[] = []) {
  return eventually(async () => {
    const all = (await gitops.home.list("Application")).filter(({ metadata }) => !except.includes(metadata.name));
    const states = all.map(({ status }) => [
      status?.sync?.revision,
      /Succeeded|Failed/.test(status?.operationState?.phase),
    ]);
    expect(states).toEqual(Array.from({ length: count }, () => [commit, true]));
    return all.filter(({ status }) => status.operationState.phase === "Failed").map(({ metadata }) => metadata.name);
  });
}

test.concurrent.for(fc.sample(pullRequest, { seed: 17, numRuns: COUNT }).map((each, index) => ({ ...each, index })))(
  "pull request $index",
  async ({ base, head }, { gitops, app }) => {
    const { repository } = gitops;
    const countApps = ({ apps }) => 1 + apps.filter(({ exists }) => exists).length;
    const [first] = await Promise.all([repository.commit(toFiles(gitops, base)), gitops.start()]);
    const root = gitops.manifest(
      { destination: { name: "in-cluster", namespace: gitops.home.namespace } },
      { name: "root" },
    );
    await gitops.home.create(root);
    expect(await awaitRest(gitops, first, countApps(base))).toEqual([]);
    await repository.commit({ "bootstrap.yaml": root });
    const before = await observe(gitops, app);

    await repository.git("checkout", "--quiet", "-b", "change");
    const commit = await repository.commit(toFiles(gitops, head));
    const report = await previewRepository(repository.folder, { base: "main" });
    await repository.git("branch", "--force", "main", commit);

    const held = report.applications.filter(({ manualReason }) => manualReason).map(({ name }) => name);
    const uncertain = report.applications.flatMap(({ hooks }) =>
      hooks.flatMap(({ ref, isUncertain }) => (isUncertain ? `Pod/${ref.name} runs` : [])),
    );
    const expectAsPredicted = async () => {
      expect(await awaitRest(gitops, commit, countApps(head), held)).toEqual(
        report.applications.filter(willFail).map(({ name }) => name),
      );
      const effects = describeEffects(before, await observe(gitops, app));
      expect(effects.filter((effect) => !uncertain.includes(effect))).toEqual(describePrediction(report));
    };
    await eventually(expectAsPredicted).catch(async (error) => {
      const all = await gitops.home.list("Application");
      const states = all.map(({ metadata, status }) => [
        metadata.name,
        status?.operationState?.message,
        status?.conditions?.map(({ message }) => message),
      ]);
      error.message += `\n${JSON.stringify({ predicted: outline(report), failures: findingsOf(report), held, states })}`;
      throw error;
    });
    // It stays so when the controller looks again.
    await Promise.all((await gitops.home.list("Application")).map(({ metadata }) => gitops.refresh(metadata.name)));
    await expectAsPredicted();
  },
);
