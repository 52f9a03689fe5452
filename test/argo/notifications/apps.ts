/** Applications in the states that notifications are about, and a controller's loop with no cluster. */
import { parseNotificationConfig } from "../../../src/argo/notifications/config.ts";
import { decideNotifications } from "../../../src/argo/notifications/decide.ts";
import { listSubscriptions } from "../../../src/argo/notifications/subscriptions.ts";

export const A = "a".repeat(40);
export const B = "b".repeat(40);
export const NOW = Date.parse("2030-01-31T12:05:00Z");
export const SOURCE = { repoURL: "https://github.com/acme/shop.git", path: "shop", targetRevision: "main" };
const DESTINATION = { server: "https://kubernetes.default.svc", namespace: "shop" };

export const FAILURE = [
  "ImageNotFound: Deployment/web failed: Pod/web-1 cannot pull web:2: the registry does not have it: ErrImagePull: 404",
  "Deployment/web has 0 of 1 pods ready",
  "  └ Pod/web-1 cannot pull web:2: the registry does not have it",
  "    │ ErrImagePull: 404",
  "  Fix: push the image (shop/all.yaml:16)",
].join("\n");

export function application({ phase = "Succeeded", health = "Healthy", sync = "Synced", revision = A, ...more } = {}) {
  const { name = "shop", message, retryCount, conditions, source = SOURCE, operation = { sync: {} } } = more;
  const times = {
    startedAt: more.startedAt ?? "2030-01-31T12:00:00Z",
    ...(phase !== "Running" && { finishedAt: "2030-01-31T12:00:30Z" }),
  };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name, namespace: "argocd", uid: "1" },
    spec: { project: "default", source, destination: DESTINATION, syncPolicy: { automated: {} } },
    ...((phase === "Running" || operation.retry) && { operation }),
    status: {
      controllerNamespace: "argocd",
      reconciledAt: "2030-01-31T12:00:30Z",
      sync: { status: sync, revision, comparedTo: { source, destination: DESTINATION } },
      health: { status: health, lastTransitionTime: "2030-01-31T12:00:20Z" },
      operationState: { operation, phase, message, retryCount, ...times, syncResult: { revision, source } },
      conditions,
    },
  };
}

export const failed = (more = {}) => application({ phase: "Failed", health: "Degraded", message: FAILURE, ...more });

/** Gives a function that decides for one status after another, and says which triggers each has set off. */
export function follow(data: Record<string, string>, triggers: string[], marks: object = {}) {
  const config = parseNotificationConfig({ "service.webhook.chat": "url: http://127.0.0.1/", ...data }, {});
  const subscribed = Object.fromEntries(
    triggers.map((each) => [`notifications.argoproj.io/subscribe.${each}.chat`, ""]),
  );
  const { usable } = listSubscriptions({ annotations: subscribed }, undefined, config);
  let [state, now] = [{ outbox: [], snapshots: {} }, NOW];
  const step = (app, isTakingOver = false) => {
    const annotations = { "notified.notifications.argoproj.io": JSON.stringify(step.marks) };
    now += 1000;
    const decision = decideNotifications(
      { ...app, metadata: { ...app.metadata, annotations } },
      { state, subscriptions: usable, settings: { config }, now, isTakingOver },
    );
    Object.assign(step, { marks: Object.fromEntries(decision.marks), wakeAt: decision.wakeAt });
    state = { ...decision.state, outbox: [] };
    return decision.state.outbox.map(({ trigger }) => trigger);
  };
  step.marks = marks;
  return step;
}
