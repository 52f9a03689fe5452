import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { basename } from "node:path";
import { isatty } from "node:tty";
import { onAbort } from "../../core/abort.ts";
import { noteAwaited } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText, parseJson, toJson } from "../../core/json.ts";
import type { Credential, CredentialSource, ServerConfig } from "../rest-config.ts";
import { checkKeyPair, describeReadError, resolveBeside } from "./files.ts";
import type { ClusterEntry, ExecEntry, NamedEntry } from "./load.ts";
import type { EnvVars } from "./server.ts";

const API_VERSIONS = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
const PLUGIN_CONFIG_EXTENSION = "client.authentication.k8s.io/exec";

export interface ClusterInfo {
  readonly entry: ClusterEntry;
  readonly route: ServerConfig;
}

export function createExecSource(plugin: NamedEntry<ExecEntry>, cluster: ClusterInfo, env: EnvVars): CredentialSource {
  const { apiVersion, interactiveMode, provideClusterInfo } = plugin.entry;
  const invalid = (problem: string) =>
    new FairleadError("input", `${plugin.file}: the exec plugin of the user "${plugin.name}" ${problem}.`);
  if (plugin.entry.command === "") throw invalid("has no command");
  if (!API_VERSIONS.includes(apiVersion ?? "")) throw invalid(`needs the apiVersion ${API_VERSIONS.join(" or ")}`);
  const interactive = interactiveMode !== "Never" && isatty(0);
  if (interactiveMode === "Always" && !interactive) throw invalid("needs a terminal on standard input");
  const spec = { interactive, cluster: provideClusterInfo ? describeCluster(cluster) : undefined };
  const pluginEnv = {
    ...env,
    ...Object.fromEntries((plugin.entry.env ?? []).map(({ name, value }) => [name, value ?? ""])),
    KUBERNETES_EXEC_INFO: toJson({ apiVersion, kind: "ExecCredential", spec }),
  };
  return async (signal) => parseCredential(await runPlugin(plugin, pluginEnv, interactive, signal), plugin.entry);
}

function describeCluster({ entry, route }: ClusterInfo) {
  return {
    server: route.server,
    "tls-server-name": route.tlsServerName,
    "insecure-skip-tls-verify": route.insecure || undefined,
    "certificate-authority-data": route.ca && Buffer.from(route.ca).toString("base64"),
    "proxy-url": entry["proxy-url"] || undefined,
    "disable-compression": entry["disable-compression"] || undefined,
    config: entry.extensions?.find(({ name }) => name === PLUGIN_CONFIG_EXTENSION)?.extension,
  };
}

/** Whether a plugin can prompt on a terminal. If not, it gets its own session, to be ended with all that it starts. */
function hasTerminal(): boolean {
  try {
    closeSync(openSync("/dev/tty", "r"));
    return true;
  } catch {
    return process.platform === "win32";
  }
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}

function runPlugin({ file, entry }: NamedEntry<ExecEntry>, env: EnvVars, interactive: boolean, signal: AbortSignal) {
  // A bare name is looked up in PATH.
  const command = basename(entry.command) === entry.command ? entry.command : resolveBeside(file, entry.command);
  return new Promise<string>((resolve, reject) => {
    // Standard error is the plugin's own way to the user, who may have to follow a link to log in.
    const detached = !hasTerminal();
    const stdin = interactive ? "inherit" : "ignore";
    const child = spawn(command, entry.args ?? [], { env, detached, stdio: [stdin, "pipe", "inherit"] });
    const output: Buffer[] = [];
    child.stdout.on("data", (chunk) => output.push(chunk));
    const unlink = onAbort(signal, (reason) => {
      noteAwaited(reason, `the credential plugin ${entry.command}`);
      if (detached) killGroup(child.pid);
      else child.kill();
      child.stdout.destroy();
      child.unref();
      reject(reason);
    });
    child.on("error", (error) => reject(toStartError(entry, error)));
    child.once("close", (code, killedBy) => {
      unlink();
      if (code === 0) resolve(Buffer.concat(output).toString());
      else reject(toPluginError(entry, killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`));
    });
  });
}

function toStartError({ command, installHint }: ExecEntry, error: unknown): FairleadError {
  const problem =
    getText(error, "code") === "ENOENT" ? "is not installed" : `cannot be run: ${describeReadError(error)}`;
  const hint = installHint ? `\n${installHint.trim()}` : "";
  return new FairleadError("input", `The credential plugin ${command} ${problem}.${hint}`);
}

function toPluginError({ command }: ExecEntry, problem: string): FairleadError {
  return new FairleadError("denied", `The credential plugin ${command} ${problem}.`);
}

/** Parses a plugin's output. Errors never quote it, which may hold a secret. */
function parseCredential(output: string, entry: ExecEntry): Credential {
  const answer = parseJson(output.trim());
  if (getText(answer, "kind") !== "ExecCredential" || getText(answer, "apiVersion") !== entry.apiVersion) {
    throw toPluginError(entry, `did not print an ExecCredential of ${entry.apiVersion} as JSON`);
  }
  const field = (name: string) => getText(answer, "status", name) || undefined;
  const [token, cert, key] = [field("token"), field("clientCertificateData"), field("clientKeyData")];
  const problem = token || cert || key ? checkKeyPair(cert, key) : "neither a token nor a client certificate";
  if (problem) throw toPluginError(entry, `gave ${problem}`);
  const expires = Date.parse(field("expirationTimestamp") ?? "") || undefined;
  return { authorization: token && `Bearer ${token}`, cert, key, expires };
}
