/** Encrypted files in every kind of source, with the real sops, helm and kustomize. */
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findSecretValues } from "../../../src/core/redact.ts";
import { type RenderContext, readManifests, type Source } from "../../../src/index.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { createAgeKey } from "../../support/sops.ts";
import { chart, configMap, filesOf, freshEnv, PATH, refusal, rendered, repository } from "../render/setup.ts";

const key = createAgeKey();
const PASSWORD = "Planted-7f3a#x";
const withKey = (): Partial<RenderContext> => ({ env: { ...freshEnv(), SOPS_AGE_KEY: key.identity } });
const secret = (name: string, fields = `stringData: {password: "${PASSWORD}"}`, annotations = "") =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}, annotations: {${annotations}}}\n${fields}\n`;
const seal = (text: string) => key.encrypt(text, { only: "data|stringData" });
const decode = (text: unknown) => Buffer.from(String(text), "base64").toString();

async function renderFiles(files: Record<string, string>, source: Source = {}, context: Partial<RenderContext> = {}) {
  const folder = folderWith(files);
  const before = filesOf(folder);
  const result = await rendered({ ...source, path: join(folder, source.path ?? "") }, { ...withKey(), ...context });
  expect(filesOf(folder)).toEqual(before);
  return result;
}

describe("a folder", () => {
  const asJson = JSON.stringify({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "db" },
    stringData: { password: PASSWORD },
  });
  test.each([
    ["its values encrypted", "db.yaml", seal(secret("db"))],
    ["every field encrypted", "db.enc.yaml", key.encrypt(secret("db"))],
    ["empty documents", "db.yaml", seal(`---\n---\n${secret("db")}---\n`)],
    ["comments", "db.yaml", key.encrypt(`# The database.\n${secret("db")}`)],
    ["JSON", "db.json", key.encrypt(asJson, { format: "json" })],
    ["its whole text encrypted", "db.yaml", key.encrypt(secret("db"), { format: "binary" })],
    ["Windows line ends and a byte-order mark", "db.yaml", `\uFEFF${seal(secret("db")).replaceAll("\n", "\r\n")}`],
  ])("takes a file with %s", async (_, name, text) => {
    const { url } = repository({ [name]: text });
    const { objects } = await rendered({ repoURL: url, path: "." }, withKey());
    expect(objects).toMatchObject([{ kind: "Secret", metadata: { name: "db" }, stringData: { password: PASSWORD } }]);
    expect(objects[0]).not.toHaveProperty("sops");
  });

  test("takes several documents in one file, also from standard input", async () => {
    vi.stubEnv("PATH", PATH).stubEnv("SOPS_AGE_KEY", key.identity);
    onTestFinished(() => void vi.unstubAllEnvs());
    const stdin = (async function* () {
      yield seal(`${secret("a")}---\n${secret("b")}`);
    })();
    const manifests = await readManifests(["-"], { stdin });
    expect(manifests.map(({ object }) => object.stringData)).toEqual([{ password: PASSWORD }, { password: PASSWORD }]);
  });

  test("names the file and its recipients where there is no key", async () => {
    const message = await refusal({ repoURL: repository({ "app/db.yaml": seal(secret("db")) }).url, path: "app" });
    expect(message).toContain(`app/db.yaml is encrypted with SOPS for ${key.recipient}, and cannot be decrypted.`);
  });

  test("says what to install where there is no sops", async () => {
    const path = folderWith({ "db.yaml": seal(secret("db")) });
    expect(await refusal({ path }, { env: { PATH: folderWith() } })).toMatch(/db\.yaml.*needs sops.*go-sops/);
  });

  test.each([
    ["a plain field is edited", (text: string) => text.replace("name: db", "name: other")],
    ["a value is moved to another key", (text: string) => text.replace("password:", "token:")],
    ["a plain object is appended", (text: string) => `${text}---\n${configMap("extra")}`],
    ["two files are joined", (text: string) => `${text}---\n${seal(secret("other"))}`],
  ])("refuses a file in which %s, and shows no hash of its content", async (_, tamper) => {
    const message = await refusal({ path: folderWith({ "db.yaml": tamper(seal(secret("db"))) }) }, withKey());
    expect(message).toMatch(/db\.yaml has been changed since sops encrypted it/);
    expect(message).not.toMatch(/[\dA-F]{64}/);
  });

  test("refuses a file whose metadata has been cut off", async () => {
    const path = folderWith({ "db.yaml": seal(secret("db")).replace(/^sops:[\s\S]*/m, "") });
    expect(await refusal({ path }, withKey())).toMatch(
      /db\.yaml:\d+: stringData\.password of Secret\/db is SOPS ciphertext/,
    );
  });

  test("needs no key for what stays encrypted, or is no manifest", async () => {
    const { url } = repository({
      "operator.yaml": key.encrypt(
        "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {x: y}",
        { only: "spec" },
      ),
      "kept.yaml": seal(secret("b", undefined, "kustomize.toolkit.fluxcd.io/decrypt: Disabled")),
      "terraform-secrets.yaml": key.encrypt("token: abcdef"),
    });
    const { objects } = await rendered({ repoURL: url, path: "." });
    expect(objects.map((object) => [object.metadata.name, "sops" in object])).toEqual([
      ["b", true],
      ["a", true],
    ]);
  });
});

describe("a chart", () => {
  const values = key.encrypt(`password: "${PASSWORD}"\nport: 5432\n`);
  const getValues = async (helm: Source["helm"], files: Record<string, string> = {}) => {
    const { objects } = await renderFiles(
      { ...chart("web"), "web/secrets.yaml": values, ...files },
      { path: "web", helm },
    );
    expect(findSecretValues(objects).map(({ text }) => text)).toContain(PASSWORD);
    return JSON.parse(objects[0].data.values);
  };

  test.each([
    "secrets.yaml",
    "secret*.yaml",
    "secrets://secrets.yaml",
    "secrets://sops!secrets.yaml",
    "secrets+age-import:///helm-secrets-private-keys/key.txt?secrets.yaml",
    "secrets+gpg-import-kubernetes://argocd/keys#key.asc?secrets.yaml",
  ])("takes the value file %s", async (entry) => {
    expect(await getValues({ valueFiles: [entry, "secrets://?absent.yaml"] })).toEqual({
      password: PASSWORD,
      port: 5432,
    });
  });

  test("takes encrypted values inline, as a literal, as a file parameter and as its own defaults", async () => {
    const expected = { password: PASSWORD, port: 5432 };
    expect(await getValues({ values })).toEqual(expected);
    expect(await getValues({ valueFiles: [`secrets+literal://${values}`] })).toEqual(expected);
    expect(await getValues({}, { "web/values.yaml": values })).toMatchObject(expected);
    const files = { "web/password.txt": key.encrypt(PASSWORD, { format: "binary" }) };
    const fileParameters = [{ name: "password", path: "secrets://password.txt" }];
    expect(await getValues({ fileParameters }, files)).toEqual({ password: PASSWORD });
  });

  test("takes an encrypted file at a URL", async () => {
    const server = createServer((_, response) => response.end(values)).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/secrets.yaml`;
    expect(await getValues({ valueFiles: [`secrets://${url}`] })).toMatchObject({ password: PASSWORD });
  });

  test("keeps a decrypted value out of Helm's error", async () => {
    const path = join(
      folderWith({ ...chart("web"), "web/s.yaml": values, "web/templates/x.yaml": "{{ fail .Values.password }}" }),
      "web",
    );
    expect(await refusal({ path, helm: { valueFiles: ["s.yaml"] } }, withKey())).toMatch(/x\.yaml.*\[redacted\]$/s);
  });

  test.each([
    ["secrets://vals!secrets.yaml", /backend vals/],
    ["secrets+age-import://secrets.yaml", /needs the form/],
    ["secrets://../../outside.yaml", /leads out of the repository/],
  ])("refuses the value file %s", async (entry, problem) => {
    expect(
      await refusal({ repoURL: repository(chart("web")).url, path: "web", helm: { valueFiles: [entry] } }),
    ).toMatch(problem);
  });

  test("refuses an encrypted template, which Helm would pass on as it is", async () => {
    const path = join(folderWith({ ...chart("web"), "web/templates/db.yaml": seal(secret("db")) }), "web");
    expect(await refusal({ path }, withKey())).toMatch(
      /templates\/db\.yaml: stringData\.password of Secret\/db is SOPS ciphertext/,
    );
  });
});

describe("a kustomization", () => {
  const base = { "base/kustomization.yaml": "secretGenerator: [{name: db, literals: [user=shop]}]" };

  test("takes encrypted resources and patches, through bases and overrides", async () => {
    const { objects } = await renderFiles(
      {
        "base/kustomization.yaml": "resources: [db.yaml]",
        "base/db.yaml": seal(secret("db")),
        "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: more.yaml}]\ntransformers: [config.yaml]",
        "prod/more.yaml": seal(secret("db", "stringData: {token: from-a-patch}")),
        "prod/config.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: x}, path: last.yaml}",
        "prod/last.yaml": seal(secret("db", "stringData: {last: from-a-transformer}")),
      },
      { path: "prod", kustomize: { namePrefix: "prod-" } },
    );
    const stringData = { password: PASSWORD, token: "from-a-patch", last: "from-a-transformer" };
    expect(objects).toMatchObject([{ metadata: { name: "prod-db" }, stringData }]);
  });

  test("gives generators the plain text of each format, and so the names that plain files would get", async () => {
    const plain = {
      "a.env": `PASSWORD=${PASSWORD}\n`,
      "b.ini": "[db]\npassword = from-an-ini\n",
      "c.yaml": `password: ${PASSWORD}\n`,
    };
    const kustomization = {
      "kustomization.yaml": "secretGenerator: [{name: db, envs: [a.env], files: [b.ini, other=c.yaml]}]",
    };
    const encrypted = {
      "a.env": key.encrypt(plain["a.env"], { format: "dotenv" }).replaceAll("\n", "\r\n"),
      "b.ini": key.encrypt(plain["b.ini"], { format: "ini" }),
      "c.yaml": key.encrypt(plain["c.yaml"]),
    };
    const [expected] = (await renderFiles({ ...kustomization, ...plain })).objects;
    expect((await renderFiles({ ...kustomization, ...encrypted })).objects).toMatchObject([expected]);
  });

  test("keeps the bytes of a binary file", async () => {
    const bytes = Buffer.from([0, 255, 254, 13, 10, 128]);
    const { objects } = await renderFiles({
      "kustomization.yaml": "secretGenerator: [{name: db, files: [store.jks]}]",
      "store.jks": key.encrypt(bytes, { format: "binary" }),
    });
    expect(objects[0]?.data).toEqual({ "store.jks": bytes.toString("base64") });
  });

  test("leaves the file of a generator that opts out", async () => {
    const text = key.encrypt("token: abcdef");
    const options = "{annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}}";
    const path = folderWith({
      "kustomization.yaml": `configMapGenerator: [{name: a, files: [s.yaml], options: ${options}}]`,
      "s.yaml": text,
    });
    expect((await rendered({ path })).objects[0]?.data).toEqual({ "s.yaml": text });
  });

  test("writes no plain text through a link", async () => {
    const folder = folderWith({
      "shared/db.yaml": seal(secret("db")),
      "app/kustomization.yaml": "resources: [linked/db.yaml]",
    });
    symlinkSync("../shared", join(folder, "app/linked"));
    const before = filesOf(folder);
    const context = { ...withKey(), kustomizeBuildOptions: ["--load-restrictor=LoadRestrictionsNone"] };
    expect((await rendered({ path: join(folder, "app") }, context)).objects[0]?.stringData).toEqual({
      password: PASSWORD,
    });
    expect(filesOf(folder)).toEqual(before);
  });

  test("gives a chart its encrypted values", async () => {
    const files = {
      ...chart("charts/web"),
      "kustomization.yaml": "helmCharts: [{name: web, releaseName: a, valuesFile: s.yaml}]",
      "s.yaml": key.encrypt(`password: ${PASSWORD}`),
    };
    const { objects } = await renderFiles(files, {}, { kustomizeBuildOptions: ["--enable-helm"] });
    expect(objects[0]?.data).toMatchObject({ values: JSON.stringify({ password: PASSWORD }) });
  });

  const ksops = (fields: string) =>
    `apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata:\n  name: secrets\n  annotations: {config.kubernetes.io/function: "exec: {path: ksops}"}\n${fields}\n`;

  test("runs KSOPS generators with no program, beside others", async () => {
    const other = "apiVersion: builtin\nkind: ConfigMapGenerator\nmetadata: {name: plain}\nliterals: [a=b]\n";
    const from = "{metadata: {name: built}, type: Opaque, envs: [a.env], files: [cert=c.pem], binaryFiles: [c.pem]}";
    const { objects, names } = await renderFiles(
      {
        "app/kustomization.yaml": "namespace: shop\ngenerators: [generator.yaml]",
        "app/generator.yaml": `${ksops(`files: [../db.yaml, hashed.yaml]\nsecretFrom: [${from}]`)}---\n${other}`,
        "db.yaml": seal(secret("db")),
        "app/hashed.yaml": seal(secret("hashed", undefined, 'kustomize.config.k8s.io/needs-hash: "true"')),
        "app/a.env": key.encrypt(`A=${PASSWORD}\nB="two words"\n`, { format: "dotenv" }),
        "app/c.pem": key.encrypt("certificate", { format: "binary" }),
      },
      { path: "app" },
    );
    expect(names).toEqual([expect.stringMatching(/^plain-/), "built", "db", expect.stringMatching(/^hashed-\w{10}$/)]);
    expect(objects[1]).toMatchObject({
      type: "Opaque",
      stringData: { A: PASSWORD, B: "two words", cert: "certificate" },
      data: { "c.pem": btoa("certificate") },
    });
    expect(objects.slice(2).map(({ metadata }) => [metadata.namespace, metadata.annotations])).toEqual([
      ["shop", undefined],
      ["shop", undefined],
    ]);
  });

  test.each([
    ["merge", ["password", "user"]],
    ["replace", ["password"]],
  ])("lets KSOPS %s a base's Secret", async (behavior, keys) => {
    const { objects } = await renderFiles(
      {
        ...base,
        "prod/kustomization.yaml": "resources: [../base]\ngenerators: [generator.yaml]",
        "prod/generator.yaml": ksops("files: [db.yaml]"),
        "prod/db.yaml": seal(secret("db", undefined, `kustomize.config.k8s.io/behavior: ${behavior}`)),
      },
      { path: "prod" },
    );
    const data = objects[0]?.data as Record<string, string>;
    expect([objects.length, Object.keys(data), decode(data.password)]).toEqual([1, keys, PASSWORD]);
  });

  test.each([
    ["files: [/etc/hostname]", /leads out of the repository/],
    ["secretFrom: [{metadata: {name: a}, binaryFiles: [a=../../x]}]", /leads out of the repository/],
    ["files: [absent.yaml]", /absent\.yaml: cannot be read/],
    ["file: [db.yaml]", /needs files or secretFrom/],
  ])("refuses a KSOPS generator with %s", async (fields, problem) => {
    const { url } = repository({ "kustomization.yaml": "generators: [g.yaml]", "g.yaml": ksops(fields) });
    expect(await refusal({ repoURL: url, path: "." }, withKey())).toMatch(problem);
  });

  test.each([
    ["a generator", { "app/kustomization.yaml": "generators: [nope/../gen.yaml]" }],
    [
      "a base",
      { "app/kustomization.yaml": "resources: [nope/../in]", "app/in/kustomization.yaml": "generators: [gen.yaml]" },
    ],
  ])("reads no file outside its repository by way of %s behind a folder that does not exist", async (_, files) => {
    const outside = join(folderWith({ token: PASSWORD }), "token");
    const generator = `{apiVersion: viaduct.ai/v1, kind: ksops, secretFrom: [{metadata: {name: a}, files: ["k=${outside}"]}]}`;
    const { url } = repository({ ...files, "app/gen.yaml": generator, "app/in/gen.yaml": generator });
    expect(await refusal({ repoURL: url, path: "app" }, withKey())).toContain("leads out of the repository");
  });

  test("keeps an encrypted kustomization inside its repository", async () => {
    const { url } = repository({ "kustomization.yaml": key.encrypt("resources: [/etc]") });
    expect(await refusal({ repoURL: url, path: "." }, withKey())).toMatch(/leads out of the repository/);
  });
});
