import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { SECOND } from "../../resource/duration.ts";
import { FairleadError, messageOf } from "../../resource/errors.ts";
import { INSTALLED, type Installation, KUBERNETES_MINOR, succeeded } from "./programs.ts";

const KUBERNETES_VERSION = `v${KUBERNETES_MINOR}.3`;
const ETCD_VERSION = "v3.6.5";
const SILENCE_LIMIT = 30 * SECOND;

export const GO_ARCH = { x64: "amd64", ppc64: "ppc64le" }[process.arch as string] ?? process.arch;

export interface Releases {
  /** The URL of a folder that has each program, and beside it its checksum as `NAME.sha256`. */
  readonly kubernetes: string;
  /** The URL of a `.tar.gz` that has a `SHA256SUMS` beside it. */
  readonly etcd: string;
}

/** Kubernetes releases its servers for Linux only. */
export function officialReleases(): Releases | undefined {
  if (process.platform !== "linux") return undefined;
  return {
    kubernetes: `https://dl.k8s.io/release/${KUBERNETES_VERSION}/bin/linux/${GO_ARCH}`,
    etcd: `https://github.com/etcd-io/etcd/releases/download/${ETCD_VERSION}/etcd-${ETCD_VERSION}-linux-${GO_ARCH}.tar.gz`,
  };
}

export async function installFromReleases(releases: Releases, installation: Installation): Promise<void> {
  const { workspace, target, env, onProgress, signal } = installation;
  for (const [index, name] of INSTALLED.entries()) {
    onProgress(`Downloading ${name} (${index + 1} of ${INSTALLED.length}, once only)`);
    const program = join(target, "bin", name);
    if (name !== "etcd") {
      const url = `${releases.kubernetes}/${name}`;
      await downloadChecked(url, `${url}.sha256`, program, signal);
      continue;
    }
    const archive = join(workspace.path, "etcd.tar.gz");
    await downloadChecked(releases.etcd, new URL("SHA256SUMS", releases.etcd).href, archive, signal);
    const member = `${basename(releases.etcd, ".tar.gz")}/etcd`;
    await succeeded(workspace.run("tar", "tar", ["-xzf", archive, member], env), signal);
    await rename(join(workspace.path, member), program);
  }
}

async function downloadChecked(url: string, checksumUrl: string, file: string, signal?: AbortSignal): Promise<void> {
  const listing: Uint8Array[] = [];
  for await (const chunk of download(checksumUrl, signal)) listing.push(chunk);
  const expected = checksumIn(Buffer.concat(listing).toString(), basename(url));
  if (!expected) throw new FairleadError("failed", `${checksumUrl} has no checksum for ${basename(url)}`);

  const hash = createHash("sha256");
  async function* hashed() {
    for await (const chunk of download(url, signal)) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, createWriteStream(file, { mode: 0o755 }));
  const actual = hash.digest("hex");
  if (actual !== expected) throw new FairleadError("failed", `${url} has the checksum ${actual}, not ${expected}`);
}

/** A listing is a bare checksum, or lines of a checksum and a file's name. */
function checksumIn(listing: string, file: string): string | undefined {
  for (const [, checksum, name] of listing.matchAll(/^([0-9a-f]{64})(?: +\*?(\S+))?\s*?$/gm)) {
    if (name === undefined || name === file) return checksum;
  }
  return undefined;
}

/** A slow line may take as long as it needs, but a silent one is given up. */
async function* download(url: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(new Error("no answer")), SILENCE_LIMIT);
  try {
    const response = await fetch(url, { signal: AbortSignal.any([silence.signal, ...(signal ? [signal] : [])]) });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    for await (const chunk of response.body) {
      timer.refresh();
      yield chunk;
    }
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new FairleadError("failed", `${url}: ${messageOf(cause)}`, { cause: error });
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}
