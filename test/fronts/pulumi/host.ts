import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { credentials } from "@grpc/grpc-js";
import { inject } from "vitest";
import { test as base } from "../../controller/e2e/gitops.ts";

const require = createRequire(import.meta.url);
const { ResourceProviderClient } = require("@pulumi/pulumi/proto/provider_grpc_pb.js");
const messages = require("@pulumi/pulumi/proto/provider_pb.js");
const { Status } = require("@pulumi/pulumi/proto/status_pb.js");
const { Struct } = createRequire(require.resolve("@pulumi/pulumi"))("google-protobuf/google/protobuf/struct_pb.js");

const ROOT = resolve(import.meta.dirname, "../../..");
const SECRET_MARK = "4dabf18193072939515e22adb298388d";

/** Runs a program under the SDK's mocks, and prints the inputs that Pulumi would send for each resource. */
const REGISTERING = `
  import * as pulumi from "@pulumi/pulumi";
  const inputs = [];
  const newResource = ({ name, inputs: state }) => (inputs.push(state), { id: name, state: { objects: {}, status: {} } });
  await pulumi.runtime.setMocks({ newResource, call: () => ({}) }, "shop", "test");
  await import(process.argv[1]);
  process.on("exit", () => console.log(JSON.stringify(inputs)));
`;

export interface State {
  readonly id: string;
  readonly outputs: Record<string, unknown>;
}

/** The state that Pulumi keeps of a resource that exists although its call failed. */
function partialIn(error): State | undefined {
  const [details] = error.metadata.get("grpc-status-details-bin");
  if (!details) return undefined;
  const [packed] = Status.deserializeBinary(details).getDetailsList();
  const failure = messages.ErrorResourceInitFailed.deserializeBinary(packed.getValue());
  return { id: failure.getId(), outputs: failure.getProperties().toJavaScript() };
}

/** A program's folder, and the real dynamic-provider host of Pulumi's SDK. The test plays Pulumi's engine. */
export class Host {
  readonly folder: string;
  /** The names of the inputs that the last program marked as secrets. */
  secrets: string[] = [];
  /** What the provider has written to standard error, which Pulumi shows. */
  warnings = "";
  #running:
    | Promise<{ child: ReturnType<typeof spawn>; client: InstanceType<typeof ResourceProviderClient> }>
    | undefined;

  constructor(folder: string) {
    this.folder = folder;
  }

  async run(program: string, config: object = {}) {
    const env = { PATH: process.env.PATH, PULUMI_CONFIG: JSON.stringify(config) };
    const args = ["--input-type=module", "--eval", REGISTERING, program];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: this.folder, env });
    this.secrets = [];
    // The host does not take secrets, so the engine unwraps them.
    return JSON.parse(stdout, (key, value) => (value?.[SECRET_MARK] && this.secrets.push(key) ? value.value : value));
  }

  async inputsOf(type: "Sync" | "Application", args: object) {
    const program = join(this.folder, "program.mjs");
    await writeFile(
      program,
      `import { ${type} } from "fairlead/pulumi"; new ${type}("shop", ${JSON.stringify(args)});`,
    );
    return (await this.run(program))[0];
  }

  async check(news: object): Promise<string[]> {
    return (await this.#call("Check", { olds: {}, news })).getFailuresList().map((each) => each.getReason());
  }

  async diff({ id, outputs }: State, news: object) {
    const answer = await this.#call("Diff", { id, olds: outputs, news });
    if (answer.getReplacesList().length > 0) return "replace";
    return answer.getChanges() === messages.DiffResponse.DiffChanges.DIFF_NONE ? "same" : "update";
  }

  async create(properties: object): Promise<State> {
    const answer = await this.#call("Create", { properties });
    return { id: answer.getId(), outputs: answer.getProperties().toJavaScript() };
  }

  async update({ id, outputs }: State, news: object): Promise<State> {
    return { id, outputs: (await this.#call("Update", { id, olds: outputs, news })).getProperties().toJavaScript() };
  }

  async read({ id, outputs }: State): Promise<State | undefined> {
    const answer = await this.#call("Read", { id, properties: outputs });
    return answer.getId() ? { id, outputs: answer.getProperties().toJavaScript() } : undefined;
  }

  async delete({ id, outputs }: State) {
    await this.#call("Delete", { id, properties: outputs });
  }

  /** The next call starts another. */
  async kill() {
    const running = await this.#running;
    this.#running = undefined;
    running?.child.kill("SIGKILL");
    running?.client.close();
  }

  async #start() {
    const env = { PATH: process.env.PATH, KUBECONFIG: inject("kubeconfig") };
    const args = [require.resolve("@pulumi/pulumi/cmd/dynamic-provider"), "127.0.0.1:1"];
    const child = spawn(process.execPath, args, { cwd: this.folder, env, stdio: ["ignore", "pipe", "pipe"] });
    child.stderr.on("data", (chunk) => {
      this.warnings += chunk;
    });
    const [port] = await once(child.stdout, "data");
    return { child, client: new ResourceProviderClient(`127.0.0.1:${Number(port)}`, credentials.createInsecure()) };
  }

  async #call(method: string, fields: Record<string, unknown>) {
    this.#running ??= this.#start();
    const { client } = await this.#running;
    const request = new messages[`${method}Request`]();
    for (const [name, value] of Object.entries(fields)) {
      const setter = `set${name[0].toUpperCase()}${name.slice(1)}`;
      request[setter](typeof value === "string" ? value : Struct.fromJavaScript(value));
    }
    return promisify(client[method.toLowerCase()].bind(client))(request).catch((error) => {
      throw Object.assign(error, { state: partialIn(error) });
    });
  }
}

export const test = base.extend<{ host: Host }>({
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
  host: async ({}, use) => {
    const folder = await mkdtemp(join(tmpdir(), "fairlead-pulumi-"));
    await mkdir(join(folder, "node_modules"));
    await symlink(ROOT, join(folder, "node_modules/fairlead"));
    await symlink(join(ROOT, "node_modules/@pulumi"), join(folder, "node_modules/@pulumi"));
    const host = new Host(folder);
    await use(host);
    await host.kill();
    await rm(folder, { recursive: true, force: true });
  },
});
