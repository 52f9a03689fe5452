import { join } from "node:path";
import { expect, inject, it } from "vitest";
import { connect, type Plan, readKindFilter } from "../../../src/index.ts";
import { configMap, newTarget, shopOf, yamlOf } from "./app.ts";
import { fairlead, folderWith } from "./program.ts";

const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "leader" } };
const LEASES = { apiGroups: ["coordination.k8s.io"], kinds: ["Lease"] };
const containing = (text: string) => expect.stringContaining(text);

function configOf(setting: "exclusions" | "inclusions", rules: unknown): string {
  const config = { ...configMap("argocd-cm"), data: { [`resource.${setting}`]: JSON.stringify(rules) } };
  return join(folderWith({ "cm.yaml": yamlOf(config) }), "cm.yaml");
}

function planOffline(config: string, ...args: string[]) {
  return fairlead(["plan", shopOf(LEASE, configMap("a")), "--offline", "--config", config, ...args]);
}

it("stops at an excluded object, and takes either way out as the message spells it", async () => {
  const { run } = newTarget();
  const args = [shopOf(LEASE, configMap("a")), "--create-namespace", "--config", configOf("exclusions", [LEASES])];
  const refusals = await Promise.all(["sync", "plan", "diff"].map((command) => run(command, ...args)));
  const refusal = { code: 3, stdout: "", stderr: containing("leader is ruled out by resource.exclusions") };
  expect(refusals).toEqual([refusal, refusal, refusal]);
  const [include = [], acknowledge = []] = [...(refusals[0]?.stderr ?? "").matchAll(/pass (\S+) (\S+)\.$/gm)].map(
    (match) => match.slice(1),
  );
  expect([include[0], acknowledge[0]]).toEqual(["--include-kinds", "--acknowledge-excluded"]);

  const without = await run("sync", ...args, ...acknowledge);
  expect(without).toMatchObject({ code: 0, stdout: containing("ConfigMap/a created") });
  expect(await run("diff", ...args, ...acknowledge)).toMatchObject({ code: 0 });
  expect(await run("sync", ...args, ...include)).toMatchObject({ code: 0, stdout: containing("Lease/leader created") });
  expect(await run("sync", ...args, ...acknowledge, "--prune")).toMatchObject({ code: 0 });
  expect(await run("diff", ...args, ...include)).toMatchObject({ code: 0 });
});

it("matches a rule's clusters against the server's address", async () => {
  const { run } = newTarget();
  const client = await connect({ kubeconfig: inject("kubeconfig") });
  client.close();
  const planFor = (server: string) =>
    run("plan", shopOf(LEASE), "--create-namespace", "--config", configOf("exclusions", [{ clusters: [server] }]));
  const plans = await Promise.all([client.server, "https://other.invalid"].map(planFor));
  expect(plans).toMatchObject([{ code: 3 }, { code: 0 }]);
});

it("honours inclusions with no cluster", async () => {
  const config = configOf("inclusions", [{ kinds: ["ConfigMap"] }]);
  expect(await planOffline(config)).toMatchObject({ code: 3, stderr: containing("ruled out by resource.inclusions") });
  const skippedWith = async (...args: string[]) => {
    const plan: Plan = JSON.parse((await planOffline(config, "-o", "json", ...args)).stdout);
    return plan.skipped.map(({ ref }) => ref.kind);
  };
  expect(await skippedWith("--acknowledge-excluded", "Job, lease", "--acknowledge-excluded", "Pod")).toEqual(["Lease"]);
  expect(await skippedWith("--acknowledge-excluded", "*", "--include-kinds", "Lease")).toEqual([]);
});

it("says that an offline plan passes over the rules for some clusters", async () => {
  const ended = await planOffline(configOf("exclusions", [{ ...LEASES, clusters: ["https://prod.invalid"] }]));
  expect(ended).toMatchObject({ code: 0, stdout: containing("none of the clusters that exclusions") });
});

it("refuses a flag with no kinds, and rules that are no list", async () => {
  const ended = await planOffline(configOf("exclusions", []), "--acknowledge-excluded", "--prune");
  expect(ended).toMatchObject({ code: 2, stderr: containing("Name kinds") });
  await expect(readKindFilter({ config: configOf("exclusions", LEASES) })).rejects.toMatchObject({
    code: "input",
    message: containing("cm.yaml: resource.exclusions must be a list of rules"),
  });
});
