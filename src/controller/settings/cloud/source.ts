/**
 * Logs in to EKS, GKE and AKS. The vendors' libraries read the environment and keep what they find, so each login has a
 * process of its own: a Secret's variables reach nothing else, and the controller never loads those libraries.
 */

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { FairleadError } from "../../../core/errors.ts";
import { getNumber, getText, parseJson } from "../../../core/json.ts";
import { Limiter } from "../../../core/limiter.ts";
import { createValueRedactor } from "../../../core/redact.ts";
import { MINUTE, SECOND } from "../../../core/units.ts";
import type { EnvVars } from "../../../kube/kubeconfig/server.ts";
import type { CredentialSource } from "../../../kube/rest-config.ts";
import { AUTH_COMMAND, type CloudRequest } from "./request.ts";

const CLOUD_NAMES = { aws: "AWS", gcp: "Google Cloud", azure: "Azure" };
const SECRET_VARIABLE = /SECRET|PASSWORD|TOKEN$|_KEY(_ID)?$/i;
const LONGEST_QUOTE = 400;

/** A fleet's clusters all log in when the controller starts, and each process takes tens of megabytes. */
const LOGINS = new Limiter(4);
/** A login that lasts this long gives its place to the next, so that a service that hangs holds up no other cluster. */
const SLOW_AFTER = 10 * SECOND;

/** Whether Fairlead stands in for this command. Argo CD's own program is used where it has been installed. */
export function isBuiltInCommand(command: string, { PATH = "" }: EnvVars): boolean {
  if (basename(command) !== AUTH_COMMAND) return false;
  const paths = command === AUTH_COMMAND ? PATH.split(delimiter).map((folder) => join(folder, command)) : [command];
  return !paths.some(existsSync);
}

/** `program` is main.ts as it is built, which lies beside the rest of the bundle. */
export function createCloudSource(
  request: CloudRequest,
  env: EnvVars,
  program = new URL("./cloud-login.js", import.meta.url),
): CredentialSource {
  return async (signal) => {
    const leave = await LOGINS.enter(signal);
    const timer = setTimeout(leave, SLOW_AFTER);
    const answer = await runLogin(fileURLToPath(program), request, env, signal).finally(() => {
      clearTimeout(timer);
      leave();
    });
    signal.throwIfAborted();
    const token = getText(answer, "token");
    if (token) return { authorization: `Bearer ${token}`, expires: toRenewalTime(getNumber(answer, "expires")) };
    const secrets = Object.entries(env).flatMap(([name, value]) => (value && SECRET_VARIABLE.test(name) ? value : []));
    const why = createValueRedactor(secrets)(getText(answer, "error") ?? "it gave no token");
    const quote = why.replace(/\s+/g, " ").trim().slice(0, LONGEST_QUOTE).replace(/\.$/, "");
    throw new FairleadError("denied", `The login to ${CLOUD_NAMES[request.cloud]} failed: ${quote}.`);
  };
}

/** Runs the program. Its standard error is dropped, as a library that is told to debug prints tokens there. */
function runLogin(program: string, request: CloudRequest, env: EnvVars, signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => {
    // The AWS library for Node does not read this variable, as those for other languages do.
    const authorities = (request.cloud === "aws" && env.AWS_CA_BUNDLE) || env.NODE_EXTRA_CA_CERTS;
    const set = Object.entries({ ...env, NODE_EXTRA_CA_CERTS: authorities }).filter(([, value]) => value);
    const options = { env: Object.fromEntries(set), signal, killSignal: "SIGKILL" } as const;
    execFile(process.execPath, [program, JSON.stringify(request)], options, (error, output) => {
      const answer = parseJson(output.slice(output.lastIndexOf("\n") + 1));
      resolve(answer ?? { error: `its process ended with ${error?.signal ?? error?.code ?? 0}` });
    }).stdin?.end();
  });
}

/** A little before a token expires, so that none does on its way to the server. */
function toRenewalTime(expires: number | undefined): number | undefined {
  return expires && expires - Math.min(MINUTE, (expires - Date.now()) / 2);
}
