/** A plugin in a sidecar, which argocd-cmp-server serves on a Unix socket. */
import { basename, join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { Limiter } from "../../../core/limiter.ts";
import { MASK } from "../../../core/redact.ts";
import { describeSizeLimit, MAX_INPUT_BYTES } from "../../parse/context.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";
import { findSecretsInYaml } from "../secrets.ts";
import { openRepoArchive } from "./archive.ts";
import { locateSource } from "./files.ts";
import { createTimeoutError, getTimeLimit, isNoMatch, type Plugin, type PluginEnv } from "./plugin.ts";
import { callSidecar, type SidecarFailure, type SidecarReplies, type SidecarUpload } from "./protocol.ts";

type SourceUpload = Omit<SidecarUpload, "env">;

/** How many calls of one kind a sidecar has at once. It starts commands for every call, however many there are. */
const AT_ONCE = 8;
/** By socket and call, so that slow renders hold up neither discovery nor another plugin. */
const LIMITERS = new Map<string, Limiter>();

/** A sidecar ends its commands this much before the deadline, at most, so as to have time to say so. */
const DEADLINE_MARGIN = 200;

/** A sidecar sends its error in a header. Node's HTTP/2 drops one of more than 64 KiB, and the call then never ends. */
const SEE_LOG = "If it failed with a very long message, only its sidecar's log has that.";

const NO_GIT_CREDS = "asks for the repository's credentials with provideGitCreds, which is not supported";

export function openSidecar(
  name: string,
  socket: string,
  getUpload: () => Promise<SourceUpload>,
  workspace: Workspace,
): Plugin {
  const { context, tenant } = workspace;
  const timeLimit = getTimeLimit(context);
  const maxBytes = tenant?.maxBytes ?? MAX_INPUT_BYTES;
  const call = async <Name extends keyof SidecarReplies>(method: Name, env?: PluginEnv) => {
    const upload = env && { ...(await getUpload()), env };
    return getLimiter(`${socket} ${method}`).run("bulk", context.signal, async () => {
      const deadline = timeLimit > 0 ? Date.now() + timeLimit : Number.POSITIVE_INFINITY;
      const result = await callSidecar(method, upload, { socket, deadline, maxBytes, signal: context.signal });
      if ("reply" in result) return result;
      const { reason, details } = result.failure;
      if (reason === "timeout" || Date.now() > deadline - DEADLINE_MARGIN)
        throw createTimeoutError(name, timeLimit, SEE_LOG);
      if (reason === "unreachable") throw createUnreachableError(name, socket, details);
      if (reason === "refused") return result;
      throw new FairleadError("input", `The plugin ${name} gave too much: ${describeSizeLimit(maxBytes)}`);
    });
  };
  const checkConfiguration = async () => {
    const result = await call("CheckPluginConfiguration");
    if ("reply" in result) return result.reply;
    return refuse(`The plugin ${name} did not tell its configuration`, result.failure, workspace);
  };
  return {
    name,
    async match(env) {
      if (!(await checkConfiguration()).hasDiscovery) return undefined;
      const result = await call("MatchRepository", env);
      if ("reply" in result) return result.reply.isSupported;
      if (hasFoundNothing(result.failure)) return false;
      return refuse(`The discovery of the plugin ${name} failed`, result.failure, workspace);
    },
    async generate(env) {
      const { wantsGitCreds } = await checkConfiguration();
      if (wantsGitCreds) workspace.warn(`The plugin ${name} ${NO_GIT_CREDS}.`);
      const result = await call("GenerateManifest", env);
      if ("reply" in result) return result.reply.manifests.join("\n---\n");
      const remark = wantsGitCreds ? `, which ${NO_GIT_CREDS},` : "";
      return refuse(`The plugin ${name}${remark} failed`, result.failure, workspace);
    },
  };
}

function getLimiter(key: string): Limiter {
  const limiter = LIMITERS.get(key) ?? new Limiter(AT_ONCE);
  LIMITERS.set(key, limiter);
  return limiter;
}

/** What a sidecar is sent, apart from the variables. */
export async function prepareUpload(job: RenderJob): Promise<SourceUpload> {
  const archive = await openRepoArchive(job);
  const { root, appPath } = await locateSource(archive, job.dir);
  return { appName: basename(join(root, appPath)), appPath, archive };
}

/** Whether a discovery command has only said no. The sidecar reports that as an error, whose text alone has the status. */
function hasFoundNothing({ details }: SidecarFailure): boolean {
  const [, status, stderr = ""] = /error running find command: `.*?` failed exit status (\d+)(.*)/s.exec(details) ?? [];
  return status !== undefined && isNoMatch(Number(status), stderr);
}

function createUnreachableError(name: string, socket: string, details: string): FairleadError {
  const why = details.includes("EACCES")
    ? "Its sidecar must run as the same user as the controller."
    : "Its sidecar may be restarting, or have run out of memory.";
  return new FairleadError("failed", `The plugin ${name} does not answer at ${socket}. ${why}`);
}

/** Throws what a sidecar has answered, which holds its command's standard error, and so is redacted as that is. */
function refuse(failure: string, { details }: SidecarFailure, workspace: Workspace): never {
  const stderr = details
    // Each call has a folder of its own, and the same failure should read the same.
    .replace(/[^\s"'`=]*\/_cmp_server\/[\da-f-]{36}\/?/g, "")
    // It quotes the whole of an object that has no kind.
    .replace(/(is missing in ').*/s, `$1${MASK}'`);
  for (const secret of findSecretsInYaml(stderr)) workspace.hide(secret);
  return workspace.requireOutput({ ok: false, stdout: "", stderr }, failure) as never;
}
