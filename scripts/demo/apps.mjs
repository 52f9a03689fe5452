// Deploys the demo's apps, and makes the commits that leave each in a state worth looking at.
import { join } from "node:path";
import { hash } from "bcryptjs";
import { FairleadError, manifestsOf, readManifests } from "../../dist/index.js";
import { EXAMPLES } from "./repository.mjs";

const namespace = "fairlead";
const AUTOMATED = ["hello", "catalog", "cart", "checkout", "platform"];

function checkOutcome({ outcome, message }) {
  if (outcome !== "succeeded") throw new FairleadError("failed", message);
}

/** Reads a file of examples/, with the repository's address in the place of each stand-in for one. */
async function readExample(file, { url }) {
  const objects = (await readManifests([join(EXAMPLES, file)])).map(({ object }) => object);
  return JSON.parse(JSON.stringify(objects), (key, value) =>
    key === "repoURL" || value === "REPOSITORY" ? url : value,
  );
}

/** Creates objects without waiting for them, since a manual Application would never be ready. */
async function createObjects({ client, signal }, name, objects) {
  for (const { metadata } of objects)
    metadata.annotations = { ...metadata.annotations, "fairlead.dev/skip-await": "true" };
  checkOutcome(await client.sync({ name, namespace: "default", manifests: manifestsOf(objects), signal }));
}

async function syncBilling({ client, signal }, revision) {
  const billing = { name: "billing", namespace, signal };
  const { operationId } = await client.syncApplication({ ...billing, revision });
  checkOutcome(await client.waitForApplication({ ...billing, operationId, failedPhaseRetryLimit: 10 }));
}

/** Creates the projects, the roles, and the accounts admin and developer, which both get this password. */
export async function createSettings(demo, password) {
  const hashed = await hash(password, 10);
  const stringData = { "admin.password": hashed, "accounts.developer.password": hashed };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "argocd-secret", namespace }, stringData };
  await createObjects(demo, "settings", [...(await readExample("demo/settings.yaml", demo.repository)), secret]);
}

/** Deploys every app in good health. The manual one is synced twice, so that it has a release to go back to. */
export async function deployApps(demo) {
  const { client, repository, signal } = demo;
  repository.replace("platform/children.yaml", "REPOSITORY", repository.url);
  const first = repository.commit("Ada", "Open the shop");
  repository.replace("billing/billing.yaml", "billing:v1", "billing:v2");
  const second = repository.commit("Grace", "Round invoices to the cent");

  const files = ["gitops/application.yaml", "demo/applications.yaml"];
  const objects = await Promise.all(files.map((file) => readExample(file, repository)));
  await createObjects(demo, "applications", objects.flat());
  await syncBilling(demo, first);
  await syncBilling(demo, second);
  const applications = AUTOMATED.map((name) => ({ name, namespace }));
  checkOutcome(await client.waitForApplications({ applications, recursive: true, signal }));
  checkOutcome(await client.waitForApplications({ selector: "stage", signal }));
}

/** Breaks three apps, and leaves a commit waiting for the manual app and another for the paused set. */
export async function stirUpApps({ client, repository, signal }) {
  await client.pauseRollout({ name: "search", namespace, signal });
  repository.replace("search/search.yaml", "search:v1", "search:v2");
  repository.commit("Ada", "Forgive typos in searches");

  // The sandbox's node cannot pull the tag `missing`, and the tag `crash` exits at once.
  for (const name of ["cart", "checkout"]) repository.replace(`${name}/${name}.yaml`, "proxy:v1", "proxy:missing");
  repository.commit("Linus", "Upgrade the proxy");
  repository.replace("metrics/metrics.yaml", "metrics:v1", "metrics:crash");
  repository.commit("Linus", "Keep metrics for a year");

  repository.replace("billing/billing.yaml", "billing:v2", "billing:v3");
  repository.replace("billing/billing.yaml", "CURRENCIES: EUR", "CURRENCIES: EUR,USD");
  repository.delete("billing/fax.yaml");
  repository.commit("Grace", "Bill in dollars, and stop sending faxes");
  await client.getApplication({ name: "billing", namespace, refresh: "normal", signal });
}
