import { Config } from "@pulumi/pulumi";
import { Application, Sync } from "fairlead/pulumi";

const config = new Config();
const namespace = config.get("namespace") ?? "demo";

// This needs no controller. Abort it at any moment, and the next `pulumi up` finishes it.
const store = new Sync("store", {
  namespace,
  createNamespace: true,
  path: config.get("manifests") ?? "../claim-and-lease",
});

// A clone of Fairlead that a controller can read. Without it, no Application is made.
const repoURL = config.get("repository");
const page = repoURL
  ? new Application("page", {
      metadata: { namespace: config.get("applicationNamespace") },
      spec: {
        source: { repoURL, path: "examples/gitops/app" },
        destination: { server: "https://kubernetes.default.svc", namespace: `${namespace}-page` },
        syncPolicy: { automated: { prune: true, selfHeal: true }, syncOptions: ["CreateNamespace=true"] },
      },
      wait: true,
      failedPhaseRetryLimit: 5,
    })
  : undefined;

export const objects = store.objects.apply(Object.keys);
export const health = page?.status.apply((status) => status.health?.status) ?? null;
