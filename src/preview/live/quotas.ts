/** Reads the quotas of the namespaces that a change writes to, and says which of its apps they will refuse. */
import { groupBy } from "../../core/collections.ts";
import { getKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { SyncReview } from "../../engine/review.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { PreviewFinding } from "../report.ts";
import type { PendingChange } from "./change.ts";
import { computeDemand, type Demand, findShortfalls, isScoped } from "./shortfalls.ts";

const QUOTAS = { group: "", version: "v1", kind: "ResourceQuota", plural: "resourcequotas" };
const LIMIT_RANGES = { group: "", version: "v1", kind: "LimitRange", plural: "limitranges" };

/** What one app asks of one namespace that has quotas. */
export interface QuotaClaim {
  /** The cluster and the namespace. */
  readonly place: string;
  readonly namespace: string;
  /** As the cluster has them, and as the change leaves them. Undefined if the user may not list them. */
  readonly quotas?: { readonly base: readonly KubeObject[]; readonly head: readonly KubeObject[] };
  readonly head: Demand;
  readonly base?: Demand;
}

interface ClaimRequest {
  readonly cluster: Cluster;
  readonly head: SyncReview;
  readonly base?: SyncReview;
  readonly pending: PendingChange;
  readonly prunes: boolean;
  readonly signal: AbortSignal;
}

/** The live objects of a kind in a namespace, with the specs that the change gives them, and without those it removes. */
function applyChange(
  live: readonly KubeObject[],
  kind: string,
  namespace: string,
  { written, touched }: PendingChange,
): KubeObject[] {
  const declared = written.filter((each) => getKindKey(each) === kind && each.metadata.namespace === namespace);
  const changing = touched.flatMap((ref) => (ref.kind === kind && ref.namespace === namespace ? ref.name : []));
  const names = new Set([...changing, ...declared.map(({ metadata }) => metadata.name)]);
  const findStatus = ({ metadata }: KubeObject) => live.find((each) => each.metadata.name === metadata.name)?.status;
  return [
    ...live.filter(({ metadata }) => !names.has(metadata.name)),
    ...declared.map((each) => ({ ...each, status: findStatus(each) })),
  ];
}

/** Undefined if the user may not list them. */
export async function listQuotas(cluster: Cluster, namespace: string | undefined, signal: AbortSignal) {
  return (await ignoreForbidden(cluster.list({ api: QUOTAS, namespace }, { signal })))?.items;
}

export async function readQuotaClaims({
  cluster,
  head,
  base,
  pending,
  prunes,
  signal,
}: ClaimRequest): Promise<QuotaClaim[]> {
  const namespaces = new Set(head.differences.flatMap(({ ref }) => ref.namespace ?? []));
  const claims = [...namespaces].map(async (namespace): Promise<QuotaClaim> => {
    const [quotas, listed] = await Promise.all([
      listQuotas(cluster, namespace, signal),
      ignoreForbidden(cluster.list({ api: LIMIT_RANGES, namespace }, { signal })),
    ]);
    const live = listed?.items ?? [];
    const ranges = applyChange(live, LIMIT_RANGES.kind, namespace, pending);
    return {
      place: `${cluster.server} ${namespace}`,
      namespace,
      quotas: quotas && { base: quotas, head: applyChange(quotas, QUOTAS.kind, namespace, pending) },
      head: computeDemand(head, namespace, { ranges, prunes }),
      base: base && computeDemand(base, namespace, { ranges: live, prunes }),
    };
  });
  return Promise.all(claims);
}

function judgeClaim(claim: QuotaClaim, peers: readonly QuotaClaim[]): PreviewFinding[] {
  const { quotas, base, head, namespace } = claim;
  if (!quotas) {
    return [
      {
        type: "note",
        severity: "note",
        message: `You may not list the quotas in ${namespace}, so they were not checked.`,
      },
    ];
  }
  return quotas.head
    .filter((quota) => !isScoped(quota))
    .flatMap((quota) => {
      const old = quotas.base.find(({ metadata }) => metadata.name === quota.metadata.name);
      const known =
        old && base
          ? findShortfalls(
              old,
              base,
              peers.flatMap((each) => each.base ?? []),
            )
          : [];
      return findShortfalls(
        quota,
        head,
        peers.map((each) => each.head),
      ).map(({ resource, isCertain, message }): PreviewFinding => {
        const isOld = known.some((each) => each.resource === resource);
        const severity = isCertain && !isOld ? "failure" : "warning";
        return { type: "quota", severity, message: isOld ? `${message} The base does not fit either.` : message };
      });
    });
}

/** Gives the findings on one app's claims. Apps that share a namespace share what is left. */
export function createQuotaJudge(all: readonly QuotaClaim[]): (own: readonly QuotaClaim[]) => PreviewFinding[] {
  const byPlace = groupBy(all, ({ place }) => place);
  return (own) => own.flatMap((claim) => judgeClaim(claim, byPlace.get(claim.place) ?? [claim]));
}
