// Runs the controller and the server on a sandbox, with example apps in a temporary Git repository, until it is interrupted.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, FairleadError, startController } from "../../dist/index.js";
import { startSandbox } from "../../dist/sandbox.js";
import { createSettings, deployApps, stirUpApps } from "./apps.mjs";
import { formatGuide } from "./guide.mjs";
import { createRepository } from "./repository.mjs";
import { startServer } from "./server.mjs";

const interrupt = new AbortController();
const { signal } = interrupt;
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());

/** Shows only the controller's own faults. The apps that are broken on purpose would scroll the login away. */
function onLog({ level, application, message }) {
  if (level === "error") console.error([level, application, message].filter(Boolean).join("  "));
}

const cleanUps = [];
try {
  const repository = createRepository();
  cleanUps.push(() => repository.remove());
  const sandbox = await startSandbox({ signal, onProgress: console.error });
  cleanUps.push(() => sandbox.stop());
  const { kubeconfig } = sandbox;
  const settings = { installCrds: true, allowLocalRepos: true, pollEvery: 2000, listen: "127.0.0.1:0" };
  const controller = await startController({ ...settings, kubeconfig, onLog, signal });
  cleanUps.push(() => controller.stop());
  const client = await connect({ kubeconfig });
  cleanUps.push(() => client.close());

  console.error("Deploying the example apps.");
  const demo = { client, repository, signal };
  const password = randomBytes(9).toString("hex");
  await createSettings(demo, password);
  await deployApps(demo);
  await stirUpApps(demo);
  const server = await startServer(kubeconfig);
  cleanUps.push(() => server.stop());

  console.log(formatGuide({ sandbox, repository, controller, server, password }));
  if (!signal.aborted) await Promise.race([controller.stopped, server.stopped, once(signal, "abort")]);
} catch (error) {
  if (!signal.aborted) {
    console.error(error instanceof FairleadError ? error.message : error);
    process.exitCode = 1;
  }
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
