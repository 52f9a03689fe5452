/** Which labels and annotations are a resource's own. The others are no drift, and a write leaves them alone. */
import { isBookkeeping } from "../../argo/api/names.ts";
import { filterKeys, type Labels } from "../../core/object.ts";

export interface DeclaredMetadata {
  readonly labels?: Labels;
  readonly annotations?: Labels;
}

/** Keys in Kubernetes's own domain. As in terraform-provider-argocd, they are no drift. */
const OF_KUBERNETES = /^[^/]*kubernetes\.io\//;

/** The live keys that are declared, or that an author may have written. */
export function selectOwnMetadata(live: DeclaredMetadata, declared: DeclaredMetadata): Required<DeclaredMetadata> {
  const select = (field: keyof DeclaredMetadata): Labels => {
    const own = declared[field] ?? {};
    const isOwn = (key: string): boolean => Object.hasOwn(own, key) || !(isBookkeeping(key) || OF_KUBERNETES.test(key));
    // A controller removes or rewrites its own annotations, which is no drift.
    return { ...filterKeys(live[field], isOwn), ...filterKeys(own, isBookkeeping) };
  };
  return { labels: select("labels"), annotations: select("annotations") };
}

/** The live keys with the desired ones over them, and without those that were declared before and no longer are. */
export function mergeMetadata(
  live: DeclaredMetadata,
  previous: DeclaredMetadata | undefined,
  desired: DeclaredMetadata,
): Required<DeclaredMetadata> {
  const merge = (field: keyof DeclaredMetadata): Labels => ({
    ...filterKeys(live[field], (key) => isBookkeeping(key) || !Object.hasOwn(previous?.[field] ?? {}, key)),
    ...desired[field],
  });
  return { labels: merge("labels"), annotations: merge("annotations") };
}
