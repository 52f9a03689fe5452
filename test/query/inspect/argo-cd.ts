import { installCrds } from "../../../src/controller/install/crds.ts";
import { toRef } from "../../../src/core/identity.ts";
import type { KubeObject } from "../../../src/index.ts";
import type { GitOps } from "../../controller/e2e/gitops.ts";
import type { TestApp } from "../../support/app.ts";
import { annotated, withMetadata } from "../../support/objects.ts";

/** Creates objects as Argo CD's client-side apply leaves them, and gives what its status would list. */
export async function applyAsArgoCd(app: TestApp, objects: KubeObject[], application = "shop") {
  const catalog = await app.admin.readCatalog({ refresh: true });
  const resources = [];
  for (const declared of objects) {
    const api = catalog.find(toRef(declared));
    const placed = withMetadata(
      api.namespaced ? { namespace: declared.metadata.namespace ?? app.namespace } : {},
      declared,
    );
    const ref = toRef(placed);
    const id = `${application}:${ref.group}/${ref.kind}:${ref.namespace ?? app.namespace}/${ref.name}`;
    const tracked = annotated({ ...placed.metadata.annotations, "argocd.argoproj.io/tracking-id": id }, placed);
    const applied = {
      ...tracked.metadata.annotations,
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(tracked),
    };
    await app.admin.create(api, annotated(applied, tracked), { fieldManager: "argocd-controller" });
    resources.push({ ...ref, version: api.version, status: "Synced" });
  }
  return resources;
}

/** Commits the objects, and leaves them and their Application as Argo CD does after a sync. No controller runs. */
export async function deployAsArgoCd(gitops: GitOps, app: TestApp, objects: KubeObject[], spec: object = {}) {
  const [revision] = await Promise.all([gitops.commit(objects), installCrds(app.admin)]);
  const application = gitops.manifest(spec);
  const history = [
    {
      id: 0,
      revision,
      deployedAt: "2030-01-31T12:00:00Z",
      source: application.spec.source,
      initiatedBy: { automated: true },
    },
  ];
  const resources = await applyAsArgoCd(app, objects);
  const status = {
    resources,
    history,
    sync: { status: "Synced", revision },
    controllerNamespace: gitops.home.namespace,
  };
  await gitops.home.create({ ...application, status });
  return { name: "shop", namespace: gitops.home.namespace };
}
