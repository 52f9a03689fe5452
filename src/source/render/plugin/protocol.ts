/** A client for as much of argocd-cmp-server's gRPC service as a render needs. Only numbers and names are on the wire. */
import { createReadStream } from "node:fs";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type CallOptions, Client, credentials, type requestCallback, status } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import { onAbort } from "../../../core/abort.ts";
import type { RepoArchive } from "./archive.ts";
import type { PluginEnv } from "./plugin.ts";

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Variable { string name = 1; string value = 2; }
  message Header { string appName = 1; string appPath = 2; string checksum = 3; int64 size = 4; repeated Variable env = 5; }
  message Piece { bytes chunk = 1; }
  message Request { oneof part { Header header = 1; Piece piece = 2; } }

  message CheckPluginConfiguration { bool hasDiscovery = 1; bool wantsGitCreds = 2; }
  message MatchRepository { bool isSupported = 1; }
  message GenerateManifest { repeated string manifests = 1; }
`);

/** The reply to each call. Its message above has the call's name. */
export interface SidecarReplies {
  readonly CheckPluginConfiguration: { readonly hasDiscovery: boolean; readonly wantsGitCreds: boolean };
  readonly MatchRepository: { readonly isSupported: boolean };
  readonly GenerateManifest: { readonly manifests: readonly string[] };
}

/** What every call but `CheckPluginConfiguration` sends. */
export interface SidecarUpload {
  readonly appName: string;
  readonly appPath: string;
  readonly archive: RepoArchive;
  readonly env: PluginEnv;
}

export interface SidecarCallOptions {
  /** The socket's absolute path. */
  readonly socket: string;
  /** In milliseconds since the epoch. The sidecar is told it, and ends its commands by then. */
  readonly deadline: number;
  readonly maxBytes: number;
  readonly signal: AbortSignal | undefined;
}

export interface SidecarFailure {
  /** `refused` is the sidecar's own answer. The others are what became of the call. */
  readonly reason: "refused" | "unreachable" | "timeout" | "too-large";
  readonly details: string;
}

const REASONS: Partial<Record<status, SidecarFailure["reason"]>> = {
  [status.UNAVAILABLE]: "unreachable",
  [status.CANCELLED]: "unreachable",
  [status.DEADLINE_EXCEEDED]: "timeout",
  [status.RESOURCE_EXHAUSTED]: "too-large",
};

/** Makes one call on a connection of its own, so that a sidecar which has come back is not kept waiting by a back-off. */
export async function callSidecar<Name extends keyof SidecarReplies>(
  name: Name,
  upload: SidecarUpload | undefined,
  { socket, deadline, maxBytes, signal }: SidecarCallOptions,
): Promise<{ readonly reply: SidecarReplies[Name] } | { readonly failure: SidecarFailure }> {
  const client = new Client(`unix:${socket}`, credentials.createInsecure(), {
    "grpc.max_receive_message_length": maxBytes,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
    "grpc.use_local_subchannel_pool": 1,
  });
  let unlink = () => {};
  try {
    return await new Promise((resolve, reject) => {
      const call = startCall<SidecarReplies[Name]>(client, name, { deadline }, (error, reply) => {
        if (reply) resolve({ reply });
        else
          resolve({ failure: { reason: (error && REASONS[error.code]) ?? "refused", details: error?.details ?? "" } });
        // A sidecar may answer before it has read everything.
        call.destroy();
      });
      const stop = (reason: unknown): void => {
        reject(reason);
        call.cancel();
      };
      unlink = onAbort(signal, stop);
      pipeline(upload ? toRequests(upload) : [{}], call).catch(stop);
    });
  } finally {
    unlink();
    client.close();
  }
}

/** Starts a call. On the wire, one that takes a single empty message is a stream of that one. */
function startCall<Reply>(
  client: Client,
  name: string,
  options: CallOptions,
  onEnd: requestCallback<Reply>,
): Writable & { cancel(): void } {
  const [request, reply] = [root.lookupType("Request"), root.lookupType(name)];
  return client.makeClientStreamRequest(
    `/plugin.ConfigManagementPluginService/${name}`,
    (message: object) => Buffer.from(request.encode(request.fromObject(message)).finish()),
    (bytes) => reply.toObject(reply.decode(bytes), { defaults: true }) as Reply,
    options,
    onEnd,
  );
}

async function* toRequests({ appName, appPath, archive: { file, checksum, size }, env }: SidecarUpload) {
  const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
  yield { header: { appName, appPath, checksum, size, env: variables } };
  for await (const chunk of createReadStream(file)) yield { piece: { chunk } };
}
