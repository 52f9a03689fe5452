/** What a Git host's request means. */
import { createHmac, hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { getNumber, getText } from "../../core/json.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { PushEvent } from "../repo/types.ts";

export interface HttpAnswer {
  readonly status: number;
  /** The body, which repeats nothing of the request. */
  readonly text: string;
  readonly push?: PushEvent;
}

const MAX_URL_LENGTH = 1000;

const sign = (secret: string, body: Buffer): string => createHmac("sha256", secret).update(body).digest("hex");

const GITHUB_PAYLOAD = {
  events: ["push", "pull_request", "repository"],
  repository: "repository",
  pathField: "full_name",
  urlFields: ["clone_url", "ssh_url", "html_url"],
} as const;

/** Gitea sends the headers of Gogs and GitHub too, so its users may have put its secret under either name. */
const GITEA = {
  ...GITHUB_PAYLOAD,
  provider: "gitea",
  secrets: ["gitea", "gogs", "github"],
  computeProof: sign,
} as const;

const GIT_HOSTS = [
  { ...GITEA, eventHeader: "x-gitea-event", proofHeader: "x-gitea-signature" },
  { ...GITEA, eventHeader: "x-gogs-event", proofHeader: "x-gogs-signature" },
  {
    ...GITHUB_PAYLOAD,
    provider: "github",
    secrets: ["github"],
    eventHeader: "x-github-event",
    proofHeader: "x-hub-signature-256",
    computeProof: (secret: string, body: Buffer) => `sha256=${sign(secret, body)}`,
  },
  {
    provider: "gitlab",
    secrets: ["gitlab"],
    eventHeader: "x-gitlab-event",
    proofHeader: "x-gitlab-token",
    computeProof: (secret: string) => secret,
    events: ["Push Hook", "Tag Push Hook", "Merge Request Hook"],
    repository: "project",
    pathField: "path_with_namespace",
    urlFields: ["git_http_url", "git_ssh_url", "web_url"],
  },
] as const;

/**
 * Verifies a webhook, and finds the repository that it is about. `readBody` is not called for a request that its headers rule out, and
 * gives an answer in place of a body that it refuses.
 */
export async function answerWebhook(
  headers: IncomingHttpHeaders,
  readBody: () => Promise<Buffer | HttpAnswer>,
  secretOf: ControllerSettings["webhookSecret"],
): Promise<HttpAnswer> {
  const host = GIT_HOSTS.find(({ eventHeader }) => headers[eventHeader] !== undefined);
  if (!host) return { status: 400, text: "This is not a webhook from GitHub, GitLab or Gitea." };
  const secrets = host.secrets.flatMap((name) => secretOf(name) || []);
  if (secrets.length === 0)
    return { status: 403, text: `The Secret argocd-secret has no webhook.${host.provider}.secret.` };
  const proof = headers[host.proofHeader];
  if (typeof proof !== "string") return { status: 401, text: `The request has no ${host.proofHeader} header.` };
  const body = await readBody();
  if (!Buffer.isBuffer(body)) return body;
  if (!secrets.some((secret) => isTimingSafeEqual(proof, host.computeProof(secret, body)))) {
    return { status: 401, text: `The ${host.proofHeader} header does not match the secret.` };
  }
  const event = headers[host.eventHeader];
  if (event === "ping") return { status: 200, text: "pong" };
  if (!host.events.some((name) => name === event))
    return { status: 200, text: "Ignored: this is not a push or a pull request." };
  const payload = parsePayload(body.toString(), headers["content-type"]);
  if (payload === undefined) return { status: 400, text: "The payload is not JSON." };
  const urls = host.urlFields
    .map((field) => getText(payload, host.repository, field) ?? "")
    .filter((url) => url !== "" && url.length <= MAX_URL_LENGTH)
    .map(withoutCredentials);
  if (urls.length === 0) return { status: 400, text: "The payload names no repository." };
  const path = getText(payload, host.repository, host.pathField)?.slice(0, MAX_URL_LENGTH);
  const id = getNumber(payload, host.repository, "id");
  const repository = path ? { provider: host.provider, path, id } : undefined;
  return { status: 202, text: "Accepted.", push: { urls, repository } };
}

/** Compares in constant time. Hashing first hides the secret's length too. */
function isTimingSafeEqual(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}

function parsePayload(text: string, contentType = ""): unknown {
  const isForm = contentType.toLowerCase().startsWith("application/x-www-form-urlencoded");
  try {
    return JSON.parse((isForm ? new URLSearchParams(text).get("payload") : undefined) ?? text);
  } catch {
    return undefined;
  }
}
