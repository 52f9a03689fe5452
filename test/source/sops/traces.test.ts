/** Plain text is on no disk while a render runs, and is nowhere afterwards, even if the process is killed. */

import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statfsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, startFairlead } from "../../fronts/cli/program.ts";
import { createAgeKey } from "../../support/sops.ts";
import { namesIn, opened } from "../render/controller.ts";
import { chart, PATH, repository } from "../render/setup.ts";

const TMPFS_MAGIC = 0x01021994;
const key = createAgeKey();

function plant() {
  const password = `Planted-${randomUUID()}`;
  const values = key.encrypt(`password: ${password}`);
  const { url } = repository({
    ...chart("chart"),
    ...chart("inflated/charts/web"),
    "chart/secrets.yaml": values,
    "inflated/secrets.yaml": values,
    "inflated/kustomization.yaml": "helmCharts: [{name: web, releaseName: inflated, valuesFile: secrets.yaml}]",
    "overlay/kustomization.yaml": "resources: [db.yaml]",
    "overlay/db.yaml": key.encrypt(`apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {a: ${password}}`),
  });
  return { url, password };
}

/** The files under these folders that hold a text. Others' files may come and go meanwhile. */
function findHolders(text: string, ...folders: string[]): string[] {
  const attempt = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch {
      return undefined;
    }
  };
  return folders.flatMap((folder) =>
    (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return findHolders(text, path);
      return entry.isFile() && attempt(() => readFileSync(path).includes(text)) ? path : [];
    }),
  );
}

/** A program that stops at one of its commands until the test ends. */
function pausing(program: string, command: string) {
  const bin = folderWith();
  const pause = `touch '${bin}/paused'; while [ -d '${bin}' ]; do sleep 0.1; done; exit 1`;
  const script = `#!/bin/sh\nif [ "$1" = ${command} ]; then ${pause}; fi\nPATH='${PATH}' exec ${program} "$@"\n`;
  writeFileSync(join(bin, program), script, { mode: 0o755 });
  const paused = () => expect.poll(() => existsSync(join(bin, "paused")), { timeout: 20_000 }).toBe(true);
  return { PATH: bin + delimiter + PATH, paused };
}

const PATCH = "[{target: {kind: ConfigMap}, patch: '[{op: add, path: /data/more, value: x}]'}]";

test.for([
  ["helm", "template", ["--path=chart", "-f", "secrets.yaml"]],
  ["kustomize", "build", ["--path=chart", "-f", "secrets.yaml", "--patch=patch.yaml"]],
  ["kustomize", "build", ["--path=overlay"]],
  ["helm", "template", ["--path=inflated", "--enable-helm"]],
] as const)("a kill during %s %s of %j leaves no plain text", async ([program, command, flags]) => {
  const { url, password } = plant();
  const { PATH, paused } = pausing(program, command);
  const disk = folderWith({ "patch.yaml": PATCH });
  const env = { PATH, HOME: disk, TMPDIR: disk, SOPS_AGE_KEY: key.identity };
  const { child, ended } = startFairlead(["plan", url, ...flags, "--offline"], { cwd: disk, env });
  await paused();
  expect(findHolders(password, disk, url.replace("file://", ""))).toEqual([]);
  const [held] = findHolders(password, "/dev/shm");
  expect(statfsSync(held).type).toBe(TMPFS_MAGIC);

  child.kill("SIGKILL");
  expect(JSON.stringify(await ended)).not.toContain(password);
  await expect.poll(() => findHolders(password, disk, "/dev/shm"), { timeout: 20_000 }).toEqual([]);
});

test("a render server is given plain text in its memory folder alone, for as long as the render lasts, and no sops", async () => {
  const { url: repoURL, password } = plant();
  const [shared, bin] = [folderWith(), folderWith()];
  writeFileSync(join(bin, "sops"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const server = startFairlead(["render-server", shared], { env: { PATH: bin + delimiter + PATH } });
  onTestFinished(() => void server.child.kill());
  await server.shows("The render server has started.");
  const { follow, folder, logs } = opened({ renderServer: shared });
  const sources = [
    { repoURL, path: "chart", helm: { valueFiles: ["secrets.yaml"] } },
    { repoURL, path: "overlay" },
    { repoURL, path: "inflated" },
  ];
  const config = { kustomizeBuildOptions: ["--enable-helm"], pollEvery: 0 };
  const sopsKeys = { secrets: [{ "main.agekey": key.identity }], digest: "" };
  const response = await follow(sources, { config, sopsKeys }).read();
  expect(namesIn(response)).toEqual(["shop-web", "db", "inflated-web"]);
  expect(JSON.stringify(response.manifests).split(password)).toHaveLength(4);
  expect(readdirSync(join(shared, "memory"))).toHaveLength(1);
  expect([...findHolders(password, shared, folder, "/dev/shm"), JSON.stringify(logs).includes(password)]).toEqual([
    false,
  ]);
});
