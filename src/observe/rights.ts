import { ApiError } from "../cluster/api-error.ts";
import type { Address, Cluster, Endpoint } from "../cluster/cluster.ts";
import { groupBy } from "../resource/group.ts";
import { at } from "../resource/json.ts";

const REVIEWS: Endpoint = {
  group: "authorization.k8s.io",
  version: "v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
};

export interface Right extends Address {
  readonly verb: "create" | "patch" | "update" | "delete";
}

/** As in `patch deployments.apps "web" in the namespace shop`. */
export function formatRight({ verb, api, name, namespace }: Right): string {
  const resource = api.group ? `${api.plural}.${api.group}` : api.plural;
  return `${verb} ${resource} "${name}"${namespace ? ` in the namespace ${namespace}` : ""}`;
}

/** Those of these rights that the server says the user lacks. It asks broadly first, so an admin costs one request. */
export async function missingRights(
  cluster: Cluster,
  rights: readonly Right[],
  signal?: AbortSignal,
): Promise<Right[]> {
  const may = async (resourceAttributes: object): Promise<boolean> => {
    const review = {
      apiVersion: "authorization.k8s.io/v1",
      kind: REVIEWS.kind,
      metadata: {},
      spec: { resourceAttributes },
    };
    // Where the question itself is refused, the writes will tell.
    const answer = await cluster.create(REVIEWS, review, { signal, dryRun: true }).catch((error) => {
      if (!(error instanceof ApiError)) throw error;
    });
    return at(answer, "status", "allowed") !== false;
  };
  if (rights.length === 0 || (await may({ verb: "*", group: "*", resource: "*" }))) return [];

  const broadly = ({ verb, api, namespace }: Right): object => ({
    verb,
    group: api.group,
    resource: api.plural,
    namespace,
  });
  const missingOf = async (alike: readonly Right[]): Promise<Right[]> => {
    if (!alike[0] || (await may(broadly(alike[0])))) return [];
    const allowed = await Promise.all(alike.map((right) => may({ ...broadly(right), name: right.name })));
    return alike.filter((_, index) => !allowed[index]);
  };
  const groups = groupBy(rights, (right) => JSON.stringify(broadly(right)));
  return (await Promise.all([...groups.values()].map(missingOf))).flat();
}
