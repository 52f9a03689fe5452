import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";

const CHECKOUT = resolve(import.meta.dirname, "../..");
const NOT_IN_A_CLONE = new Set([".git", "node_modules", "dist"]);
const INSTALL_TIMEOUT = 300_000;

const CONSUMER = `
import { connect, parseManifests, planOffline, type SyncResult } from "fairlead";
import { startSandbox } from "fairlead/sandbox";

const manifests = parseManifests("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a.yaml");

export async function deploy(): Promise<SyncResult> {
  const { kubeconfig } = await startSandbox();
  const client = await connect({ kubeconfig });
  // @ts-expect-error: the types are real, so a sync must have a name.
  await client.sync({ manifests });
  return client.sync({ name: "a", manifests });
}

console.log(planOffline({ name: "a", manifests }).app.name, typeof startSandbox);
`;

const root = mkdtempSync(join(tmpdir(), "fairlead-package-"));
/** Packing rebuilds dist/, which other tests are running, so it is done in a copy. */
const clone = join(root, "clone");

async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  // Under a Git hook, these would point at the checkout.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_")));
  const quiet = { npm_config_audit: "false", npm_config_fund: "false", npm_config_prefer_offline: "true" };
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: { ...env, ...quiet } }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function packed(): Promise<string> {
  await run(clone, "npm", "pack", "--pack-destination", root);
  return join(root, readdirSync(root).find((name) => name.endsWith(".tgz")) ?? "no tarball");
}

beforeAll(async () => {
  cpSync(CHECKOUT, clone, { recursive: true, filter: (path) => !NOT_IN_A_CLONE.has(relative(CHECKOUT, path)) });
  await run(clone, "git", "init", "--quiet");
  await run(clone, "git", "add", ".");
  const settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run(clone, "git", ...settings, "commit", "--quiet", "--message", "Copy the checkout");
  symlinkSync(join(CHECKOUT, "node_modules"), join(clone, "node_modules"));
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

describe.each([
  ["tarball", packed],
  ["git", async () => `git+${pathToFileURL(clone)}`],
])("installed from %s", (source, specifier) => {
  const project = join(root, source);

  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), '{"type": "module", "private": true}');
    await run(project, "npm", "install", await specifier());
  }, INSTALL_TIMEOUT);

  it("runs as a command, on the example that it ships", async () => {
    const bin = join(project, "node_modules/.bin/fairlead");
    const { version } = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
    expect(await run(project, bin, "--version")).toBe(`${version}\n`);
    const example = "node_modules/fairlead/examples/claim-and-lease";
    expect(await run(project, bin, "plan", example, "--offline")).toContain("Lease/web-leader");
  });

  it("runs a Lua health check", async () => {
    mkdirSync(join(project, "checks/Pod"), { recursive: true });
    writeFileSync(join(project, "checks/Pod/health.lua"), 'return { status = "Healthy", message = "a " .. obj.kind }');
    writeFileSync(join(project, "pod.yaml"), "{apiVersion: v1, kind: Pod}");
    const bin = join(project, "node_modules/.bin/fairlead");
    expect(await run(project, bin, "health", "pod.yaml", "--health-dir", "checks")).toMatch(/Healthy +a Pod/);
  });

  it("lays out a provider that runs away from the package", async () => {
    const bin = join(project, "node_modules/.bin/fairlead");
    const mirror = join(root, `${source} mirror`);
    const { version } = JSON.parse(await run(project, bin, "terraform", "install", "--dir", mirror, "-o", "json"));
    const folder = join(mirror, "fairlead.dev/fairlead/fairlead", version, `${process.platform}_amd64`);
    await expect(run(root, join(folder, `terraform-provider-fairlead_v${version}`))).rejects.toThrow(
      /start by themselves/,
    );
  });

  it("compiles and runs as a library, with no other package's types", { timeout: 90_000 }, async () => {
    writeFileSync(join(project, "consumer.ts"), CONSUMER);
    const tsc = join(CHECKOUT, "node_modules/typescript/bin/tsc");
    await run(project, process.execPath, tsc, "--strict", "--module", "nodenext", "--target", "es2022", "consumer.ts");
    expect(await run(project, process.execPath, "consumer.js")).toBe("a function\n");
  });
});
