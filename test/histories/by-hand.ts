/** Carries out what people and other tools do to an app's objects. */
import { expect } from "vitest";
import { eventually, type TestApp } from "../support/app.ts";
import { annotated, withMetadata } from "../support/objects.ts";
import { buildObject, encodeValue, findApi, withKeys } from "./manifests.ts";
import type { Model } from "./model.ts";
import type { HandStep } from "./steps.ts";

const APPLY_ON_SERVER = ["kubectl", "argocd-controller", "kustomize-controller"];

async function remove(app: TestApp, model: Model, id: string) {
  const [kind, name] = id.split("/");
  const address = { api: await findApi(app.admin, kind), namespace: app.namespace, name };
  await app.admin.delete(address, { propagation: "Background" });
  // A run that was killed may have left it waiting for a finalizer.
  await eventually(async () => expect(await app.admin.get(address)).toBeUndefined());
  model.forget(id);
}

async function create(app: TestApp, model: Model, { id, tool, extra }: HandStep) {
  const [kind] = id.split("/");
  // As docs/concepts/sync.md says, a takeover inherits all that a tool deployed, but for what kubectl put in a Secret.
  const isInherited = tool && !(kind === "Secret" && tool.startsWith("kubectl"));
  const keys = { size: encodeValue(kind, "made"), note: encodeValue(kind, "made") };
  const built = buildObject(id, isInherited ? { extra } : {});
  const object = withMetadata({ namespace: app.namespace }, withKeys(built, keys));
  const lastApplied = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(object) };
  const sent = tool === "kubectl-client-side-apply" ? annotated(lastApplied, object) : object;
  const verb = APPLY_ON_SERVER.includes(tool) ? "apply" : "create";
  await app.admin[verb](await findApi(app.admin, kind), sent, { fieldManager: tool ?? "kubectl-create" });
  model.objects.set(id, { isOwned: false, foreignKeys: isInherited ? {} : keys });
}

async function edit(app: TestApp, model: Model, { id, key = "note" }: HandStep) {
  const [kind, name] = id.split("/");
  const known = model.objects.get(id);
  if (!known) return;
  known.foreignKeys[key] = encodeValue(kind, "edited");
  const address = { api: await findApi(app.admin, kind), namespace: app.namespace, name };
  const patch = withKeys({ kind }, { [key]: known.foreignKeys[key] });
  await app.admin.patch(address, "merge", patch, { fieldManager: "kubectl-edit" });
}

export async function actByHand(app: TestApp, model: Model, step: HandStep) {
  if (step.type === "edit") return edit(app, model, step);
  await remove(app, model, step.id);
  if (step.type === "create") await create(app, model, step);
}
