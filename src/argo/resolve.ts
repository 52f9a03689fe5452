import { type App, isDnsLabel } from "../core/app.ts";
import { FairleadError } from "../core/errors.ts";
import { toDigest } from "../core/json.ts";
import { AnnotationError, getAnnotation, type KubeObject, splitAnnotation } from "../core/object.ts";
import { parseDuration } from "../core/units.ts";
import { parseValuesReference, type ValuesReference } from "../core/values-reference.ts";
import type { InternalSyncOptions } from "../engine/request.ts";
import type { SyncTarget } from "../engine/target.ts";
import { describeOptionProblem } from "../plan/desired/annotations.ts";
import { parseIgnoreRule } from "../plan/diff/ignore/rules.ts";
import type { ManifestResponse } from "../source/generate.ts";
import type { ReleaseOptions } from "../source/render/helm/chart.ts";
import type { Source } from "../source/source.ts";
import { type Application, type ApplicationSpec, getSources, type SyncPolicy } from "./api/application.ts";
import { createsNamespace, findIgnoredFields } from "./api/ignored.ts";
import { ANNOTATIONS, IN_CLUSTER, toApp } from "./api/names.ts";
import { getAutomation } from "./api/operation.ts";
import { HYDRATOR, parseApplicationSpec } from "./api/schema.ts";
import type { ClusterAddress, DestinationCluster, ProjectContext, ProjectResolver } from "./settings/types.ts";
import { findPatches, hashSpec } from "./status/staleness.ts";

/** What an Application asks for, checked, together with what the administrator gives it. */
export interface ResolvedApplication<T extends ClusterAddress = DestinationCluster> {
  /** A cache key, which changes whenever anything below does. */
  readonly key: string;
  /** The hash of the spec and of the annotations that are options. */
  readonly specHash: string;
  readonly app: App;
  readonly uid: string | undefined;
  readonly spec: ApplicationSpec;
  readonly sources: readonly Source[];
  readonly generatePaths: string | undefined;
  /** The YAML of the patches for its charts. Rendering checks it, so that a bad one holds up no deletion. */
  readonly patches: string | undefined;
  readonly helmStorage: SyncTarget["helmStorage"];
  readonly releaseOptions: ReleaseOptions;
  readonly valuesFrom: readonly ValuesReference[];
  /** The policy for automated syncs. Undefined where syncs are manual. */
  readonly automated: SyncPolicy["automated"];
  /** How long it must stay Healthy before those that wait for it go on, in milliseconds. */
  readonly soak: number;
  readonly rollsBackOnFailure: boolean;
  readonly projectContext: ProjectContext<T>;
  /** The options that every call of the engine gets. */
  readonly options: Omit<InternalSyncOptions, "manifests">;
  /** A sentence for each thing that is asked for in vain. */
  readonly unsupported: readonly string[];
}

const KNOWN_ANNOTATIONS: ReadonlySet<string> = new Set(Object.values(ANNOTATIONS));

/** Parses a boolean annotation. Undefined if the Application does not have it. */
function parseFlag(application: Application, name: string): boolean | undefined {
  const found = getAnnotation(application, name);
  if (found && !["true", "false"].includes(found.value)) throw new AnnotationError(found, 'must be "true" or "false"');
  return found && found.value === "true";
}

function parseDurationAnnotation(application: Application, name: string): number | undefined {
  const found = getAnnotation(application, name);
  const value = found && parseDuration(found.value);
  if (found && value === undefined) throw new AnnotationError(found, "must be a duration, such as 90s or 5m");
  return value;
}

/** Refuses what is nearly an annotation of a rollout. To pass over it would deploy with no gate or no way back. */
function refuseMisspeltAnnotations({ metadata: { annotations = {} } }: Application): void {
  for (const meant of [ANNOTATIONS.dependsOn, ANNOTATIONS.soak, ANNOTATIONS.rollbackOnFailure]) {
    const start = meant.slice(0, meant.indexOf("/") + 4);
    const isNear = (name: string): boolean => name.toLowerCase().startsWith(start) && !KNOWN_ANNOTATIONS.has(name);
    const wrong = Object.keys(annotations).find(isNear);
    if (wrong) throw new FairleadError("input", `The annotation ${wrong} is not known. Write ${meant}.`);
  }
}

function parseChartOptions(application: Application): Pick<ResolvedApplication, "helmStorage" | "releaseOptions"> {
  const keepsRelease = parseFlag(application, ANNOTATIONS.helmRelease);
  return {
    helmStorage: keepsRelease === undefined ? "if-present" : keepsRelease ? "always" : "never",
    releaseOptions: {
      reuseValues: parseFlag(application, ANNOTATIONS.reuseValues),
      resetValues: parseFlag(application, ANNOTATIONS.resetValues),
    },
  };
}

export function parseValuesFrom(application: KubeObject): ValuesReference[] {
  const entries = splitAnnotation(getAnnotation(application, ANNOTATIONS.valuesFrom));
  return entries.map((entry) => parseValuesReference(entry, `The annotation ${ANNOTATIONS.valuesFrom}`));
}

function parseAnnotatedOptions(application: Application): Partial<InternalSyncOptions> {
  const flag = (name: string): boolean => parseFlag(application, name) ?? false;
  return {
    adopt: flag(ANNOTATIONS.adopt),
    recreate: flag(ANNOTATIONS.recreate),
    pruneProtected: flag(ANNOTATIONS.pruneProtected),
    timeout: parseDurationAnnotation(application, ANNOTATIONS.timeout),
    grace: parseDurationAnnotation(application, ANNOTATIONS.grace),
    includeKinds: splitAnnotation(getAnnotation(application, ANNOTATIONS.include)),
    acknowledgeExcluded: splitAnnotation(getAnnotation(application, ANNOTATIONS.acknowledgeExcluded)),
  };
}

function buildSpecOptions(
  { syncPolicy, ignoreDifferences = [] }: ApplicationSpec,
  { config, includableKinds }: ProjectContext<ClusterAddress>,
): Partial<InternalSyncOptions> {
  const own = ignoreDifferences.map((rule, index) => parseIgnoreRule(rule, `spec.ignoreDifferences[${index}]`));
  return {
    syncOptions: syncPolicy?.syncOptions,
    managedNamespaceMetadata: createsNamespace(syncPolicy) ? syncPolicy?.managedNamespaceMetadata : undefined,
    ignoreDifferences: [...config.ignoreDifferences, ...own],
    healthCheck: config.healthCheck,
    kindFilter: { ...config.kindFilter, includableKinds },
    // The guard against pruning everything is the automation's, as in Argo CD.
    allowEmpty: true,
    // The record always keeps the last revision that succeeded. A rollback to an older one renders it again.
    historyLimit: 2,
    // Nobody is there to start an operation again, or to mend a manifest for an older cluster.
    waitsForHooks: true,
    dropsUnknownFields: true,
  };
}

/** Checks an Application and adds its project. Throws a `FairleadError` that says why, if it may not run at all. */
export function resolveApplication<T extends ClusterAddress>(
  application: Application,
  settings: { resolveProject: ProjectResolver<T> },
): ResolvedApplication<T> {
  const { spec, unsupported } = parseApplicationSpec(application.spec);
  const isDeleting = Boolean(application.metadata.deletionTimestamp);
  // A deletion goes by the record, and must not hang on a repository that is no longer allowed.
  const sources = isDeleting ? [] : getSources(spec);
  const ignored = unsupported.map((field) => `${field} is not supported, and has no effect.`);
  // Argo CD prefers the hydrator's branch to a source beside it, so to deploy that source would be wrong.
  if (!isDeleting && unsupported.includes(HYDRATOR)) throw new FairleadError("input", `${HYDRATOR} is not supported.`);
  if (sources.length === 0 && !isDeleting) {
    throw new FairleadError("input", ["The Application needs spec.source or spec.sources.", ...ignored].join("\n"));
  }
  if (!isDeleting) refuseMisspeltAnnotations(application);
  const checked = { ...application, spec: { ...spec, source: isDeleting ? undefined : spec.source } };
  const projectContext = settings.resolveProject(
    isDeleting ? { ...checked, spec: { ...checked.spec, sources } } : checked,
  );
  const { target, installation, trackingLabel } = projectContext;
  const tracking = { label: trackingLabel, namespace: application.metadata.annotations?.[ANNOTATIONS.movedFrom] };
  const app = {
    ...toApp(application, spec.destination.namespace, target.server !== IN_CLUSTER),
    installation,
    tracking,
  };
  if (app.namespace && !isDnsLabel(app.namespace)) {
    throw new FairleadError("input", "spec.destination.namespace is not a valid name for a namespace.");
  }
  const specHash = hashSpec(application);
  const generatePaths = getAnnotation(application, ANNOTATIONS.generatePaths)?.value;
  const remarks = (spec.syncPolicy?.syncOptions ?? []).flatMap((option) => describeOptionProblem(option) ?? []);
  return {
    key: `${specHash} ${projectContext.digest} ${generatePaths}`,
    specHash,
    app,
    spec,
    sources,
    generatePaths,
    projectContext,
    uid: application.metadata.uid,
    patches: findPatches(application),
    ...parseChartOptions(application),
    valuesFrom: isDeleting ? [] : parseValuesFrom(application),
    automated: getAutomation(checked),
    soak: parseDurationAnnotation(application, ANNOTATIONS.soak) ?? 0,
    rollsBackOnFailure: parseFlag(application, ANNOTATIONS.rollbackOnFailure) ?? false,
    options: { name: app.name, ...buildSpecOptions(spec, projectContext), ...parseAnnotatedOptions(application) },
    unsupported: [
      ...ignored,
      ...findIgnoredFields(checked).map(({ message }) => message),
      ...remarks,
      ...projectContext.unsupported,
    ],
  };
}

/** The sources at these revisions. One for which there is none keeps its own. */
export function pinSources(sources: readonly Source[], revisions: readonly string[]): Source[] {
  return sources.map((each, index) => (revisions[index] ? { ...each, targetRevision: revisions[index] } : each));
}

/** Hashes all that decides what a sync would apply. Manifests would not do, as they may hold what a chart looked up. */
export function hashInputs(
  { specHash, projectContext }: ResolvedApplication,
  sources: readonly Source[],
  { revisions, valuesDigests = [] }: Pick<ManifestResponse, "revisions" | "valuesDigests">,
): string {
  const { kindFilter, kustomizeBuildOptions } = projectContext.config;
  return toDigest([specHash, sources, revisions, kindFilter, kustomizeBuildOptions, ...valuesDigests]).slice(0, 16);
}
