/** The calls of the OCI distribution API that read a repository. Whatever has a digest is checked against it. */
import { createHash, hash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { FairleadError, getMessage } from "../../../core/errors.ts";
import { getIn, getTexts, isFields, parseJson } from "../../../core/json.ts";
import { readBody } from "../http.ts";
import { MANIFEST_TYPES, type OciLayer, type OciManifest } from "./manifest.ts";
import { DIGEST } from "./reference.ts";
import { type RegistryTransport, resolveLink } from "./transport.ts";

/** A failure to learn what a registry holds, as opposed to a fault in what it holds. */
export class RegistryAccessError extends FairleadError {
  /** Whether the registry turned the request down. Most deny what they do not have. */
  readonly isDenied: boolean;

  constructor(message: string, isDenied = false) {
    super("input", message);
    this.isDenied = isDenied;
  }
}

const DENIALS = [400, 401, 403];
const MAX_TAG_PAGES = 1000;

/**
 * The manifest of a tag or a digest, or undefined if there is none. With the one that was seen last, it first asks only
 * whether that still stands, which registries do not count as a pull.
 */
export function fetchManifest(
  registry: RegistryTransport,
  reference: string,
  last?: OciManifest,
): Promise<OciManifest | undefined> {
  const isDigest = DIGEST.test(reference);
  const subject = `The ${isDigest ? "digest" : "tag"} ${reference} of ${registry.address}`;
  const [path, headers] = [`manifests/${reference}`, { accept: MANIFEST_TYPES.join(", ") }];
  return explainFailure(`${subject} cannot be looked up`, async () => {
    if (last) {
      const head = await registry.send(path, { method: "HEAD", headers }, async (answer) => answer);
      if (head.status === 404) return undefined;
      if (head.status === 200 && head.headers.get("docker-content-digest") === last.digest) return last;
    }
    return registry.send(path, { headers }, async (answer) => {
      if (answer.status === 404) return undefined;
      requireSuccess(answer.status, subject);
      const bytes = await readBody(answer.body);
      const stated = isDigest ? reference : (answer.headers.get("docker-content-digest") ?? "");
      const digest = computeDigest(DIGEST.test(stated) ? getAlgorithm(stated) : "sha256", bytes);
      if (DIGEST.test(stated) && digest !== stated) {
        throw new FairleadError("input", `The manifest that came from ${registry.address} does not match ${stated}.`);
      }
      const document = parseJson(bytes.toString());
      if (!isFields(document)) throw new Error("the answer is not a manifest");
      return { digest, document };
    });
  });
}

/** All tags, from every page. A repository that does not exist has none. */
export function listTags(registry: RegistryTransport): Promise<string[]> {
  const failure = `The tags of ${registry.address} cannot be listed`;
  return explainFailure(failure, async () => {
    const pages: string[][] = [];
    const seen = new Set<string>();
    for (let next: string | URL | undefined = "tags/list"; next; ) {
      if (seen.has(String(next)) || seen.size >= MAX_TAG_PAGES) {
        // It is no RegistryAccessError, since Helm would then be tried, and would follow the pages for ever.
        throw new FairleadError("input", `${failure}: the list has no end.`);
      }
      seen.add(String(next));
      next = await registry.send(next, {}, async ({ status, headers, body, url }): Promise<URL | undefined> => {
        if (status === 404 && pages.length === 0) return undefined;
        requireSuccess(status, registry.address);
        const page = parseJson(String(await readBody(body)));
        // With a page missing, a range would mean an older version.
        if (getIn(page, "tags") === undefined) throw new Error("the answer is not a list of tags");
        pages.push(getTexts(page, "tags"));
        const link = /<([^>]*)>[^,]*\brel="?next\b/i.exec(headers.get("link") ?? "")?.[1];
        return link === undefined ? undefined : resolveLink(link, url);
      });
    }
    return pages.flat();
  });
}

/** Saves a layer to a file. It takes no more than the size that the manifest states. */
export function downloadLayer(registry: RegistryTransport, { digest, size }: OciLayer, file: string): Promise<void> {
  async function* verify(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const sum = createHash(getAlgorithm(digest));
    let received = 0;
    for await (const chunk of chunks) {
      received += chunk.length;
      if (received > size) throw new Error(`it is longer than the ${size} bytes that the manifest states`);
      sum.update(chunk);
      yield chunk;
    }
    if (received < size) throw new Error(`it is cut off after ${received} of ${size} bytes`);
    if (!digest.endsWith(`:${sum.digest("hex")}`)) throw new Error("what came does not match that digest");
  }
  return explainFailure(`The layer ${digest} cannot be fetched`, () =>
    registry.send(`blobs/${digest}`, {}, async ({ status, body }) => {
      if (status !== 200) throw new Error(`the answer was ${status}`);
      await pipeline(verify(body), createWriteStream(file, { mode: 0o600 }));
    }),
  );
}

function requireSuccess(status: number, subject: string): void {
  if (DENIALS.includes(status)) {
    const message = `${subject} is not found, or denied: the registry answered ${status}. Check the name and the login.`;
    throw new RegistryAccessError(message, true);
  }
  if (status !== 200) throw new Error(`the answer was ${status}`);
}

async function explainFailure<T>(failure: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof FairleadError) throw error;
    // A failure to connect to each of a host's addresses has only a code.
    const cause = getMessage(error).trim() || (error as NodeJS.ErrnoException).code;
    throw new RegistryAccessError(`${failure}: ${cause}.`);
  }
}

function getAlgorithm(digest: string): string {
  return digest.slice(0, digest.indexOf(":"));
}

function computeDigest(algorithm: string, bytes: Buffer): string {
  return `${algorithm}:${hash(algorithm, bytes)}`;
}
