/** Sends requests to one repository of a registry: with its login, its certificates and its proxy, and through redirects. */
import { readdir, readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { rootCertificates } from "node:tls";
import { FairleadError } from "../../../core/errors.ts";
import type { RepositoryCredentials } from "../../source.ts";
import { DOCKER_HUB_HOSTS, isLoopbackRegistry, parseRemoteUrl } from "../../url.ts";
import type { ProgramEnv } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { type HttpAnswer, type HttpRequest, readBody, streamRequest } from "../http.ts";
import { answerChallenge } from "./auth.ts";
import { hasLogin, type RegistryLogin, readUserLogin } from "./logins.ts";

/** An answer, with the URL that gave it. */
export type RegistryAnswer = HttpAnswer & { readonly url: URL };

type AnswerReader<T> = (answer: RegistryAnswer) => Promise<T>;

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 10;
const NOT_TLS = /WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/;

export class RegistryTransport {
  /** The repository's `oci://` URL, without credentials. */
  readonly address: string;
  readonly #host: string;
  readonly #name: string;
  readonly #credentials: RepositoryCredentials;
  readonly #workspace: Workspace;
  #origin: string;
  #authorization: string | undefined;
  #login: RegistryLogin | undefined;
  #authorities: Promise<string[]> | undefined;

  constructor(repoURL: string, credentials: RepositoryCredentials | undefined, workspace: Workspace) {
    const { url, ...login } = parseRemoteUrl(repoURL);
    const { host, pathname, search, hash } = new URL(url);
    this.address = url;
    this.#host = host;
    this.#name = pathname.slice(1);
    if (!URL.canParse(`https://${host}`) || search || hash || !/^(?:\/[\w.-]+)*$/.test(pathname)) {
      throw new FairleadError("input", "An OCI URL has the form oci://registry.example.com/team/name.");
    }
    this.#credentials = { ...credentials, ...login };
    this.#workspace = workspace;
    const server = DOCKER_HUB_HOSTS.includes(host.toLowerCase()) ? "registry-1.docker.io" : host;
    this.#origin = new URL(`${credentials?.plainHttp ? "http" : "https"}://${server}`).origin;
  }

  /** Asks for a URL, or for a path within the repository such as `tags/list`, and logs in if that is refused. */
  async send<T>(target: string | URL, request: HttpRequest, read: AnswerReader<T>): Promise<T> {
    const first = await this.#sendAuthorized(target, request, async (answer) => {
      // A host that the registry redirects to may not ask for the login.
      if (answer.status !== 401 || answer.url.origin !== this.#origin) return { result: await read(answer) };
      return { challenge: { header: answer.headers.get("www-authenticate") ?? "", url: answer.url, name: this.#name } };
    });
    if (!first.challenge) return first.result;
    const { tenant, env, context } = this.#workspace;
    const mayUseUsers = !tenant && !hasLogin(this.#credentials);
    this.#login ??= mayUseUsers ? await readUserLogin(this.#host, env, context.signal) : this.#credentials;
    this.#authorization = await answerChallenge(first.challenge, this.#login, (url, tokenRequest) =>
      this.#follow(url, tokenRequest, async ({ status, body }) => ({ status, text: String(await readBody(body)) })),
    );
    return this.#sendAuthorized(target, request, read);
  }

  async #sendAuthorized<T>(target: string | URL, request: HttpRequest, read: AnswerReader<T>): Promise<T> {
    const url = typeof target === "string" ? new URL(`${this.#origin}/v2/${this.#name}/${target}`) : target;
    const authorization = url.origin === this.#origin ? this.#authorization : undefined;
    const headers = { ...request.headers, ...(authorization && { authorization }) };
    try {
      return await this.#follow(url, { ...request, headers }, read);
    } catch (error) {
      // As with Docker, a registry on this machine may go without TLS.
      const mayBePlain = isLoopbackRegistry(this.address) && this.#origin.startsWith("https:");
      if (!mayBePlain || !NOT_TLS.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      this.#origin = new URL(`http://${this.#host}`).origin;
      return this.#sendAuthorized(target, request, read);
    }
  }

  /** Follows redirects. The login goes only to the origin that it was meant for, and a body is never sent on. */
  async #follow<T>(start: URL, request: HttpRequest, read: AnswerReader<T>): Promise<T> {
    const { env, context } = this.#workspace;
    const { authorization: _login, ...anonymous } = request.headers ?? {};
    let url = start;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const headers = url.origin === start.origin ? request.headers : anonymous;
      const credentials = { ...this.#credentials, ca: await this.#readAuthorities(url) };
      const options = { credentials, env, signal: context.signal };
      const step = await streamRequest(url, { ...request, headers }, options, async (answer) => {
        const location = REDIRECTS.includes(answer.status) && !request.body && answer.headers.get("location");
        return location ? { next: resolveLink(location, url) } : { result: await read({ ...answer, url }) };
      });
      if (!step.next) return step.result;
      url = step.next;
    }
    throw new Error(`the registry redirects more than ${MAX_REDIRECTS} times`);
  }

  /** The authorities to trust for a URL. A registry that has its own may still keep its layers with a public host. */
  async #readAuthorities({ origin, protocol }: URL): Promise<string | undefined> {
    const { ca } = this.#credentials;
    if (protocol !== "https:" || (ca && origin === this.#origin)) return ca;
    this.#authorities ??= readEnvAuthorities(this.#workspace.env);
    const added = [...(ca ? [ca] : []), ...(await this.#authorities)];
    return added.length > 0 ? [...added, ...rootCertificates].join("\n") : undefined;
  }
}

/** Where a redirect or a link leads. No error quotes it, since such a URL is often signed. */
export function resolveLink(link: string, from: URL): URL {
  const url = URL.canParse(link, from.href) ? new URL(link, from) : undefined;
  if (url && [from.protocol, "https:"].includes(url.protocol)) return url;
  throw new Error("the registry refers to an address that is not valid, or that does not use TLS");
}

/** The authorities that the environment names for Helm, which Node does not read, and for Node itself. */
async function readEnvAuthorities(env: ProgramEnv): Promise<string[]> {
  const folders = env.SSL_CERT_DIR?.split(delimiter).filter(Boolean) ?? [];
  const list = async (folder: string) => (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
  const files = [env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS, ...(await Promise.all(folders.map(list))).flat()];
  const texts = await Promise.all(files.map((file) => (file ? readFile(file, "utf8").catch(() => "") : "")));
  return [...new Set(texts)].filter((text) => text.includes("-----BEGIN CERTIFICATE-----"));
}
