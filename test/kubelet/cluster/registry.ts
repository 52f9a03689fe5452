import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { GO_ARCH } from "../../../src/sandbox/binaries.ts";
import { parseImage, SANDBOX_REGISTRY, type SimulatedImage } from "../../../src/sandbox/node/image.ts";
import { buildCommand } from "./scripts.ts";

const OCI = "application/vnd.oci.image";
const ROUTE = /^\/v2\/(.+)\/(?:manifests|blobs)\/([^/]+)$/;
/** The user of every image but those tagged `root`. */
const NOBODY = "65534";

interface Blob {
  readonly mediaType: string;
  readonly digest: string;
  readonly content: Buffer;
}

/** The one layer of every image: BusyBox with all its commands, and a folder that any user may write. */
async function packLayer(busybox: string): Promise<Buffer> {
  const tar = pack();
  tar.entry({ name: "bin", type: "directory", mode: 0o755 });
  tar.entry({ name: "tmp", type: "directory", mode: 0o1777 });
  tar.entry({ name: "bin/busybox", mode: 0o755 }, await readFile(busybox));
  const commands = execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n");
  for (const name of commands.filter((each) => each !== "busybox")) {
    tar.entry({ name: `bin/${name}`, type: "symlink", linkname: "busybox" });
  }
  tar.finalize();
  return buffer(tar);
}

/** The status with which a pull is refused, this long after the first one. */
function findRefusal({ fault, lasts }: SimulatedImage, elapsed: number): number | undefined {
  if (elapsed >= lasts) return undefined;
  if (fault === "missing" || fault === "late") return 404;
  if (fault === "flaky") return 503;
  return fault === "denied" ? 401 : undefined;
}

/** Makes each image when it is first asked for. */
class Images {
  readonly #blobs = new Map<string, Blob>();
  readonly #firstPulls = new Map<string, number>();
  readonly #layer: Blob;

  constructor(layer: Buffer) {
    this.#layer = this.#store(`${OCI}.layer.v1.tar`, layer);
  }

  /** What a tag or a digest names, or the status of a refusal. */
  find(repository: string, reference: string): Blob | number {
    if (reference.includes(":")) return this.#blobs.get(reference) ?? 404;
    const image = parseImage(`${repository}:${reference}`);
    if (typeof image === "string") return 400;
    const firstPull = this.#firstPulls.get(image.reference) ?? Date.now();
    this.#firstPulls.set(image.reference, firstPull);
    return findRefusal(image, Date.now() - firstPull) ?? this.#build(image);
  }

  #build(image: SimulatedImage): Blob {
    const describe = ({ mediaType, digest, content }: Blob) => ({ mediaType, digest, size: content.length });
    const config = this.#store(`${OCI}.config.v1+json`, {
      os: "linux",
      architecture: GO_ARCH,
      rootfs: { type: "layers", diff_ids: [this.#layer.digest] },
      config: {
        Cmd: buildCommand(image),
        Env: ["PATH=/bin"],
        User: image.fault === "root" ? "0" : NOBODY,
        // A kubelet reports an image by any one of the names that share its digest.
        Labels: { reference: image.reference },
      },
    });
    const mediaType = `${OCI}.manifest.v1+json`;
    const layers = [describe(this.#layer)];
    return this.#store(mediaType, { schemaVersion: 2, mediaType, config: describe(config), layers });
  }

  #store(mediaType: string, value: Buffer | object): Blob {
    const content = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    const blob = { mediaType, content, digest: `sha256:${createHash("sha256").update(content).digest("hex")}` };
    this.#blobs.set(blob.digest, blob);
    return blob;
  }
}

/** Serves every image there is on loopback, with the faults of the sandbox's tags. Resolves with its URL. */
export async function serveRegistry(busybox: string, signal: AbortSignal): Promise<string> {
  const images = new Images(await packLayer(busybox));
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://registry");
    const [, path, reference] = ROUTE.exec(pathname) ?? [];
    // containerd tells a mirror which registry it stands in for.
    const domain = searchParams.get("ns") ?? SANDBOX_REGISTRY;
    const found = path && reference ? images.find(`${domain}/${path}`, reference) : 404;
    if (typeof found === "number") return void response.writeHead(found).end();
    const { mediaType, digest, content } = found;
    const headers = { "content-type": mediaType, "content-length": content.length, "docker-content-digest": digest };
    response.writeHead(200, headers).end(content);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, signal }), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
