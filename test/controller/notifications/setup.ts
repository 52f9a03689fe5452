import { expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { configMap } from "../../support/objects.ts";
import type { GitOps } from "../e2e/gitops.ts";

export const CONFIG = "argocd-notifications-cm";

export function configure(gitops: GitOps, data: Record<string, string>) {
  return gitops.home.create(configMap(CONFIG, data));
}

/** The metadata of an Application that subscribes to these triggers, and whose sync fails soon. */
export function subscribing(service: string, ...triggers: string[]) {
  const names = triggers.map((trigger) => `notifications.argoproj.io/subscribe.${trigger}.${service}`);
  return { annotations: { ...Object.fromEntries(names.map((name) => [name, ""])), "fairlead.dev/grace": "2s" } };
}

export async function readOutbox(gitops: GitOps, name = "shop") {
  const state = (await gitops.application(name))?.metadata.annotations?.["fairlead.dev/notifications"];
  return JSON.parse(state ?? "{}").outbox ?? [];
}

export function isDelivered(gitops: GitOps, name = "shop") {
  return eventually(async () => expect(await readOutbox(gitops, name)).toEqual([]));
}
