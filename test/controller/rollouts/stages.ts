import { expect } from "vitest";
import { parseRolloutState } from "../../../src/argo/api/rollout.ts";
import { eventually, type TestApp } from "../../support/app.ts";
import { deployment, object } from "../../support/objects.ts";
import { FINALIZER, type GitOps } from "../e2e/gitops.ts";

/** With this, an image that is missing fails its sync within two seconds. */
export const QUICK = { "fairlead.dev/grace": "1s" };

/** Commits a Deployment with this tag to each of these folders. Gives the commit. */
export function release(gitops: GitOps, tags: Record<string, string>) {
  const files = Object.entries(tags).map(([name, tag]) => [`${name}/all.yaml`, [deployment(name, { tag })]]);
  return gitops.repository.commit(Object.fromEntries(files));
}

export function declare(gitops: GitOps, name: string, annotations: object = {}, spec: object = {}) {
  return gitops.manifest(spec, { name, annotations: { ...QUICK, ...annotations }, finalizers: [FINALIZER] });
}

export async function getTag(app: TestApp, name: string) {
  return (await app.get(`Deployment/${name}`))?.spec.template.spec.containers[0].image.split(":")[1];
}

export function reachesTag(app: TestApp, name: string, tag: string) {
  return eventually(async () => expect(await getTag(app, name)).toBe(tag));
}

/** Waits until an Application's rollout annotation holds all of this. */
export function publishes(gitops: GitOps, name: string, state: object) {
  return eventually(async () => {
    const application = await gitops.application(name);
    expect(application && parseRolloutState(application)).toMatchObject(state);
  });
}

export function passes(gitops: GitOps, name: string, commit: string) {
  return publishes(gitops, name, { passed: { revisions: [commit], isCurrent: true } });
}

/** A set with an Application for each folder, in the step that `stages` gives it. Its template has no automated sync. */
export function rollingSet(gitops: GitOps, stages: Record<string, string>, steps: object[], more: object = {}) {
  const { spec } = gitops.manifest({ syncPolicy: more.syncPolicy }, { name: "{{.name}}" });
  const metadata = {
    name: "{{.name}}",
    labels: { stage: "{{.stage}}" },
    annotations: { ...QUICK, ...more.annotations },
  };
  return object("argoproj.io/v1alpha1", "ApplicationSet", "web", {
    spec: {
      goTemplate: true,
      generators: [{ list: { elements: Object.entries(stages).map(([name, stage]) => ({ name, stage })) } }],
      strategy: { type: "RollingSync", rollingSync: { steps }, deletionOrder: more.deletionOrder },
      template: { metadata, spec },
    },
  });
}

export function step(stage: string, maxUpdate?: number | string) {
  return { matchExpressions: [{ key: "stage", operator: "In", values: [stage] }], maxUpdate };
}
