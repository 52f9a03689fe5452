import { SECOND } from "../../core/units.ts";

const PLAIN_FAULTS = ["missing", "denied", "crash", "brief", "oom", "unready", "root", "noexec"] as const;
const TIMED_FAULTS = ["late", "flaky", "crash", "slow"] as const;

export interface SimulatedImage {
  readonly domain: string;
  readonly path: string;
  readonly tag: string;
  /** In full, as containerd names it. */
  readonly reference: string;
  /** How it misbehaves. */
  readonly fault?: (typeof PLAIN_FAULTS | typeof TIMED_FAULTS)[number];
  /** For how long the fault holds: the N in its tag, or for ever. */
  readonly lasts: number;
}

export const SANDBOX_REGISTRY = "sandbox.invalid";

// The grammar of the distribution project's image references.
const LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
const DOMAIN = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*|\\[[a-fA-F0-9:]+\\])(?::\\d+)?$`);
const PATH = /^[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*$/;
const SUFFIX =
  /^(?::(\w[\w.-]{0,127}))?(?:@([A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*):([0-9a-fA-F]{32,}))?$/;
const DIGEST_LENGTHS: Readonly<Record<string, number>> = { sha256: 64, sha384: 96, sha512: 128 };
const MAX_PATH_LENGTH = 255;

/** The image, or the parser's words for what is wrong with its name. */
export function parseImage(text: string): SimulatedImage | string {
  const [domain, rest] = splitDomain(text);
  const [name = ""] = rest.split(":");
  if (name !== name.toLowerCase()) return `invalid reference format: repository name (${name}) must be lowercase`;
  const [path = ""] = rest.split(/[:@]/);
  const suffix = SUFFIX.exec(rest.slice(path.length));
  if (!suffix || !PATH.test(path) || !(DOMAIN.test(domain) || PATH.test(domain))) return "invalid reference format";
  if (path.length > MAX_PATH_LENGTH) return `repository name must not be more than ${MAX_PATH_LENGTH} characters`;

  const [, tag = "latest", algorithm, hex = ""] = suffix;
  if (algorithm) {
    if (!Object.hasOwn(DIGEST_LENGTHS, algorithm)) return "unsupported digest algorithm";
    if (hex.length !== DIGEST_LENGTHS[algorithm]) return "invalid checksum digest length";
    if (hex !== hex.toLowerCase()) return "invalid checksum digest format";
  }
  const reference = `${domain}/${path}${algorithm ? `@${algorithm}:${hex}` : `:${tag}`}`;
  return { domain, path, tag, reference, ...parseFault(domain === SANDBOX_REGISTRY ? tag : "") };
}

function splitDomain(text: string): [domain: string, rest: string] {
  const [first = "", ...others] = text.split("/");
  const isDomain = others.length > 0 && (first === "localhost" || /[.:A-Z]/.test(first));
  const [domain, rest] = isDomain ? [first, others.join("/")] : ["docker.io", text];
  return [domain, domain === "docker.io" && !rest.includes("/") ? `library/${rest}` : rest];
}

function parseFault(tag: string): Pick<SimulatedImage, "fault" | "lasts"> {
  const [, word, seconds] = /^([a-z]+)-(\d+(?:\.\d+)?)$/.exec(tag) ?? [];
  const timed = TIMED_FAULTS.find((fault) => fault === word);
  if (timed) return { fault: timed, lasts: Number(seconds) * SECOND };
  return { fault: PLAIN_FAULTS.find((fault) => fault === tag), lasts: Number.POSITIVE_INFINITY };
}

/** What containerd reports of a pull this long after the first one, if it fails. */
export function findPullError(image: SimulatedImage, elapsed: number): string | undefined {
  const { domain, path, tag, reference, fault, lasts } = image;
  if (elapsed >= lasts) return undefined;
  const unresolved = `failed to pull and unpack image "${reference}": failed to resolve reference "${reference}"`;
  // The kubelet drops this prefix when the code is Unknown, as it is for the other two.
  const notFound = `rpc error: code = NotFound desc = ${unresolved}: ${reference}: not found`;
  const errors: Partial<Record<string, string>> = {
    missing: notFound,
    late: notFound,
    flaky: `${unresolved}: unexpected status from HEAD request to https://${domain}/v2/${path}/manifests/${tag}: 503 Service Unavailable`,
    denied: `${unresolved}: pull access denied, repository does not exist or may require authorization: server message: insufficient_scope: authorization failed`,
  };
  return fault && errors[fault];
}
