// Runs the controller on a sandbox, with examples/gitops in a temporary Git repository, until it is interrupted.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { connect, FairleadError, manifestsOf, readManifests, startController } from "../dist/index.js";
import { startSandbox } from "../dist/sandbox.js";

const ROOT = resolve(import.meta.dirname, "..");
const EXAMPLE = join(ROOT, "examples/gitops");

const interrupt = new AbortController();
const { signal } = interrupt;
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());

/** It has settings of its own, so that committing works whatever the user's are. */
function createRepository(folder) {
  cpSync(join(EXAMPLE, "app"), join(folder, "app"), { recursive: true });
  const git = (...args) => execFileSync("git", args, { cwd: folder, env: { PATH: process.env.PATH } });
  git("init", "--quiet", "--initial-branch=main");
  git("config", "user.name", "Example");
  git("config", "user.email", "example@example.invalid");
  git("config", "commit.gpgSign", "false");
  git("add", "--all");
  git("commit", "--quiet", "--message=Say hello");
}

async function createApplication(client, folder) {
  const [{ object }] = await readManifests([join(EXAMPLE, "application.yaml")]);
  const { name, namespace } = object.metadata;
  object.spec.source.repoURL = pathToFileURL(folder).href;
  object.metadata.annotations = { "fairlead.dev/skip-await": "true" };
  const created = await client.sync({
    name: "example",
    namespace: "default",
    manifests: manifestsOf([object]),
    signal,
  });
  if (created.outcome !== "succeeded") throw new FairleadError("failed", created.message);
  return client.waitForApplication({ name, namespace, signal });
}

function quoted(path) {
  return /^[\w/.@+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

function guide({ kubeconfig, binaries }, folder, url) {
  const kubectl = existsSync(join(binaries, "kubectl")) ? quoted(join(binaries, "kubectl")) : "kubectl";
  return `
In another terminal, look at it:

  export KUBECONFIG=${quoted(kubeconfig)}
  node ${quoted(join(ROOT, "dist/cli.js"))} app get hello
  ${kubectl} get applications -n fairlead
  curl ${url}/metrics

Edit ${quoted(join(folder, "app/web.yaml"))} and commit, and the cluster follows:

  git -C ${quoted(folder)} commit -am Change

Delete something, and it comes back:

  ${kubectl} delete service web -n hello

Ctrl-C stops the controller, and removes the sandbox and the repository.
`;
}

function onLog({ level, application, message }) {
  if (level !== "debug") console.error([level, application, message].filter(Boolean).join("  "));
}

const cleanUps = [];
try {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "fairlead-example-")));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
  createRepository(folder);
  const sandbox = await startSandbox({ signal, onProgress: console.error });
  cleanUps.push(() => sandbox.stop());
  const { kubeconfig } = sandbox;
  const settings = { installCrds: true, allowLocalRepos: true, pollEvery: 2000, listen: "127.0.0.1:0" };
  const controller = await startController({ ...settings, kubeconfig, onLog, signal });
  cleanUps.push(() => controller.stop());
  const client = await connect({ kubeconfig });
  cleanUps.push(() => client.close());
  const { message } = await createApplication(client, folder);
  console.log(`\n${message}\n${guide(sandbox, folder, controller.url)}`);
  if (!signal.aborted) await Promise.race([controller.stopped, once(signal, "abort")]);
} catch (error) {
  if (!signal.aborted) {
    console.error(error instanceof FairleadError ? error.message : error);
    process.exitCode = 1;
  }
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
