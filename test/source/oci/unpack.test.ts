/** What an artifact may hold. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { opened } from "../render/controller.ts";
import { artifactRegistry, serve, type TestLayer } from "../render/servers.ts";
import { chart, configMap, refusal, rendered } from "../render/setup.ts";
import { layer, type TarEntries, tar } from "./archives.ts";

const TAR = "application/vnd.oci.image.layer.v1.tar";
const A = { "a.yaml": configMap("a") };
const symlink = (linkname: string) => ({ type: "symlink", linkname }) as const;

async function publish(...layers: TestLayer[]) {
  const registry = artifactRegistry();
  registry.push("v1", ...layers);
  const source = { repoURL: `oci://${await serve(registry.listener)}/team/shop`, targetRevision: "v1" };
  return { source, requests: registry.requests };
}

const refusalOf = async (...layers: TestLayer[]) => refusal((await publish(...layers)).source);

test("follows links that stay inside, and leaves .git out", async () => {
  const { source } = await publish(
    await layer({
      "/lib/a.txt": configMap("a"),
      "lib/b.txt": configMap("b"),
      "app/a.yaml": symlink("../lib/a.txt"),
      "app/b.yaml": { type: "link", linkname: "lib/b.txt" },
      ".git/c.yaml": configMap("c"),
    }),
  );
  expect((await rendered({ ...source, path: "app" })).names).toEqual(["a", "b"]);
  expect(await refusal({ ...source, path: ".git" })).toMatch(/has no \.git at sha256:[\da-f]{64}\.$/);
  expect(await refusal({ ...source, path: "../.." })).toContain("leads out");
});

test("unpacks files that are larger than a stream's buffer, also past one that it leaves out", async () => {
  const padding = `# ${"x".repeat(100)}\n`.repeat(20_000);
  const entries = { ".git/pack": padding, "a.yaml": padding + configMap("a"), "b.yaml": configMap("b") };
  expect((await rendered((await publish(await layer(entries))).source)).names).toEqual(["a", "b"]);
  expect(await refusalOf(await layer({ "../a.yaml": padding, ...entries }))).toContain("leads out of it");
});

test("takes the only archive, and passes over a layer of another type", async () => {
  const provenance = { bytes: Buffer.from("signed"), mediaType: "application/vnd.in-toto+json", title: "b.json" };
  const { source, requests } = await publish(provenance, { bytes: await tar(A), mediaType: TAR, title: "bundle" });
  expect((await rendered(source)).names).toEqual(["a"]);
  expect(requests.filter((request) => request.includes("blobs/"))).toHaveLength(1);
});

test("takes a chart's folder for the root, where only the layer says that it is a chart", async () => {
  const mediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
  const { source } = await publish({ ...(await layer(chart("web"))), mediaType });
  expect((await rendered(source)).names).toEqual(["shop-web"]);
});

test.each<[string, TarEntries, string]>([
  ["a path that climbs", { ...A, "x/../../b.yaml": "b" }, 'The path "x/../../b.yaml" leads out of it.'],
  ["a link that climbs", { ...A, up: symlink("..") }, "The symbolic link up leads out"],
  ["an absolute link", { ...A, top: symlink("/") }, "The symbolic link top leads out"],
  ["links that climb together", { ...A, here: symlink("."), up: symlink("here/..") }, "The symbolic link up leads out"],
  ["a hard link that climbs", { ...A, b: { type: "link", linkname: "../b" } }, 'The path "../b" leads out of it.'],
  ["a hard link to a link", { ...A, b: symlink("a.yaml"), c: { type: "link", linkname: "b" } }, "leads to no file"],
  ["a pipe", { ...A, "b.yaml": { type: "fifo" } }, '"b.yaml" is not a file, a folder or a link.'],
  ["a file that is a folder too", { ...A, "a.yaml/b.yaml": "b" }, '"a.yaml/b.yaml" clashes with another'],
  ["a folder that is a file too", { "a/b.yaml": "b", a: "a" }, '"a" clashes with another'],
  ["nothing", {}, "It is empty."],
  ["only folders and empty files", { app: { type: "directory" }, "a.yaml": "" }, "It is empty."],
])("refuses an archive with %s", async (_what, entries, message) => {
  expect(await refusalOf(await layer(entries))).toContain(message);
});

test("writes nothing through a link, and the controller keeps nothing of what it refuses", async () => {
  const outside = folderWith();
  const { source } = await publish(await layer({ ...A, out: symlink(outside), "out/planted.yaml": "x" }));
  const { refusal, folder } = opened();
  expect(await refusal({ ...source, path: "." })).toContain('"out" clashes with another');
  expect(existsSync(join(outside, "planted.yaml"))).toBe(false);
  expect(readdirSync(folder, { recursive: true })).toHaveLength(1);
});

test("refuses a file whose title climbs", async () => {
  const file = { bytes: Buffer.from(configMap("a")), mediaType: TAR, title: "../a.yaml" };
  expect(await refusalOf(file)).toContain('The path "../a.yaml" leads out of it.');
});

test("refuses an archive that was cut off before it was pushed", async () => {
  const whole = await tar({ ...A, "b.yaml": configMap("b") });
  const cuts = [0, 100, 512, 530, 1024, 1536, 2048].map((length) => whole.subarray(0, length));
  for (const bytes of [...cuts, gzipSync(whole.subarray(0, 1024)), gzipSync(whole).subarray(0, -9)]) {
    expect(await refusalOf({ bytes }), `${bytes.length} bytes`).toContain("Its layer is not a whole tar archive");
  }
});

test("refuses a layer that is too large before it is fetched", async () => {
  const { source, requests } = await publish({ ...(await layer(A)), size: 1e9 + 1 });
  expect(await refusal(source)).toContain("Its layers take more than 1 GB, which is the limit.");
  expect(requests).toEqual(["GET manifests/v1"]);
});

test("refuses a file that is too large by its header", async () => {
  const archive = pack();
  archive.entry({ name: "huge.yaml", size: 1e9 + 1 }).write(Buffer.alloc(1));
  const { value: header } = await archive[Symbol.asyncIterator]().next();
  expect(await refusalOf({ bytes: gzipSync(header) })).toContain("Its files take more than 1 GB, which is the limit.");
});

test("refuses layers that do not say what the files are", async () => {
  const [one, two] = [await layer(A), await layer({ "b.yaml": configMap("b") })];
  expect(await refusalOf()).toContain("It has no layer with files.");
  expect(await refusalOf({ ...one, mediaType: "text/plain" })).toContain("no layer with files, but only text/plain.");
  expect(await refusalOf(one, two)).toContain("It has 2 layers, and an archive must be the only one.");
  expect(await refusalOf({ ...one, mediaType: `${TAR}+zstd` })).toContain("only tar and gzip can be unpacked");
  expect(await refusalOf({ ...one, size: -1 })).toContain("has no valid media type, digest or size");
});
