import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { type FindBinariesOptions, findBinaries, INSTALLED } from "../../src/sandbox/binaries.ts";

let root: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "fairlead-binaries-"));
});
afterEach(() => rmSync(root, { recursive: true, force: true }));

function program(path: string, script = ""): void {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), `#!/bin/sh\nPATH='${process.env.PATH}'\n${script}\n`, { mode: 0o755 });
}

/** The path has only what a test puts there, so no real installer is ever found. */
function find(search: Partial<FindBinariesOptions> = {}): Promise<string> {
  const env = { PATH: join(root, "path"), XDG_CACHE_HOME: join(root, "cache"), ...search.env };
  return findBinaries({ releases: undefined, onProgress: () => {}, ...search, env });
}

const cached = () => readdirSync(join(root, "cache/fairlead"));

function fakeConda(): void {
  const script = `echo "$@" >> '${root}/calls'; mkdir -p "$5/bin"; cd "$5/bin"; touch ${INSTALLED.join(" ")}; chmod +x *`;
  program("path/micromamba", script);
}

async function serveReleases(damage: Record<string, string | undefined> = {}) {
  program("path/tar", 'exec tar "$@"');
  program("etcd-v1/etcd", "echo etcd");
  const archive = execFileSync("tar", ["-czf", "-", "etcd-v1"], { cwd: root });
  const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
  const files: Record<string, string | Buffer | undefined> = {
    ...Object.fromEntries(
      INSTALLED.flatMap((name) => [
        [name, name],
        [`${name}.sha256`, sha256(name)],
      ]),
    ),
    "etcd-v1.tar.gz": archive,
    SHA256SUMS: `${sha256("other")}  etcd-v1.zip\n${sha256(archive)}  etcd-v1.tar.gz\n`,
    ...damage,
  };
  const server = createServer(({ url = "" }, response) => {
    const content = files[url.slice(1)];
    response.writeHead(content ? 200 : 404, { connection: "close" }).end(content);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { kubernetes: base, etcd: `${base}/etcd-v1.tar.gz` };
}

describe("a named folder", () => {
  it("comes from the option, then the environment", async () => {
    for (const name of INSTALLED) for (const folder of ["a", "b"]) program(`${folder}/${name}`);
    const env = { FAIRLEAD_SANDBOX_BIN: join(root, "b") };
    expect(await find({ folder: join(root, "a"), env })).toBe(join(root, "a"));
    expect(await find({ env })).toBe(join(root, "b"));
  });

  it("is refused with what it lacks", async () => {
    program("a/etcd");
    program("a/kube-apiserver");
    await expect(find({ folder: join(root, "a") })).rejects.toThrow("it lacks kube-controller-manager, kube-scheduler");
  });
});

describe("conda", () => {
  it("installs once, from conda-forge alone", async () => {
    fakeConda();
    const progress: string[] = [];
    const folder = await find({ onProgress: (message) => progress.push(message) });
    expect(await find()).toBe(folder);
    expect(readdirSync(folder).sort()).toEqual([...INSTALLED].sort());
    expect(readFileSync(join(root, "calls"), "utf8")).toMatch(
      /^create .* --override-channels --channel conda-forge .*\n$/,
    );
    expect(progress[0]).toContain("with micromamba");
  });

  it("leaves one whole installation after concurrent first runs", async () => {
    fakeConda();
    const folders = await Promise.all([find(), find(), find()]);
    expect(new Set(folders).size).toBe(1);
    expect(cached()).toHaveLength(1);
  });

  it("mends a damaged cache", async () => {
    fakeConda();
    rmSync(join(await find(), "etcd"));
    expect(readdirSync(await find())).toContain("etcd");
  });

  it("leaves nothing when interrupted", async () => {
    program("path/conda", "exec sleep 600");
    const interruption = new AbortController();
    const onProgress = () => setTimeout(() => interruption.abort(new Error("interrupted")));
    await expect(find({ signal: interruption.signal, onProgress })).rejects.toThrow(/^interrupted$/);
    expect(cached()).toEqual([]);
  });
});

describe("releases", () => {
  it("are downloaded when conda fails", async () => {
    program("path/mamba", "exit 1");
    const folder = await find({ releases: await serveReleases() });
    expect(execFileSync(join(folder, "etcd"), { encoding: "utf8" })).toBe("etcd\n");
    expect(readFileSync(join(folder, "kube-scheduler"), "utf8")).toBe("kube-scheduler");
  });

  it.each([
    [{ "kube-scheduler": "changed" }, "kube-scheduler has the checksum"],
    [{ "etcd-v1.tar.gz": "changed" }, "etcd-v1.tar.gz has the checksum"],
    [{ SHA256SUMS: "<html>" }, "has no checksum for etcd-v1.tar.gz"],
    [{ "kubectl.sha256": undefined }, "kubectl.sha256: HTTP 404"],
  ])("are not kept after %j", async (damage, message) => {
    await expect(find({ releases: await serveReleases(damage) })).rejects.toThrow(message);
    expect(cached()).toEqual([]);
  });
});

it("says what went wrong and what to install", async () => {
  program("path/conda", "echo 'no such package' >&2; exit 3");
  await expect(find()).rejects.toThrow(/conda ended with status 3: no such package\nInstall .*FAIRLEAD_SANDBOX_BIN/);
});
