/**
 * The connections of a set on a user's machine, which has no Secrets. The set may be a stranger's, so only the
 * environment says where a token goes.
 */
import { checkHost, toBaseUrl } from "../argo/appset/generators/access.ts";
import type { RemoteQuery, ScmHost } from "../argo/appset/generators/remote.ts";
import type { ScmConfig } from "../argo/settings/parameters.ts";
import { FairleadError } from "../core/errors.ts";
import { listTokenVariables, type ScmEnv } from "../scm/environment.ts";
import { TOKEN_VARIABLE } from "../scm/pull-request.ts";
import { type Connection, toToken } from "./connection.ts";

export interface LocalLoginContext {
  readonly setName: string;
  readonly scm: ScmConfig;
  readonly env: ScmEnv;
}

/** The environment lacks what the controller would read from the cluster. Nothing is wrong with the set. */
export class MissingLoginError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

function connectToHost(host: ScmHost, { scm, env }: LocalLoginContext): Connection {
  const { apiUrl } = checkHost(host, scm, false);
  const variables = listTokenVariables(apiUrl, env);
  const source = variables.find((name) => env[name]?.trim());
  // A set does not get to switch off the check of the host that the user's token goes to.
  if (source) return { apiUrl, token: toToken(env[source], source) };
  if (!host.tokenRef && !host.appSecretName) return { apiUrl, transport: { insecure: host.insecure } };
  // An anonymous list would lack what is private.
  const remedy = variables.join(" or ") || `${TOKEN_VARIABLE}, and that address in FAIRLEAD_SCM_API_URL`;
  throw new MissingLoginError(`it needs a token for ${apiUrl}. Put one in ${remedy}`);
}

function connectToPlugin(name: string, { setName, env }: LocalLoginContext): Connection {
  const prefix = `FAIRLEAD_GENERATOR_${name.toUpperCase().replace(/[^A-Z0-9]/g, "_")}`;
  const [urlVariable, tokenVariable] = [`${prefix}_URL`, `${prefix}_TOKEN`];
  const url = env[urlVariable]?.trim();
  if (!url)
    throw new MissingLoginError(`it needs the plugin's address in ${urlVariable}, and its token in ${tokenVariable}`);
  const apiUrl = toBaseUrl(url);
  if (!apiUrl) throw new FairleadError("input", `${urlVariable} must be an http(s) URL with no login or query`);
  return { apiUrl, token: toToken(env[tokenVariable], tokenVariable), setName };
}

export function connectLocally(query: RemoteQuery, context: LocalLoginContext): Connection {
  return query.kind === "plugin" ? connectToPlugin(query.configMap, context) : connectToHost(query.host, context);
}
