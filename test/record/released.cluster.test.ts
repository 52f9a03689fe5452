/** Today's code on the records that commit 8ab2e92 wrote. Each fixture's `cluster.yaml` says how it came about. */

import { describe, expect } from "vitest";
import { readHistory } from "../../src/engine/history/revisions.ts";
import { createSyncTarget } from "../../src/engine/target.ts";
import { type App, formatRef, type KubeObject, type SyncResult } from "../../src/index.ts";
import { GitOps } from "../controller/e2e/gitops.ts";
import { actionsOf, eventually, type TestApp, test } from "../support/app.ts";
import { createRepository } from "../support/git.ts";
import { readStoredText } from "../support/record.ts";
import { loadCluster, openNamespace, readFixture } from "./fixtures/load.ts";

const KINDS = ["ConfigMap", "Secret", "ServiceAccount", "Service", "Deployment", "Job"];
const formatObject = ({ kind, metadata }: KubeObject) => `${kind}/${metadata.name}`;
const readRevision = (fixture: string, revision: number) => readFixture(`8ab2e92/${fixture}/revision-${revision}.yaml`);

/** By name, the UID of each object that Kubernetes did not make. */
async function listUids(app: TestApp) {
  const objects = (await Promise.all(KINDS.map((kind) => app.list(kind)))).flat();
  const made = objects.filter(
    ({ metadata }) => !["default", "kube-root-ca.crt", "fairlead-installation"].includes(metadata.name),
  );
  return Object.fromEntries(made.map((object) => [formatObject(object), object.metadata.uid]));
}

function listWith(action: string, result: SyncResult) {
  expect(result.outcome, result.message).toBe("succeeded");
  return result.objects.flatMap((each) => (each.action === action && !each.hook ? formatRef(each.ref) : [])).sort();
}

async function readPassword(app: TestApp) {
  return atob((await app.get("Secret/database")).data.password);
}

/** The record has each revision's manifests as its file does, but for the namespace and a Secret's encoding. */
async function expectManifests(admin: TestApp["admin"], app: App, fixture: string, revisions: number[]) {
  const site = createSyncTarget(admin, app);
  const history = await readHistory(site);
  expect(history.revisions.map(({ revision }) => revision)).toEqual(revisions);
  for (const revision of revisions) {
    const expected = readRevision(fixture, revision).map(({ stringData, metadata, ...fields }) => ({
      ...fields,
      metadata: { ...metadata, namespace: app.namespace },
      ...(stringData && {
        data: Object.fromEntries(Object.entries(stringData).map(([key, text]) => [key, btoa(text)])),
      }),
    }));
    expect(history.loadRevision(revision).manifests.map(({ object }) => object)).toEqual(expected);
  }
}

/** From revision 3, where both apps of the command line stand: back to 2, prune, back to 1, and delete. */
async function expectWayBack(app: TestApp, fixture: string, madeIn3: string[]) {
  const home = { name: app.name, namespace: app.namespace };
  const second = await app.client.rollback({ ...home, settle: 0 });
  expect(listWith("deleted", second)).toEqual(madeIn3);
  expect((await app.get("ConfigMap/settings")).data).toEqual({ version: "2" });
  expect(await readPassword(app)).toBe("password-of-revision-2");

  const pruning = await app.sync(readRevision(fixture, 2), { prune: true });
  expect(pruning.revision).toBe(second.revision);
  expect(listWith("deleted", pruning)).toEqual(["ConfigMap/legacy"]);

  const first = await app.client.rollback({ ...home, revision: 1, settle: 0 });
  expect(listWith("deleted", first)).toEqual(["ConfigMap/added-in-2"]);
  expect(listWith("created", first)).toEqual(["ConfigMap/legacy"]);
  expect(await readPassword(app)).toBe("password-of-revision-1");

  const deletion = await app.delete();
  expect(deletion.outcome, deletion.message).toBe("succeeded");
  expect(await listUids(app)).toEqual({});
  return deletion;
}

describe.concurrent("a record of commit 8ab2e92 opens whole", () => {
  test("after a revision that failed", async ({ admin, app: owner }) => {
    const app = await openNamespace(owner, "released-failed");
    const home = { name: app.name, namespace: app.namespace };
    await loadCluster(admin, readFixture("8ab2e92/failed/cluster.yaml"));
    const uids = await listUids(app);

    const status = await app.status();
    expect(status).toMatchObject({ revision: 3, size: 10, source: "/builds/shop/k8s", outcome: "failed" });
    expect(status.message).toContain("web:missing");
    expect(status.objects.map(({ ref }) => formatRef(ref))).toEqual(
      expect.arrayContaining(Object.keys(uids).filter((id) => id !== "Secret/fairlead.shop")),
    );
    expect(status.objects.filter(({ declared }) => !declared)).toMatchObject([{ ref: { name: "legacy" } }]);
    expect(await app.client.history(home)).toMatchObject([
      { revision: 1, size: 8, outcome: "succeeded", by: expect.stringContaining("ci@runner") },
      { revision: 2, size: 9, outcome: "succeeded" },
      { revision: 3, size: 11, outcome: "failed" },
    ]);
    await expectManifests(admin, home, "failed", [1, 2, 3]);

    const again = await app.trySync(readRevision("failed", 3), { grace: 100 });
    expect(again).toMatchObject({ revision: 3, outcome: "failed" });
    expect(Object.entries(actionsOf(again)).filter(([, action]) => action !== "unchanged")).toEqual([
      ["Job/migrate", "created"],
      ["ConfigMap/never-made", "held"],
      ["Pod/drain", "skipped"],
      ["ConfigMap/legacy", "kept"],
    ]);
    expect(await listUids(app)).toEqual({ ...uids, "Job/migrate": expect.any(String) });

    const deletion = await expectWayBack(app, "failed", ["ConfigMap/added-in-3"]);
    // No rollback took the adopted Secret, and the record had the delete hook.
    expect(listWith("deleted", deletion)).toContain("Secret/licence");
    expect(deletion.objects).toContainEqual(
      expect.objectContaining({ ref: expect.objectContaining({ name: "drain" }), action: "created" }),
    );
  });

  test("with parts, after a kill", async ({ admin, app: owner }) => {
    const app = await openNamespace(owner, "released-parts");
    const home = { name: app.name, namespace: app.namespace };
    await loadCluster(admin, readFixture("8ab2e92/parts/cluster.yaml"));
    const head = JSON.parse(atob((await app.get("Secret/fairlead.shop")).data.head));
    expect(Math.min(head.parts.length, head.archiveParts.length)).toBeGreaterThan(0);

    const status = await app.status();
    expect(status).toMatchObject({ revision: 3, outcome: "interrupted" });
    expect(status.objects.map(({ ref }) => formatRef(ref)).sort()).toEqual(
      [...readRevision("parts", 3).map(formatObject), "ConfigMap/legacy"].sort(),
    );
    expect((await app.client.history(home)).map(({ outcome }) => outcome)).toEqual([
      "succeeded",
      "succeeded",
      "interrupted",
    ]);
    await expectManifests(admin, home, "parts", [1, 2, 3]);

    const again = await app.sync(readRevision("parts", 3));
    expect(app.events[0]).toMatchObject({ type: "started", revision: 3, resumed: true });
    expect([listWith("created", again), listWith("updated", again)]).toEqual([["ConfigMap/never-made"], []]);

    await expectWayBack(app, "parts", ["ConfigMap/added-in-3", "ConfigMap/never-made", "Deployment/web"]);
  });

  test("of an Application", async ({ admin, app: owner }) => {
    const app = await openNamespace(owner, "released-destination");
    const home = await openNamespace(owner, "released-controller");
    const repository = await createRepository();
    owner.afterwards(() => repository.remove());
    const gitops = new GitOps(home, app, repository);
    const second = await gitops.commit(readRevision("application", 2));
    // A controller installs the CRDs, and none may run until the record is there.
    await (await gitops.start()).stop();
    await loadCluster(admin, readFixture("8ab2e92/application/cluster.yaml"));
    await gitops.edit({ spec: { source: { repoURL: repository.url }, syncPolicy: null } });
    const uids = await listUids(app);
    const application = { name: "shop", namespace: home.namespace, isElsewhere: false };
    const recorded = { name: "shop", namespace: app.namespace, application };
    await expectManifests(admin, recorded, "application", [1, 2]);

    expect(await readStoredText(home)).toContain(btoa("password-of-revision-1"));

    await gitops.start();
    const { resources, history } = await gitops.shows({ sync: { revision: second }, health: { status: "Healthy" } });
    expect(resources.filter(({ status }) => status !== "Synced")).toMatchObject([
      { name: "legacy", requiresPruning: true },
    ]);
    expect(history).toHaveLength(2);
    // The controller has sealed the record, with no sync.
    expect(await readStoredText(home)).not.toMatch(/cGFzc3dvcmQtb2Yt|password-of-/);
    await expectManifests(admin, recorded, "application", [1, 2]);

    const sync = async (options: object) => {
      const before = (await gitops.application()).status.history.length;
      await home.client.syncApplication({ name: "shop", namespace: home.namespace, ...options });
      await eventually(async () => expect((await gitops.application()).status.history).toHaveLength(before + 1));
      return (await gitops.shows({ operationState: { phase: "Succeeded" } })).operationState.syncResult.resources;
    };
    const changed = (await sync({})).filter(({ message }) => message !== "unchanged");
    expect(changed.map(({ name }) => name)).toEqual(["migrate", "legacy"]);
    expect(await listUids(app)).toMatchObject(uids);
    await expectManifests(admin, recorded, "application", [1, 2]);

    await sync({ prune: true });
    expect(await app.get("Secret/legacy")).toBeUndefined();

    // An Application goes back by a sync of earlier manifests.
    await sync({ prune: true, revision: await gitops.commit(readRevision("application", 1)) });
    expect(await readPassword(app)).toBe("password-of-revision-1");
    expect(await app.get("Secret/added-in-2")).toBeUndefined();

    await home.remove("Application/shop");
    await gitops.gone();
    await eventually(async () => expect([await listUids(app), await listUids(home)]).toEqual([{}, {}]));
    expect(gitops.log.filter(({ level }) => level === "error")).toEqual([]);
  });
});
