import { expect, inject, it } from "vitest";
import { getIn, getList, getTexts } from "../../../src/core/json.ts";
import { installManifests, type LogEntry } from "../../../src/index.ts";
import { serve } from "../../source/render/servers.ts";
import { newTarget } from "./app.ts";
import { fairlead, folderWith, startFairlead } from "./program.ts";

const STARTED = "The controller has started.";

function entriesIn(log: string): LogEntry[] {
  const entries: LogEntry[] = log.split(/(?<=\n)/).flatMap((line) => (line ? JSON.parse(line) : []));
  const shape = { time: expect.stringMatching(/^\d{4}-.*Z$/), level: expect.any(String), message: expect.any(String) };
  for (const entry of entries) expect(entry).toMatchObject(shape);
  return entries;
}

function startController(...args: string[]) {
  return startFairlead(["controller", "--install-crds", ...args], { env: { TMPDIR: folderWith() } });
}

it.each(["SIGTERM", "SIGINT"] as const)("takes the installed arguments, logs JSON and stops on %s", async (signal) => {
  const namespaces = [newTarget().namespace, newTarget().namespace];
  const deployment = installManifests({ image: "fairlead", namespaces }).find(({ kind }) => kind === "Deployment");
  const [container] = getList(getIn(deployment, "spec", "template", "spec"), "containers");
  const [command, ...args] = getTexts(container, "args");
  expect(command).toBe("controller");
  const local = ["--kubeconfig", inject("kubeconfig"), "--listen=127.0.0.1:0", "-n", "third", "--poll", "1m"];
  const folder = folderWith();
  const { child, shows, ended } = startController(...args, ...local, "--render-server", folder);
  await shows("The controller waits for it.");
  const renderer = startFairlead(["render-server", folder]);
  await shows(STARTED);
  child.kill(signal);
  renderer.child.kill(signal);
  expect((await renderer.ended).code).toBe(0);
  const { code, stdout, stderr } = await ended;
  const entries = entriesIn(stderr);
  expect(entries.find(({ message }) => message === STARTED)).toMatchObject({
    level: "info",
    namespaces: `${namespaces},third`,
    url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
  });
  expect([code, stdout, entries.at(-1)?.message]).toEqual([0, "", "The controller has stopped."]);
});

it("stops with 0 while it is still starting, and logs nothing below its level", async () => {
  let onRequest = (): void => {};
  const server = `http://${await serve(() => onRequest())}`;
  const config = JSON.stringify({
    clusters: [{ name: "silent", cluster: { server } }],
    users: [{ name: "silent", user: {} }],
    contexts: [{ name: "silent", context: { cluster: "silent", user: "silent" } }],
  });
  const kubeconfig = `${folderWith({ config })}/config`;
  const { child, ended } = startController("--kubeconfig", kubeconfig, "--context=silent", "--log-level=error");
  onRequest = () => {
    if (!child.killed) child.kill("SIGTERM");
  };
  expect(await ended).toEqual({ code: 0, stdout: "", stderr: "" });
});

it("exits with 5 when it loses the right to its Leases", async () => {
  const { namespace, flags, create, syncArgs } = newTarget();
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name: "controller" } };
  const grant = (...apiGroups: string[]) => {
    const role = { ...rbac, kind: "Role", rules: [{ apiGroups, resources: ["*"], verbs: ["*"] }] };
    return fairlead(syncArgs("-", "--name", "rights"), { input: JSON.stringify(role) });
  };
  const installer = startController(...flags);
  await installer.shows(STARTED);
  installer.child.kill();
  const roleRef = { kind: "Role", name: "controller" };
  await create({ ...rbac, kind: "RoleBinding", roleRef, subjects: [{ kind: "User", name: namespace }] });
  await grant("", "argoproj.io", "coordination.k8s.io");
  const { shows, ended } = startFairlead(["controller", ...flags, "--as", namespace], {
    env: { TMPDIR: folderWith() },
  });
  await shows(STARTED);
  await grant("", "argoproj.io");
  const { code, stderr } = await ended;
  expect(entriesIn(stderr).at(-1)).toMatchObject({ level: "error", message: expect.stringMatching(/leases/i) });
  expect(code).toBe(5);
});

it.each([
  [["--poll", "90"], "add a unit, as in 90s"],
  [["-n", "Shop"], '"Shop" is not a valid namespace.'],
  [["--listen", "8080"], "write HOST:PORT"],
])("refuses %j in a JSON line", async (args, complaint) => {
  const { code, stderr } = await startController(...newTarget().flags, ...args).ended;
  expect(entriesIn(stderr)).toMatchObject([
    { level: "error", code: "input", message: expect.stringContaining(complaint) },
  ]);
  expect(code).toBe(2);
});

it("names the log levels", async () => {
  const ended = await fairlead(["controller", "--log-level", "loud"]);
  expect(ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining("debug, info, warn, error") });
});
