/** The real `argocd` against the server, as a pipeline would run it. */
import { execFile } from "node:child_process";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect } from "vitest";
import { type GitOps, IN_CLUSTER, test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { annotated, configMap, deployment, GATED, hook, job, secret } from "../support/objects.ts";
import { findProgram } from "../support/programs.ts";
import { startProvider } from "./provider.ts";
import { createCertificate, createSettings, PASSWORD, serve, signToken } from "./serve.ts";

/** Starts a server. `run` gives a command's exit code and all that it printed, and `argocd` expects it to succeed. */
async function prepare(gitops: GitOps, program: "argocd" | "argocd2", { flags = [], isSecure = false, config = {} }) {
  const [path, { folder, ...tls }] = await Promise.all([
    findProgram(program),
    createCertificate(gitops),
    gitops.start(),
  ]);
  await createSettings(gitops, { config });
  const { host } = new URL((await serve(gitops, isSecure ? tls : {})).url);
  const common = ["--config", join(folder, "config"), ...flags, isSecure ? "--insecure" : "--plaintext"];
  const run = (line: string, onOutput = (_: string) => {}) =>
    new Promise<{ code: number; text: string }>((resolve) => {
      const env = { PATH: process.env.PATH, HOME: folder };
      const child = execFile(path, [...line.split(" "), ...common], { env, timeout: 60_000 }, (error, out, err) =>
        resolve({ code: error ? error.code : 0, text: out + err }),
      );
      child.stdout.on("data", onOutput);
    });
  const argocd = async (line: string, onOutput?: (text: string) => void) => {
    const { code, text } = await run(line, onOutput);
    expect(code, `${line}\n${text}`).toBe(0);
    // It would say so if it had fallen back to gRPC-web.
    expect(text).not.toContain("Failed to invoke grpc call");
    return text;
  };
  return { host, run, argocd };
}

const SERVER_SIDE = { "argocd.argoproj.io/sync-options": "ServerSideApply=true" };

function declare(tag: string, extra: boolean, more = {}) {
  const env = [{ name: "A", value: "a" }, ...(extra ? [{ name: "EXTRA", value: "b" }] : [])];
  return [
    deployment("web", { tag, container: { env, resources: { limits: { cpu: 0.5 } } }, ...more }),
    annotated(SERVER_SIDE, configMap("settings", { kept: "1", ...(extra && { extra: "2" }) })),
    secret("key", { password: "hunter2-hunter2" }),
    hook("PostSync", job("smoke")),
  ];
}

const listChanges = (diff: string) =>
  diff
    .match(/^[<>].*/gm)
    ?.map((line) => line.replace(/\s+/g, " "))
    .sort();

test.for([
  ["gRPC with TLS", "argocd", { isSecure: true }],
  ["gRPC-web", "argocd", { flags: ["--grpc-web"] }],
  ["gRPC, from version 2", "argocd2", {}],
] as const)("a pipeline's commands work over %s", async ([, program, options], { gitops, app }) => {
  const { host, run, argocd } = await prepare(gitops, program, options);
  const first = await gitops.commit(declare("ok", true));
  expect((await run(`app list --server ${host}`)).text).toContain("Unauthenticated");
  expect(await argocd(`login ${host} --username sam --password ${PASSWORD}`)).toContain("logged in");
  expect(await argocd("version")).toMatch(/argocd-server: v\d/);
  expect(await argocd("account get-user-info")).toContain("Username: sam");
  const asViewer = `--auth-token ${await signToken("vic:login")}`;

  const source = `--repo ${gitops.repository.url} --path shop --revision main`;
  const create = `app create shop --project shop ${source} --dest-server ${IN_CLUSTER} --dest-namespace ${app.namespace}`;
  expect(await argocd(create)).toContain("created");
  expect(await argocd(create)).toContain("unchanged");
  expect((await run(`${create} --revision-history-limit 5`)).text).toContain("use upsert flag");
  expect(await argocd(`${create} --revision-history-limit 5 --upsert`)).toContain("updated");
  expect((await run(`app sync shop ${asViewer}`)).text).toContain("permission denied");
  expect(await argocd("app sync shop")).toMatch(/Phase: +Succeeded/);
  expect(await argocd("app wait shop --health --sync")).toMatch(/Health Status: +Healthy/);
  expect(await argocd(`app list ${asViewer}`)).toMatch(/shop .*Synced +Healthy/);
  expect(await argocd("app get shop -o tree")).toMatch(/Pod\/web-.*Healthy/);
  expect(await argocd("app resources shop")).toMatch(/Deployment .* web/);
  expect(await argocd("app logs shop --kind Deployment")).toContain("[simulated]");
  expect((await run("app logs shop --container absent")).text).toContain("No pod has a container absent");
  for (const how of ["", ` --revision ${first}`]) expect(await argocd(`app diff shop${how}`)).toBe("");
  await argocd(`app diff shop --local ${join(gitops.repository.folder, "shop")}`);

  // Fields that are only removed are what the command would miss by itself.
  const second = await gitops.commit(declare("ok", false));
  const diff = await run("app diff shop");
  expect([diff.code, listChanges(diff.text)]).toEqual([1, ["< - name: EXTRA", '< extra: "2"', "< value: b"]]);
  const manifests = await Promise.all(
    ["", " --source live", ` --revision ${first}`].map((how) => argocd(`app manifests shop${how}`)),
  );
  expect(manifests.map((each) => each.includes("EXTRA"))).toEqual([false, true, true]);
  expect(manifests.join()).not.toMatch(new RegExp(`hunter2|${btoa("hunter2-hunter2")}`));
  expect(await argocd("app sync shop")).toContain(second);
  expect(await argocd("app history shop")).toMatch(new RegExp(`${first.slice(0, 7)}.*${second.slice(0, 7)}`, "s"));
  expect(await argocd("app rollback shop")).toMatch(new RegExp(`Sync Revision: +${first}`));

  await gitops.commit(declare("missing", false));
  const failed = await run("app sync shop");
  expect([failed.code, failed.text]).toEqual([1, expect.stringMatching(/Message: .*cannot pull.*phase: Failed/is)]);
  await gitops.commit(declare("ok", false, GATED));
  await argocd("app sync shop --async");
  await gitops.shows({ operationState: { phase: "Running" } });
  expect((await run("app sync shop")).text).toContain("another operation is already in progress");
  expect(await argocd("app terminate-op shop")).toContain("terminating");
  expect(await argocd("app wait shop --operation")).toMatch(/Phase: +Failed/);

  // Version 2 knows nothing of `enabled`, and to drop it would turn automation on.
  const syncPolicy = { automated: { enabled: false }, unheardOf: 1 };
  await gitops.edit({ spec: { syncPolicy } });
  await argocd(`app set shop --revision ${first} --sync-option Validate=false`);
  expect((await gitops.application()).spec).toMatchObject({
    source: { targetRevision: first },
    syncPolicy: { ...syncPolicy, syncOptions: ["Validate=false"] },
  });
  await argocd("app delete shop --yes --wait");
  expect([await gitops.application(), await app.get("Deployment/web")]).toEqual([undefined, undefined]);
});

async function findFreePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

test.for([[[]], [["--grpc-web"]]])("login --sso %j signs in at the provider", async ([flags], { gitops }) => {
  const provider = await startProvider();
  const config = { "oidc.config": `issuer: ${provider.url}\nclientID: web\ncliClientID: cd` };
  const { host, argocd } = await prepare(gitops, "argocd", { flags, config });
  let output = "";
  const login = argocd(`login ${host} --sso --sso-launch-browser=false --sso-port ${await findFreePort()}`, (text) => {
    output += text;
  });
  await eventually(async () => {
    const asked = new URL(/http\S+authorize[^\s']+/.exec(output)[0]).searchParams;
    provider.login.challenge = asked.get("code_challenge");
    await fetch(`${asked.get("redirect_uri")}?code=c&state=${asked.get("state")}`);
  });
  expect(await login).toContain("'ada@example.com' logged in");
  expect(await argocd("account get-user-info")).toMatch(/Username: ada@example.com.*a-group-with-a-long-name-199/s);
});

test("a diff shows a change of a hidden value, at any revision, and only then", async ({ gitops }) => {
  const { host, run, argocd } = await prepare(gitops, "argocd", {});
  const declareWith = (password: string) => {
    const source = {
      repoURL: gitops.repository.url,
      path: "absent",
      helm: { parameters: [{ name: "password", value: `${password}!` }] },
    };
    const child = gitops.manifest({ source, syncPolicy: {} }, { name: "child" });
    return [secret("key", { password }), configMap("settings", { url: `db://${password}/shop` }), child];
  };
  const [old, next] = [
    await gitops.commit(declareWith("the-old-password")),
    await gitops.commit(declareWith("the-new-password")),
  ];
  const destination = { server: IN_CLUSTER, namespace: gitops.home.namespace };
  await gitops.home.create(gitops.manifest({ destination, syncPolicy: {} }));
  const login = `--server ${host} --auth-token ${await signToken("admin:login")}`;
  const listChanged = async (how = "") => {
    const { text } = await run(`app diff shop ${login}${how}`);
    expect(text).not.toMatch(/the-(old|new)/);
    return text.match(/(?<=== \S*\/)(ConfigMap|Application)/g)?.sort() ?? [];
  };
  const both = ["Application", "ConfigMap"];
  await argocd(`app sync shop --revision ${old} ${login}`);
  expect([
    await listChanged(),
    await listChanged(" --server-side-diff"),
    await listChanged(` --revision ${old}`),
  ]).toEqual([both, both, []]);
  await argocd(`app sync shop --revision ${next} ${login}`);
  expect([await listChanged(), await listChanged(` --revision ${old}`)]).toEqual([[], both]);
  expect(await argocd(`app list -l app.kubernetes.io/instance=shop -o name ${login}`)).toMatch(/^\S+\/child\n$/);
});

test("a sync takes an automated one's place with its prune, and with --force --replace runs a Job again", async ({
  gitops,
  app,
}) => {
  const { host, argocd } = await prepare(gitops, "argocd", {});
  const sync = `app sync shop --server ${host} --auth-token ${await signToken("admin:login")}`;
  await gitops.home.create(gitops.manifest());
  await gitops.settles(await gitops.commit([job("migrate"), configMap("old")]));
  await gitops.commit([job("migrate"), deployment("web", GATED)]);
  await gitops.shows({ operationState: { phase: "Running" } });
  await argocd(`${sync} --async`);
  await gitops.shows({ operationState: { operation: { initiatedBy: { username: "admin" }, sync: { prune: true } } } });
  await app.release("web");
  await gitops.settles();
  expect(await app.get("ConfigMap/old")).toBeUndefined();

  const { uid } = (await app.get("Job/migrate")).metadata;
  await argocd(`${sync} --force --replace`);
  expect((await app.get("Job/migrate")).metadata.uid).not.toBe(uid);
});
