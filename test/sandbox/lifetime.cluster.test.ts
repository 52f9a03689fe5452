import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { afterAll, afterEach, beforeAll, beforeEach, expect, inject, it, onTestFinished, vi } from "vitest";
import { connect } from "../../src/kube/connect.ts";
import { CLAIMS, PODS } from "../../src/kube/endpoints.ts";
import { CONTROL_PLANE } from "../../src/sandbox/binaries.ts";
import { startSandbox } from "../../src/sandbox/index.ts";

/** Every process and file of these tests has this folder in its command line or path. */
const root = mkdtempSync(join(tmpdir(), "fl-"));
const bundle = pathToFileURL(join(root, "dist/sandbox.js")).href;
const binaries = join(root, "bin");
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

function leftovers(): string[] {
  const processes = execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" }).split("\n");
  return [...processes.filter((line) => line.includes(root)), ...readdirSync(join(root, "tmp"))];
}

function replaceProgram(name: string, script: string): void {
  rmSync(join(binaries, name));
  writeFileSync(join(binaries, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

async function connectTo(kubeconfig: string, as?: string) {
  const cluster = await connect({ kubeconfig, as });
  onTestFinished(() => cluster.close());
  return cluster;
}

beforeAll(async () => {
  mkdirSync(join(root, "tmp"));
  writeFileSync(join(root, "package.json"), '{"type": "module"}');
  await build({
    entryPoints: { sandbox: "src/sandbox/index.ts", "sandbox-keeper": "src/sandbox/daemon.ts" },
    outdir: join(root, "dist"),
    bundle: true,
    format: "esm",
    platform: "node",
    banner: { js: 'import * as __module from "node:module"; const require = __module.createRequire(import.meta.url);' },
  });
  vi.stubEnv("TMPDIR", join(root, "tmp"));
  vi.stubEnv("FAIRLEAD_SANDBOX_STATE", join(root, "state"));
});

beforeEach(() => {
  rmSync(binaries, { recursive: true, force: true });
  mkdirSync(binaries);
  for (const name of CONTROL_PLANE) symlinkSync(join(inject("binaries"), name), join(binaries, name));
});

afterEach(() => eventually(() => expect(leftovers()).toEqual([])));

afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(root, { recursive: true, force: true });
});

it("rehearses past a taken port, a dead webhook and a restart of the API server", async () => {
  const real = join(inject("binaries"), "kube-apiserver");
  replaceProgram("kube-apiserver", `mkdir tried && echo 'bind: address already in use' && exit 1\nexec '${real}' "$@"`);
  const sandbox = await startSandbox({ binaries });
  try {
    const cluster = await connectTo(sandbox.kubeconfig);
    expect(cluster).toMatchObject({ server: sandbox.server, rehearsal: true });
    expect((await connectTo(inject("kubeconfig"))).rehearsal).toBe(false);
    const stranger = await connectTo(sandbox.kubeconfig, "stranger");
    await expect(stranger.list({ api: PODS })).rejects.toThrow('User "stranger" cannot list');

    const group = "admissionregistration.k8s.io";
    const kind = "ValidatingWebhookConfiguration";
    const webhook = {
      name: "gate.sandbox.invalid",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { namespace: "default", name: "absent" } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    };
    await cluster.create(
      { group, version: "v1", kind, plural: "validatingwebhookconfigurations" },
      { apiVersion: `${group}/v1`, kind, metadata: { name: "gate" }, webhooks: [webhook] },
    );
    await sandbox.restartApiServer();

    const metadata = { namespace: "default", name: "web" };
    const spec = { nodeName: "sandbox", containers: [{ name: "main", image: "web" }] };
    await cluster.create(PODS, { apiVersion: "v1", kind: "Pod", metadata, spec });
    await eventually(async () =>
      expect(await cluster.get({ api: PODS, ...metadata })).toHaveProperty("status.phase", "Running"),
    );
    const disk = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const claim = await cluster.create(CLAIMS, { apiVersion: "v1", kind: CLAIMS.kind, metadata, spec: disk });
    expect(claim).toHaveProperty("spec.storageClassName", "standard");
  } finally {
    await Promise.all([sandbox.stop(), sandbox.stop()]);
  }
  await expect(sandbox.restartApiServer()).rejects.toThrow("The sandbox has stopped");
});

it("outlasts a Ctrl-C, and goes with a parent that is killed", async () => {
  const script = `
    const { startSandbox } = await import(${JSON.stringify(bundle)});
    process.on("SIGINT", () => console.log("interrupted"));
    console.log((await startSandbox({ binaries: ${JSON.stringify(binaries)} })).kubeconfig);`;
  const parent = spawn(process.execPath, ["--input-type=module", "-e", script], {
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const lines = createInterface(parent.stdout);
    const [kubeconfig] = await once(lines, "line");
    // A terminal signals the whole foreground group.
    process.kill(-Number(parent.pid), "SIGINT");
    await once(lines, "line");
    expect((await (await connectTo(kubeconfig)).list({ api: PODS })).items).toEqual([]);
    expect(leftovers().join("\n")).toContain("kube-scheduler");
  } finally {
    parent.kill("SIGKILL");
  }
});

it("keeps one sandbox between up and down", async () => {
  const { sandboxUp, sandboxDown }: typeof import("../../src/sandbox/index.ts") = await import(bundle);
  // What a killed keeper leaves is not listened to.
  mkdirSync(join(root, "state"), { recursive: true });
  writeFileSync(join(root, "state/sandbox.sock"), "");
  await expect(sandboxUp({ binaries: root })).rejects.toMatchObject({
    code: "input",
    message: expect.stringContaining("lacks etcd"),
  });
  expect(await sandboxDown()).toBe(false);
  try {
    const [first, second] = await Promise.all([sandboxUp({ binaries }), sandboxUp({ binaries })]);
    expect(second).toEqual({ ...first, alreadyRunning: !first.alreadyRunning });
    expect((await connectTo(first.kubeconfig)).rehearsal).toBe(true);
    await expect(sandboxUp({ binaries, admissionWebhooks: true })).rejects.toThrow(
      "running with admission webhooks off",
    );
  } finally {
    expect(await sandboxDown()).toBe(true);
  }
  expect([...readdirSync(join(root, "tmp")), ...readdirSync(join(root, "state"))]).toEqual([]);
});

it("ends a keeper whose socket is removed", async () => {
  const { sandboxUp }: typeof import("../../src/sandbox/index.ts") = await import(bundle);
  replaceProgram("etcd", "sleep 600");
  const onProgress = () => rmSync(join(root, "state"), { recursive: true });
  await expect(sandboxUp({ binaries, onProgress })).rejects.toThrow("stopped before it was ready");
});

it("says which component would not start", async () => {
  replaceProgram("kube-apiserver", "echo 'unknown flag' >&2; exit 2");
  await expect(startSandbox({ binaries })).rejects.toThrow("kube-apiserver ended with status 2:\nunknown flag");
});

it("gives up a start when told to", async () => {
  replaceProgram("etcd", "sleep 600");
  await expect(startSandbox({ binaries, signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});
