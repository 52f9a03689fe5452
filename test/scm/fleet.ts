/** The files of a small GitOps repository. */
import type { Files } from "../support/git.ts";

export function toApplication(name: string, repoURL: string, path = name): object {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name, namespace: "argocd" },
    spec: {
      project: "default",
      source: { repoURL, path, targetRevision: "HEAD" },
      destination: { name: "in-cluster", namespace: "shop" },
      syncPolicy: { automated: { prune: true } },
    },
  };
}

export function toConfigMap(data: Record<string, string>, name = "settings"): object {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

/** One Application, `web`, with one ConfigMap. */
export function toFleet(repoURL: string): Files {
  return { "apps/web.yaml": toApplication("web", repoURL), "web/settings.yaml": toConfigMap({ colour: "red" }) };
}

export const withColour = (colour: string): Files => ({ "web/settings.yaml": toConfigMap({ colour }) });
