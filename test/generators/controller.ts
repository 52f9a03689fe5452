import type { GitOps } from "../controller/e2e/gitops.ts";
import { configMap, object } from "../support/objects.ts";

/** A set that never polls. Each pull request deploys the folder of its number, and only 1 and 2 have one. */
export async function previewsOf(gitops: GitOps, options: object) {
  await gitops.repository.commit({ "1/all.yaml": [configMap("one")], "2/all.yaml": [configMap("two")] });
  const source = { repoURL: gitops.repository.url, path: "{{number}}", targetRevision: "main" };
  const metadata = { name: "pr-{{number}}", annotations: { head: "{{head_sha}}" } };
  const generators = [{ pullRequest: { requeueAfterSeconds: 0, ...options } }];
  const template = { metadata, spec: gitops.manifest({ source }).spec };
  return object("argoproj.io/v1alpha1", "ApplicationSet", "previews", { spec: { generators, template } });
}

export async function listNames({ home }: GitOps): Promise<string[]> {
  return (await home.list("Application")).map(({ metadata }) => metadata.name);
}
