/** Lets the generators of a controller's sets ask Git hosts and plugins. That code is loaded when the first one does. */
import type { GeneratorAccess } from "../../argo/settings/types.ts";
import { raceAbort } from "../../core/abort.ts";
import { memoize } from "../../core/collections.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import type { SendQuery } from "../../generators/answer-cache.ts";
import type { RemoteClient } from "../../generators/client.ts";
import type { ClusterLoginContext } from "../../generators/cluster-logins.ts";
import type { Connection } from "../../generators/connection.ts";
import { CONFIG_MAPS, SECRETS } from "../../kube/endpoints.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { ReconciledObject } from "../runtime/sharded-controller.ts";

export class RemoteService {
  readonly #services: Pick<ControllerServices, "cluster" | "namespace">;
  readonly #signal: AbortSignal;
  #client: Promise<RemoteClient> | undefined;

  constructor(services: Pick<ControllerServices, "cluster" | "namespace">, signal: AbortSignal) {
    this.#services = services;
    this.#signal = signal;
  }

  /** Creates the sender for one run of a set's generators. It reads a login once, and only if a query needs it. */
  createSender({ metadata }: ReconciledObject, { scm, authorities }: GeneratorAccess, signal: AbortSignal): SendQuery {
    const { cluster, namespace: home } = this.#services;
    const read: ClusterLoginContext["read"] = (kind, namespace, name) =>
      cluster.get({ api: kind === "Secret" ? SECRETS : CONFIG_MAPS, namespace, name }, { signal }).catch((error) => {
        throw new FairleadError("failed", `the ${kind} ${name} cannot be read: ${getMessage(error)}`);
      });
    const context = { set: metadata, home, scm, authorities, env: process.env, read };
    const connections = new Map<string, Promise<Connection>>();
    return async (query, since) => {
      this.#client ??= import("../../generators/client.ts").then(
        ({ RemoteClient }) => new RemoteClient(process.env, this.#signal),
      );
      const [client, logins] = await Promise.all([this.#client, import("../../generators/cluster-logins.ts")]);
      const login = toDigest(query.kind === "plugin" ? query.configMap : query.host);
      const connection = await memoize(connections, login, () => logins.connectInCluster(query, context));
      const { askedAt, answer } = client.ask(query, connection, since);
      return { askedAt, answer: raceAbort(answer, signal) };
    };
  }
}
