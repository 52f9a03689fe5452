/** The repo service with real git and gpg. */
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { compileSourceIntegrity } from "../../src/argo/integrity/policy.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { namesIn, opened } from "../source/render/controller.ts";
import { spyingOn } from "../source/render/setup.ts";
import { createRepository, type TestRepository } from "../support/git.ts";
import { LONG_AGO, type TestKey, TestSigner, toKeyring } from "../support/gpg.ts";
import { configMap } from "../support/objects.ts";

let signer: TestSigner;
let alice: TestKey;
let bob: TestKey;

beforeAll(async () => {
  signer = await TestSigner.open();
  alice = await signer.createKey("Alice");
  bob = await signer.createKey("Bob");
});
afterAll(() => signer.close());

const SEAL = { message: "Seal\n\nArgocd-gpg-seal: reviewed" };
const version = (name: string) => ({ "app/a.yaml": configMap(name) });
const sourceOf = ({ url }: TestRepository, targetRevision = "main") => ({ repoURL: url, path: "app", targetRevision });

async function openRepository(): Promise<TestRepository> {
  const repository = await createRepository();
  onTestFinished(() => repository.remove());
  return repository;
}

/** The part of a request that demands these keys of the repositories that match `url`. */
function demand(mode: "head" | "strict", allowed: TestKey[], { keyring = toKeyring([alice, bob]), url = "*" } = {}) {
  const policies = [{ repos: [{ url }], gpg: { mode, keys: allowed.map(({ id }) => id) } }];
  const spec = { signatureKeys: [], sourceIntegrity: { git: { policies } } };
  return { integrity: compileSourceIntegrity("shop", spec, keyring) };
}

describe("the mode head", () => {
  test("passes a signed commit, by any of its names, whatever came before", async () => {
    const repository = await openRepository();
    const unsigned = await repository.commit(version("first"));
    const signed = await signer.commit(repository, alice, version("second"));
    await repository.git("tag", "light");
    const { once, refusal } = opened();
    for (const revision of ["main", "HEAD", "light", signed, signed.slice(0, 8)]) {
      expect((await once(sourceOf(repository, revision), demand("head", [alice]))).revisions).toEqual([signed]);
    }
    expect(await refusal(sourceOf(repository, unsigned), demand("head", [alice]))).toBe(
      `The project shop refuses ${repository.url} at ${unsigned.slice(0, 7)}: the commit ${unsigned.slice(0, 7)} by ` +
        "Test <test@example.invalid> is not signed with a GnuPG key. Push a commit that is signed with an allowed " +
        `key (${alice.id}), by \`git commit --gpg-sign\`.`,
    );
  });

  test("refuses a commit that was changed after it was signed, or has a signature of another kind", async () => {
    const repository = await openRepository();
    const text = await repository.git("cat-file", "commit", await signer.commit(repository, alice, version("first")));
    const { refusal } = opened();
    for (const [edited, message] of [
      [text.replace("Change", "Other"), `has a bad signature, which names the key ${alice.id}`],
      [text.replaceAll("PGP SIGNATURE", "SSH SIGNATURE"), "is not signed with a GnuPG key"],
    ] as const) {
      const file = join(repository.folder, ".git", "edited");
      await writeFile(file, `${edited}\n`);
      await repository.git("update-ref", "HEAD", await repository.git("hash-object", "-t", "commit", "-w", file));
      expect(await refusal(sourceOf(repository), demand("head", [alice]))).toContain(message);
    }
  });

  test("goes by an annotated tag's own signature, and sees it change", async () => {
    const repository = await openRepository();
    const unsigned = await repository.commit(version("first"));
    await signer.git(repository, alice, ["tag", "--sign", "--message=Release", "v1.0.0"]);
    const { once, refusal, follow } = opened();
    expect((await once(sourceOf(repository, "1.*"), demand("head", [alice]))).revisions).toEqual([unsigned]);
    expect(await refusal(sourceOf(repository, "v1.0.0"), demand("head", [bob]))).toContain(
      `the tag v1.0.0 is signed with the key ${alice.id} of Alice <alice@example.invalid>, which the project does not`,
    );
    expect(await refusal(sourceOf(repository, "v1.0.0"), demand("strict", [alice]))).toMatch(/commit .* is not signed/);

    const signed = await signer.commit(repository, alice, version("second"));
    await repository.git("tag", "--annotate", "--message=Release", "v1.1.0");
    const app = follow(sourceOf(repository, "1.*"), demand("head", [alice]));
    await expect(app.read()).rejects.toThrow("the tag v1.1.0 is not signed");
    await signer.git(repository, alice, ["tag", "--sign", "--force", "--message=Release", "v1.1.0"]);
    await app.changed();
    expect((await app.read()).revisions).toEqual([signed]);
  });
});

describe("a key", () => {
  test("signs through its subkey", async () => {
    const repository = await openRepository();
    const primary = await signer.createKey("Carol");
    const subkey = await signer.addSubkey(primary);
    const commit = await signer.commit(repository, subkey, version("first"));
    await signer.git(repository, subkey, ["tag", "--sign", "--message=Release", "v1"]);
    const { once } = opened();
    for (const key of [primary, subkey]) {
      const request = demand("strict", [key], { keyring: toKeyring([subkey]) });
      expect((await once(sourceOf(repository, "v1"), request)).revisions).toEqual([commit]);
    }
  });

  test("is refused once it has expired, is revoked or has no public key, on commits and on tags", async () => {
    const [old, lost] = [await signer.createKey("Old", LONG_AGO), await signer.createKey("Lost")];
    const repository = await openRepository();
    const signBoth = async (key: TestKey, at?: string) => {
      const commit = await signer.commit(repository, key, version("first"), { at });
      await signer.git(repository, key, ["tag", "--sign", "--message=Release", `by-${key.id}`], at);
      return { key, revisions: [commit, `by-${key.id}`] };
    };
    const cases = [
      { ...(await signBoth(old, LONG_AGO)), message: "which has expired" },
      { ...(await signBoth(lost)), message: "which has been revoked" },
      { ...(await signBoth(bob)), message: `${bob.id}, for which argocd-gpg-keys-cm has no usable public key` },
    ];
    const keyring = { [bob.id]: "This is no key.", ...toKeyring([old, await signer.revoke(lost)]) };
    const { refusal } = opened();
    for (const { key, revisions, message } of cases) {
      for (const revision of revisions) {
        expect(await refusal(sourceOf(repository, revision), demand("head", [key], { keyring }))).toContain(message);
      }
    }
  });

  test("that expires ends the use of what was reported before", async () => {
    const repository = await openRepository();
    const old = await signer.createKey("Brief", LONG_AGO);
    await signer.commit(repository, old, version("first"), { at: LONG_AGO });
    const spy = spyingOn("gpg");
    const app = opened({}, { PATH: spy.env.PATH ?? "" }).follow(
      sourceOf(repository),
      demand("head", [old], { keyring: toKeyring([old]) }),
    );
    const expiry = Date.parse("2020-01-02T00:00:00Z");
    onTestFinished(() => void vi.useRealTimers());
    const countVerifications = async (now: number) => {
      vi.setSystemTime(now);
      await expect(app.read()).rejects.toThrow("has expired");
      return spy.argumentsSeen().split("--verify").length - 1;
    };
    expect(await countVerifications(expiry - 2000)).toBe(1);
    expect(await countVerifications(expiry - 1000)).toBe(1);
    expect(await countVerifications(expiry + 2000)).toBe(2);
  });
});

describe("the mode strict", () => {
  test("verifies the history back to the seals of allowed keys", async () => {
    const repository = await openRepository();
    await repository.git("config", "uploadpack.allowFilter", "true");
    const { once, refusal } = opened();
    const [source, strict] = [sourceOf(repository), demand("strict", [alice])];
    const first = await repository.commit(version("first"));
    await signer.commit(repository, alice);
    expect(await refusal(source, strict)).toContain(`the commit ${first.slice(0, 7)} by Test`);

    await repository.git("commit", "--allow-empty", `--message=${SEAL.message}`);
    await signer.commit(repository, bob, {}, SEAL);
    await signer.commit(repository, alice, {}, { message: "Explain the Argocd-gpg-seal: trailer" });
    expect((await refusal(source, strict)).split("\n")).toEqual([
      expect.stringContaining(`${bob.id} of Bob`),
      expect.stringContaining("is not signed"),
      expect.stringContaining(first.slice(0, 7)),
    ]);

    const seal = await signer.commit(repository, alice, {}, SEAL);
    expect((await once(source, strict)).revisions).toEqual([seal]);
    const later = await signer.commit(repository, alice);
    expect((await once(source, strict)).revisions).toEqual([later]);
  });

  test("follows a merged branch that no seal covers", async () => {
    const repository = await openRepository();
    const { once, refusal } = opened();
    await repository.commit(version("first"));
    await repository.git("checkout", "--quiet", "-b", "side");
    const side = await repository.commit({ "side.txt": "side" });
    await repository.git("checkout", "--quiet", "main");
    await signer.commit(repository, alice, {}, SEAL);
    await signer.git(repository, alice, ["merge", "--gpg-sign", "--message=Merge", "side"]);
    const refused = await refusal(sourceOf(repository), demand("strict", [alice]));
    expect(refused.split("\n")).toEqual([expect.stringContaining(`the commit ${side.slice(0, 7)}`)]);
    const seal = await signer.commit(repository, alice, {}, SEAL);
    expect((await once(sourceOf(repository), demand("strict", [alice]))).revisions).toEqual([seal]);
  });

  test("refuses a repository that lacks the start of its history", async () => {
    const repository = await openRepository();
    await repository.commit(version("first"));
    await signer.commit(repository, alice);
    const shallow = join(folderWith(), "shallow");
    await repository.git("clone", "--quiet", "--depth=1", repository.url, shallow);
    const source = { repoURL: `file://${shallow}`, path: "app" };
    expect(await opened().refusal(source, demand("strict", [alice]))).toContain("whole history");
  });
});

describe("what is shared", () => {
  test("a checkout that one project may use serves no other, and a change of key or policy holds at once", async () => {
    const repository = await openRepository();
    await signer.commit(repository, alice, version("first"));
    const { follow } = opened();
    const [open, own, other] = [{}, demand("head", [alice]), demand("head", [bob])].map((request) =>
      follow(sourceOf(repository), request),
    );
    await open.read();
    const desired = await own.read();
    await expect(other.read()).rejects.toThrow("which the project does not allow");
    await expect(open.read(undefined, demand("head", [bob]))).rejects.toThrow("which the project does not allow");
    await expect(own.read(undefined, demand("head", [alice], { keyring: {} }))).rejects.toThrow("no usable public key");
    expect(await own.read()).toBe(desired);
  });

  test("a commit that leaves the app's files alone is verified too, once for all apps", async () => {
    const repository = await openRepository();
    await signer.commit(repository, alice, version("first"));
    const spy = spyingOn("gpg");
    const { follow } = opened({}, { PATH: spy.env.PATH ?? "" });
    const apps = ["a", "b", "c"].map((name) => follow(sourceOf(repository), { name, ...demand("head", [alice]) }));
    const [before] = await Promise.all(apps.map((app) => app.read()));
    expect(await apps[0].read("normal")).toBe(before);
    expect(spy.argumentsSeen().split("--verify")).toHaveLength(2);

    await repository.commit({ "README.md": "unsigned" });
    await expect(apps[0].read("normal")).rejects.toThrow("is not signed");
    const signed = await signer.commit(repository, alice, { "README.md": "signed" });
    const after = await apps[0].read("normal");
    expect(after.revisions).toEqual([signed]);
    expect(after.manifests).toBe(before.manifests);
  });
});

test("a source that only lends value files is verified by its own policy, before any file is checked out", async () => {
  const [charts, values] = [await openRepository(), await openRepository()];
  await charts.commit({
    "app/Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0" },
    "app/templates/a.yaml": "{ apiVersion: v1, kind: ConfigMap, metadata: { name: '{{ .Values.name }}' } }",
  });
  await values.commit({ "prod.yaml": { name: "unsigned" } });
  const sources = [
    { ...sourceOf(charts), helm: { valueFiles: ["$values/prod.yaml"] } },
    { repoURL: values.url, ref: "values" },
  ];
  const request = demand("head", [alice], { url: values.url });
  const spy = spyingOn("git");
  const { once, refusal } = opened({}, { PATH: spy.env.PATH ?? "" });
  expect(await refusal(sources, request)).toContain(`refuses ${values.url}`);
  expect(spy.argumentsSeen()).not.toContain("checkout");
  await signer.commit(values, alice, { "prod.yaml": { name: "signed" } });
  expect(namesIn(await once(sources, request))).toEqual(["signed"]);
});

test("no keyring and no process of GnuPG's is left", async () => {
  const repository = await openRepository();
  await signer.commit(repository, alice, version("first"));
  const { follow, folder } = opened();
  await follow(sourceOf(repository), demand("head", [alice])).read();
  expect((await readdir(folder, { recursive: true })).filter((path) => path.includes("keyring"))).toEqual([]);
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const commands = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "")));
  expect(commands.filter((command) => command.includes(folder))).toEqual([]);
});

test("a missing gpg says what to install", async () => {
  const source = { repoURL: "file:///absent", path: "app", targetRevision: "1".repeat(40) };
  expect(await opened({}, { PATH: folderWith() }).refusal(source, demand("head", [alice]))).toBe(
    "This source needs gpg, which is not on the PATH. Install it with `apt install gpg` or `brew install gnupg`.",
  );
});
