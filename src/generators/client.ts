/** Sends the queries of all sets in one process to their hosts and plugins. */
import type { RemoteAnswers, RemoteQuery, ScmQuery } from "../argo/appset/generators/remote.ts";
import { type Fields, getIn, isFields, toDigest } from "../core/json.ts";
import { SECOND } from "../core/units.ts";
import { type ScmAnswer, ScmApi } from "../scm/api.ts";
import type { ScmEnv } from "../scm/environment.ts";
import { hasStatus } from "../scm/errors.ts";
import { EtagCache } from "../scm/etag-cache.ts";
import { ensureAppToken, forgetAppToken, hasGitHubApp } from "../source/fetch/git/github-app.ts";
import type { Connection } from "./connection.ts";
import { answerScmQuery, DIALECTS } from "./hosts/answer.ts";
import { RateLimits } from "./rate-limits.ts";

export interface SharedAnswer<T> {
  /** When the first request for it was sent, by `performance.now()`. */
  readonly askedAt: number;
  readonly answer: Promise<T>;
}

/** How long an answer is kept for other sets. Those that one webhook or one start wakes ask within moments. */
const SHARED_FOR = 5 * SECOND;
const PLUGIN_TIMEOUT = 30 * SECOND;
const PLUGIN_ADVICE = "Check the plugin's address and token.";

export class RemoteClient {
  readonly #env: ScmEnv;
  readonly #signal: AbortSignal | undefined;
  readonly #cache = new EtagCache();
  readonly #limits = new RateLimits();
  readonly #shared = new Map<string, SharedAnswer<unknown>>();

  /** `env` has the proxy settings. */
  constructor(env: ScmEnv, signal: AbortSignal | undefined) {
    this.#env = env;
    this.#signal = signal;
  }

  /** Answers a query. Another set's answer will do if that has the same login, and was asked for after `since`. */
  ask<Q extends RemoteQuery>(query: Q, connection: Connection, since: number): SharedAnswer<RemoteAnswers[Q["kind"]]> {
    const key = toDigest([{ ...query, host: getIn(query, "host", "provider") }, connection]);
    const known = this.#shared.get(key);
    const shared = known && known.askedAt > since ? known : this.#start(key, query, connection);
    return shared as SharedAnswer<RemoteAnswers[Q["kind"]]>;
  }

  #start(key: string, query: RemoteQuery, connection: Connection): SharedAnswer<unknown> {
    const askedAt = performance.now();
    const answer = query.kind === "plugin" ? this.#callPlugin(query, connection) : this.#askHost(query, connection);
    const shared = { askedAt, answer };
    const forget = () => this.#shared.get(key) === shared && this.#shared.delete(key);
    this.#shared.set(key, shared);
    answer.then(() => setTimeout(forget, SHARED_FOR).unref(), forget);
    return shared;
  }

  async #askHost(query: ScmQuery, connection: Connection): Promise<unknown> {
    const { apiUrl, transport } = connection;
    const common = { env: this.#env, signal: this.#signal };
    const app = hasGitHubApp(transport) ? transport : undefined;
    // An App's installation is found by the owner, which comes first in this address.
    const url = `${new URL(apiUrl).origin}/${query.kind === "repositories" ? query.owner : query.repository}`;
    const token = app
      ? { value: await ensureAppToken(url, app, common), source: `the GitHub App ${app.githubApp.id}` }
      : connection.token;
    const { accessAdvice } = DIALECTS[query.host.provider];
    const api = new ScmApi({ ...common, apiUrl, token, transport, accessAdvice, cache: this.#cache });
    const get = (path: string) => this.#sendLimited({ apiUrl, token }, () => api.get(path));
    try {
      return await answerScmQuery({ get, toOddAnswerError: (missing) => api.toOddAnswerError(missing) }, query);
    } catch (error) {
      if (app && hasStatus(error, 401)) forgetAppToken(url, app);
      throw error;
    }
  }

  async #callPlugin({ parameters }: RemoteQuery<"plugin">, connection: Connection): Promise<Fields[]> {
    const { setName, requestTimeout = PLUGIN_TIMEOUT, ...address } = connection;
    const options = { env: this.#env, signal: this.#signal, accessAdvice: PLUGIN_ADVICE, requestTimeout };
    const api = new ScmApi({ ...address, ...options });
    const { json } = await this.#sendLimited(connection, async () => ({
      json: await api.send("POST", "api/v1/getparams.execute", { applicationSetName: setName, input: { parameters } }),
      headers: new Headers(),
    }));
    const rows = getIn(json, "output", "parameters");
    if (Array.isArray(rows) && rows.every(isFields)) return rows;
    throw api.toOddAnswerError("list of mappings in output.parameters");
  }

  #sendLimited({ apiUrl, token }: Connection, request: () => Promise<ScmAnswer>): Promise<ScmAnswer> {
    const { origin, host } = new URL(apiUrl);
    return this.#limits.send(toDigest([origin, token?.value]), host, request);
  }
}
