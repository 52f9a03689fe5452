import { afterAll, beforeAll, describe, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { type TestKey, TestSigner, toKeyring } from "../../support/gpg.ts";
import { configMap, hook, object } from "../../support/objects.ts";
import { type GitOps, project, test } from "./gitops.ts";

let signer: TestSigner;
let alice: TestKey;
let bob: TestKey;

beforeAll(async () => {
  signer = await TestSigner.open();
  alice = await signer.createKey("Alice");
  bob = await signer.createKey("Bob");
});
afterAll(() => signer.close());

const settings = (a: string) => configMap("settings", { a });
const allowing = (key: TestKey) => ({ signatureKeys: [{ keyID: key.id }] });
const commitSigned = (gitops: GitOps, key: TestKey, objects: object[]) =>
  signer.commit(gitops.repository, key, { "shop/all.yaml": objects });

/** Starts a controller that has Alice's public key, and a project `signed` that allows it. */
async function start(gitops: GitOps) {
  const controller = await gitops.start();
  const anywhere = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
  await gitops.home.create(
    configMap("argocd-gpg-keys-cm", toKeyring([alice])),
    project("signed", { ...anywhere, ...allowing(alice) }),
  );
  return controller;
}

describe.concurrent("a project that demands signatures", () => {
  test("deploys nothing of an unsigned commit, and heals the running revision meanwhile", async ({ gitops, app }) => {
    const running = [settings("1"), configMap("extra"), hook("PostSync", configMap("hook"))];
    const first = await commitSigned(gitops, alice, running);
    const controller = await start(gitops);
    await gitops.home.create(gitops.manifest({ project: "signed" }));
    const { history, operationState } = await gitops.settles(first);
    await app.remove("ConfigMap/hook");

    const unsigned = await gitops.commit([settings("2"), configMap("added")]);
    await gitops.hasCondition("ComparisonError", new RegExp(`${unsigned.slice(0, 7)} .* is not signed.*${alice.id}`));
    const healsDrift = async () => {
      await app.patch("ConfigMap/settings", { data: { a: "drift" } });
      await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1" }));
      await app.remove("ConfigMap/extra");
      await app.find("ConfigMap/extra");
    };
    await healsDrift();
    await controller.stop();
    await gitops.start();
    await healsDrift();
    const held = await gitops.shows({ sync: { status: "Unknown" }, health: { status: "Healthy" } });
    expect([held.history, held.operationState]).toEqual([history, operationState]);
    expect(JSON.stringify(held)).not.toContain(unsigned);
    expect([await app.get("ConfigMap/hook"), await app.get("ConfigMap/added")]).toEqual([undefined, undefined]);

    const second = await commitSigned(gitops, alice, [settings("3")]);
    const moved = await gitops.settles(second);
    expect([moved.conditions, moved.history.map(({ revision }) => revision)]).toEqual([undefined, [first, second]]);
    await eventually(async () => expect(await app.get("ConfigMap/extra")).toBeUndefined());
  });

  test("follows its keys and its policy with no new commit", async ({ gitops }) => {
    const commit = await commitSigned(gitops, bob, [settings("1")]);
    await start(gitops);
    await gitops.home.create(gitops.manifest({ project: "signed" }));
    await gitops.hasCondition("ComparisonError", new RegExp(`${bob.id}, for which argocd-gpg-keys-cm has no`));
    await gitops.home.patch("ConfigMap/argocd-gpg-keys-cm", { data: toKeyring([bob]) });
    await gitops.hasCondition("ComparisonError", /of Bob <bob@example.invalid>, which the project does not allow/);
    await gitops.home.patch("AppProject/signed", { spec: allowing(bob) });
    await gitops.settles(commit);
    await gitops.home.remove("ConfigMap/argocd-gpg-keys-cm");
    await gitops.hasCondition("ComparisonError", /has no usable public key/);
  });

  test("verifies the revision or the source that an operation names", async ({ gitops, app }) => {
    const { repository } = gitops;
    const unsigned = await gitops.commit([settings("unsigned")]);
    await signer.git(repository, alice, ["tag", "--sign", "--message=Release", "v1"]);
    const signed = await commitSigned(gitops, alice, [settings("signed")]);
    await start(gitops);
    await gitops.home.create(gitops.manifest({ project: "signed", syncPolicy: {} }));
    await gitops.shows({ sync: { status: "OutOfSync", revision: signed } });

    const source = { repoURL: repository.url, path: "shop", targetRevision: unsigned };
    for (const sync of [{ revision: unsigned }, { source }]) {
      await gitops.edit({ operation: { sync } });
      const message = expect.stringContaining("is not signed");
      await gitops.shows({ operationState: { operation: { sync }, phase: "Error", message } });
    }
    expect(await app.get("ConfigMap/settings")).toBeUndefined();

    // As another replica finds it: the operation names the tag, and its first attempt has noted the commit.
    const operation = { sync: { revision: "v1" } };
    const begun = {
      operation: { sync: { revision: "v1", source: null } },
      phase: "Running",
      syncResult: { revision: unsigned },
    };
    await gitops.edit({ operation, status: { operationState: begun } });
    await gitops.shows({ operationState: { phase: "Succeeded", syncResult: { revision: unsigned } } });
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "unsigned" });
  });

  test("lets a set's Git generator neither add nor remove an Application at an unsigned commit", async ({ gitops }) => {
    const { repository, home } = gitops;
    await commitSigned(gitops, alice, [settings("1")]);
    await start(gitops);
    const generators = [{ git: { repoURL: repository.url, revision: "main", directories: [{ path: "*" }] } }];
    const template = {
      metadata: { name: "{{path}}" },
      spec: gitops.manifest({ project: "signed", syncPolicy: {} }).spec,
    };
    await home.create(object("argoproj.io/v1alpha1", "ApplicationSet", "apps", { spec: { generators, template } }));
    await home.find("Application/shop");

    await repository.commit({ shop: null, "blog/all.yaml": [configMap("blog")] });
    await eventually(async () => {
      const { status } = await home.get("ApplicationSet/apps");
      expect(status.conditions[0]).toMatchObject({ status: "True", message: expect.stringContaining("is not signed") });
    });
    const all = await home.list("Application");
    expect(all.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual([["shop", undefined]]);
    await signer.commit(repository, alice);
    await home.find("Application/blog");
  });
});
