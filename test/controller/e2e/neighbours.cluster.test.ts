import { expect } from "vitest";
import { object } from "../../support/objects.ts";
import { test } from "./gitops.ts";

const KEY = "resource.customizations.health.PodTemplate";
const HEALTHY = 'return { status = "Healthy" }';
const template = (name: string) =>
  object("v1", "PodTemplate", name, { template: { spec: { containers: [{ name: "main", image: "app" }] } } });

test("an endless health script shows in its own app only, which recovers when it is mended", async ({ gitops }) => {
  const script = `while obj.metadata.name ~= "good" do end ${HEALTHY}`;
  await gitops.home.create(object("v1", "ConfigMap", "argocd-cm", { data: { [KEY]: script } }));
  await gitops.commit([template("good")], "good");
  await gitops.deploy(Array.from({ length: 30 }, (_, index) => template(`bad-${index}`)));
  await gitops.shows({ health: { message: expect.stringContaining(`${KEY} ran for more than 1s`) } });
  await gitops.home.create(gitops.manifest({}, { name: "good" }));
  await gitops.settles(undefined, "good");
  await gitops.home.patch("ConfigMap/argocd-cm", { data: { [KEY]: HEALTHY } });
  await gitops.settles();
});
