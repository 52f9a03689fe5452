/** Plugins for tests: as files for the command line, and behind a socket for the controller. */
import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { dump } from "js-yaml";
import protobuf from "protobufjs";
import { onTestFinished } from "vitest";
import { folderWith } from "../../../fronts/cli/program.ts";

export const shell = (script: string) => ({ command: ["sh", "-c"], args: [script] });

/** A command that prints a ConfigMap of this name, with all of its environment as the data. */
export function showEnv(name: string) {
  const object = `{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "${name}"}, data: process.env}`;
  return { command: [process.execPath], args: ["-p", `JSON.stringify(${object})`] };
}

export function pluginYaml(name: string, spec: object): string {
  return dump({ apiVersion: "argoproj.io/v1alpha1", kind: "ConfigManagementPlugin", metadata: { name }, spec });
}

export const pluginFile = (name: string, spec: object) =>
  join(folderWith({ "plugin.yaml": pluginYaml(name, spec) }), "plugin.yaml");

/** The server's side of the protocol, written apart from the client's, so that a wrong number in either shows. */
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Entry { string name = 1; string value = 2; }
  message Metadata { string appName = 1; string appRelPath = 2; string checksum = 3; int64 size = 4; repeated Entry env = 5; }
  message File { bytes chunk = 1; }
  message Upload { Metadata metadata = 1; File file = 2; }
  message Flags { bool first = 1; bool second = 2; }
  message Manifests { repeated string manifests = 1; }
`);

function defineCall(name: string, reply: string, requestStream: boolean) {
  const [upload, answer] = [root.lookupType("Upload"), root.lookupType(reply)];
  return {
    ...{ path: `/plugin.ConfigManagementPluginService/${name}`, requestStream, responseStream: false },
    requestDeserialize: (bytes: Buffer) => upload.toObject(upload.decode(bytes), { longs: Number }),
    responseSerialize: (value: object) => Buffer.from(answer.encode(value).finish()),
  };
}

const SERVICE = {
  check: defineCall("CheckPluginConfiguration", "Flags", false),
  match: defineCall("MatchRepository", "Flags", true),
  generate: defineCall("GenerateManifest", "Manifests", true),
};

/** Unpacks an upload with the real tar, and gives the source's folder and a way to run a command there. */
async function receive(call, scratch: string) {
  const [{ metadata }, ...rest] = await call.toArray();
  const input = Buffer.concat(rest.map(({ file }) => file.chunk));
  const isWhole = createHash("sha256").update(input).digest("hex") === metadata.checksum;
  if (!isWhole || input.length !== metadata.size) throw new Error("The archive is not as it was announced.");
  const folder = join(scratch, "_cmp_server", randomUUID());
  mkdirSync(folder, { recursive: true });
  execFileSync("tar", ["-xzf", "-"], { cwd: folder, input });
  const cwd = join(folder, metadata.appRelPath);
  const env = { PATH: process.env.PATH, ...Object.fromEntries(metadata.env.map((e) => [e.name, e.value ?? ""])) };
  const run = ({ command: [program, ...words], args = [] }, step: string) => {
    const { status, stdout, stderr } = spawnSync(program, [...words, ...args], { cwd, env, encoding: "utf8" });
    if (status === 0) return stdout;
    const said = stderr.trim() && `: ${stderr.trim()}`;
    throw new Error(`${step}: \`${[program, ...words, ...args].join(" ")}\` failed exit status ${status}${said}`);
  };
  return { cwd, run };
}

/** Serves a plugin in `folder` as argocd-cmp-server does, with the errors that it gives. `stop` removes the socket. */
export async function startSidecar(folder: string, name: string, spec) {
  const { discover, init, generate, provideGitCreds } = spec;
  const scratch = folderWith();
  const handle = (work: (upload: Awaited<ReturnType<typeof receive>>) => object) => (call, answer) =>
    receive(call, scratch)
      .then(work)
      .then(
        (reply) => answer(null, reply),
        ({ message }) => answer({ code: status.UNKNOWN, details: message }),
      );
  const server = new Server();
  server.addService(SERVICE as never, {
    check: (_call, answer) => answer(null, { first: Boolean(discover), second: Boolean(provideGitCreds) }),
    match: handle(({ cwd, run }) => ({
      first: discover.fileName
        ? existsSync(join(cwd, discover.fileName))
        : run(discover.find, "match repository error: error running find command") !== "",
      second: true,
    })),
    generate: handle(({ run }) => {
      if (init) run(init, "error generating manifests");
      return {
        manifests: run(generate, "error generating manifests")
          .split(/^---\n/m)
          .filter(Boolean),
      };
    }),
  });
  mkdirSync(folder, { recursive: true });
  const address = `unix:${join(folder, `${name}.sock`)}`;
  await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createInsecure());
  const stop = () => server.forceShutdown();
  onTestFinished(stop);
  return { stop };
}
