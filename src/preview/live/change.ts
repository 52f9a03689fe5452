/** What the whole change brings to a cluster. A dry run sees none of it, and must not fail for the lack. It has no I/O. */
import { createsNamespace } from "../../argo/api/ignored.ts";
import { type ObjectRef, toApiNames, toKindKey } from "../../core/identity.ts";
import { getList, getText, toJson } from "../../core/json.ts";
import { CRD } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Redact } from "../../core/redact.ts";
import { getDefinedKind } from "../../plan/desired/objects.ts";
import type { AppSnapshot } from "../app-snapshot.ts";
import type { AppRequests, Sides } from "../compare.ts";
import { type AppPair, getClusterKey } from "../ownership.ts";
import type { ApplicationPreview } from "../report.ts";

/** What the preview has found with no cluster. */
export interface OfflinePreview {
  readonly previews: ReadonlyMap<AppPair, ApplicationPreview>;
  readonly rendered: ReadonlyMap<AppPair, AppRequests>;
  readonly sides: Sides;
  /** The report's assumptions, to which the review adds its own. */
  readonly assumed: Set<string>;
  getRedactor(app: AppPair): Redact;
}

export interface PendingChange {
  /** The namespaces that some app declares or creates. */
  readonly namespaces: ReadonlySet<string>;
  /** The objects that are created or changed, as the work tree declares them. */
  readonly written: readonly KubeObject[];
  /** Those, and the ones that are removed. */
  readonly touched: readonly ObjectRef[];
  /** Whether an app is created, or could not be rendered. It may bring an operator that makes CRDs and namespaces. */
  readonly mayBringMore: boolean;
}

/** What is pending on the cluster of one app's snapshot. */
export function collectPendingChange(
  { previews, rendered }: OfflinePreview,
  app: AppPair,
  snapshot: AppSnapshot,
): PendingChange {
  const cluster = getClusterKey(app, snapshot);
  const peers = [...rendered.keys()].filter((each) => {
    const side = each.head ?? each.base;
    return side !== undefined && getClusterKey(each, side) === cluster;
  });
  const namespaces = peers.flatMap(({ head }) => {
    const policy = head?.resolved?.spec.syncPolicy;
    const declared = head?.objects?.flatMap(({ ref }) => (toKindKey(ref) === "Namespace" ? ref.name : [])) ?? [];
    return head && createsNamespace(policy) ? [...declared, head.destination.namespace] : declared;
  });
  const written = peers.flatMap(({ base, head }) => {
    const known = new Set(base?.objects?.map(({ digest }) => digest));
    return head?.objects?.flatMap(({ digest, object }) => (known.has(digest) ? [] : object)) ?? [];
  });
  const changes = peers.flatMap((each) => previews.get(each)?.objects ?? []);
  return {
    namespaces: new Set(namespaces),
    written,
    touched: changes.flatMap(({ action, ref }) => (action === "keep" || action === "move" ? [] : ref)),
    mayBringMore: peers.some(({ base, head, hasNewSources }) => head && hasNewSources && (!base || !head.objects)),
  };
}

const listDefinitions = ({ written }: PendingChange): KubeObject[] =>
  written.filter(({ kind }) => CRD.endsWith(`/${kind}`));

/** Whether the change brings or alters the CRD of an object's kind. */
export function definesKind(pending: PendingChange, ref: ObjectRef): boolean {
  return listDefinitions(pending).some((each) => getDefinedKind(each) === toKindKey(ref));
}

/** The APIs that its CRDs will serve, as a chart asks for them. */
export function listComingApis(pending: PendingChange): string[] {
  return listDefinitions(pending).flatMap(({ spec }) => {
    const [group = "", kind = ""] = [getText(spec, "group"), getText(spec, "names", "kind")];
    return getList(spec, "versions").flatMap((each) =>
      toApiNames({ group, kind, version: getText(each, "name") ?? "" }),
    );
  });
}

/** The groups whose objects are rules of admission. */
const POLICY_GROUP = /^admissionregistration\.k8s\.io$|(^|\.)(kyverno\.io|gatekeeper\.sh|kubewarden\.io)$/;

/** An object of the change that may alter what admission says of this one. */
export function findRuleChange({ touched }: PendingChange, { namespace }: ObjectRef): ObjectRef | undefined {
  return touched.find(
    (ref) =>
      POLICY_GROUP.test(ref.group) ||
      (toKindKey(ref) === "Namespace" && ref.name === namespace) ||
      (["LimitRange", "ResourceQuota"].includes(toKindKey(ref)) && ref.namespace === namespace),
  );
}

/** Whether the branch changes the projects or the other settings, which the cluster then does not have yet. */
export function changesSettings({ base, head }: Sides, project: string): boolean {
  const describe = ({ scan: { settings } }: Sides["base"]): string =>
    toJson([
      settings.projects.filter(
        ({ name }) => name === project || settings.argoCdConfig.globalProjects.some((each) => each.name === name),
      ),
      settings.secrets,
      settings.parameters,
      settings.argoCdConfig.digest,
    ]);
  return describe(base) !== describe(head);
}
