import type { Application } from "../../../src/argo/api/application.ts";
import { formatObservedAnnotation, hashSpec } from "../../../src/argo/status/staleness.ts";
import { isFields } from "../../../src/core/json.ts";

export const SOURCE = { repoURL: "https://git.example.com/shop.git", path: "k8s", targetRevision: "main" };
export const DESTINATION = { server: "https://kubernetes.default.svc", namespace: "shop" };
export const [OLD, NEW] = ["a".repeat(40), "b".repeat(40)];
export const CAUSE = "ImageNotFound: Deployment/web cannot pull shop:v2";
export const REFRESH = "argocd.argoproj.io/refresh";

export const second = (number: number) => `2026-01-01T00:00:${String(number).padStart(2, "0")}Z`;

function merged(base: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const result = { ...(isFields(base) ? base : {}) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** After these JSON merge patches. */
export function changed(application: Application, ...patches: object[]): Application {
  return patches.reduce(merged, application) as Application;
}

/** As Argo CD leaves it after a sync that went well. */
export const HEALTHY: Application = {
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Application",
  metadata: { name: "shop", namespace: "apps" },
  spec: { project: "default", source: SOURCE, destination: DESTINATION },
  status: {
    sync: { status: "Synced", revision: NEW, comparedTo: { source: SOURCE, destination: DESTINATION } },
    health: { status: "Healthy" },
    reconciledAt: second(20),
    operationState: {
      operation: { sync: {} },
      phase: "Succeeded",
      startedAt: second(5),
      finishedAt: second(10),
      syncResult: { revision: NEW, source: SOURCE },
    },
  },
};

/** With the annotation that Fairlead's controller writes beside each status. */
export function byFairlead(application: Application): Application {
  const mark = formatObservedAnnotation(hashSpec(application), application.status?.reconciledAt);
  return changed(application, { metadata: { annotations: { "fairlead.dev/observed": mark } } });
}

/* Patches. */

export const state = (operationState: object | null) => ({ status: { operationState } });
export const health = (status: string) => ({ status: { health: { status } } });
export const condition = (type: string, message = "no such path") => ({ status: { conditions: [{ type, message }] } });
export const resources = (...entries: object[]) => ({
  status: { resources: entries.map((entry) => ({ group: "apps", kind: "Deployment", name: "web", ...entry })) },
});

export const OUT_OF_SYNC = { status: { sync: { status: "OutOfSync" } } };
export const FAILED = state({ phase: "Failed", message: CAUSE });
export const REFRESHING = { metadata: { annotations: { [REFRESH]: "normal" } } };
export const NEW_PATH = { spec: { source: { path: "other" } } };
export const AUTOMATED = { spec: { syncPolicy: { automated: {} } } };

export function running(message = "applying", operation: object = { sync: {} }) {
  return { operation, ...state({ operation, phase: "Running", message, finishedAt: null }) };
}
