import { groupBy } from "../core/collections.ts";
import { toApiVersion } from "../core/identity.ts";
import { getIn } from "../core/json.ts";
import type { Cluster, Endpoint, ObjectAddress } from "./cluster.ts";
import { ApiError } from "./errors.ts";

const REVIEWS: Endpoint = {
  group: "authorization.k8s.io",
  version: "v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
};

export interface Permission extends ObjectAddress {
  readonly verb: "create" | "patch" | "update" | "delete";
}

/** A permission in words, as in `patch deployments.apps "web" in the namespace shop`. */
export function formatPermission({ verb, api, name, namespace }: Permission): string {
  const resource = api.group ? `${api.plural}.${api.group}` : api.plural;
  return `${verb} ${resource} "${name}"${namespace ? ` in the namespace ${namespace}` : ""}`;
}

async function fetchIsAllowed(cluster: Cluster, resourceAttributes: object, signal?: AbortSignal): Promise<boolean> {
  const review = {
    apiVersion: toApiVersion(REVIEWS),
    kind: REVIEWS.kind,
    metadata: {},
    spec: { resourceAttributes },
  };
  // Where the question itself is refused, the writes will tell.
  const answer = await cluster.create(REVIEWS, review, { signal, dryRun: true }).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
  });
  return getIn(answer, "status", "allowed") !== false;
}

/** Whether the user may do anything at all. */
export function fetchIsAdmin(cluster: Cluster, signal?: AbortSignal): Promise<boolean> {
  return fetchIsAllowed(cluster, { verb: "*", group: "*", resource: "*" }, signal);
}

/**
 * Those of these permissions that the server says the user lacks. It asks broadly first, so an admin costs one request.
 * `isAdmin` is that request, where it has been sent already.
 */
export async function fetchMissingPermissions(
  cluster: Cluster,
  permissions: readonly Permission[],
  signal?: AbortSignal,
  isAdmin?: Promise<boolean>,
): Promise<Permission[]> {
  if (permissions.length === 0 || (await (isAdmin ?? fetchIsAdmin(cluster, signal)))) return [];

  const may = (resourceAttributes: object): Promise<boolean> => fetchIsAllowed(cluster, resourceAttributes, signal);
  const broadly = ({ verb, api, namespace }: Permission) => ({
    verb,
    group: api.group,
    resource: api.plural,
    namespace,
  });
  const findMissing = async (alike: readonly [Permission, ...Permission[]]): Promise<Permission[]> => {
    if (await may(broadly(alike[0]))) return [];
    const allowed = await Promise.all(alike.map((each) => may({ ...broadly(each), name: each.name })));
    return alike.filter((_, index) => !allowed[index]);
  };
  const groups = groupBy(permissions, (permission) => JSON.stringify(broadly(permission)));
  return (await Promise.all([...groups.values()].map(findMissing))).flat();
}
