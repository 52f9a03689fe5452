/** What an Application may ask for that has no effect, for its status and for `check`. */
import { type FieldPath, getList, getText } from "../../core/json.ts";
import { resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { formatPath } from "../../source/parse/objects.ts";
import type { Application, SyncPolicy } from "./application.ts";

export interface IgnoredField {
  readonly path: FieldPath;
  readonly message: string;
  /** Whether Argo CD acts on it. */
  readonly differs: boolean;
}

/** Whether the policy has `CreateNamespace=true`, without which `managedNamespaceMetadata` does nothing. */
export function createsNamespace(policy: SyncPolicy | undefined): boolean {
  return resolveSyncOptions(policy?.syncOptions ?? []).CreateNamespace === "true";
}

const MIGRATION_MANAGER = "argocd.argoproj.io/client-side-apply-migration-manager";

function findIgnoredAnnotations({ metadata }: Pick<Application, "metadata">): IgnoredField[] {
  if (metadata.annotations?.[MIGRATION_MANAGER] === undefined) return [];
  const message = `The annotation ${MIGRATION_MANAGER} is not supported, and has no effect.`;
  return [{ path: ["metadata", "annotations", MIGRATION_MANAGER], message, differs: true }];
}

/** The fields and annotations that have no effect. The spec must have been parsed. */
export function findIgnoredFields(application: Application): IgnoredField[] {
  const { spec } = application;
  const several = getList(spec, "sources").map((_, index) => ["spec", "sources", index]);
  const versions = (several.length > 0 ? several : [["spec", "source"]])
    .map((source) => [...source, "kustomize", "version"])
    .filter((path) => getText(application, ...path));
  const isInert = spec.syncPolicy?.managedNamespaceMetadata && !createsNamespace(spec.syncPolicy);
  const describe = (path: FieldPath, problem: string, differs: boolean): IgnoredField => ({
    path,
    differs,
    message: `${formatPath(path)} ${problem}.`,
  });
  return [
    ...findIgnoredAnnotations(application),
    ...versions.map((path) => describe(path, "is not supported: the controller's own kustomize is used", true)),
    ...(isInert ? [["spec", "syncPolicy", "managedNamespaceMetadata"]] : []).map((path) =>
      describe(path, "has no effect without the sync option CreateNamespace=true", false),
    ),
  ];
}
