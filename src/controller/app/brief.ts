import { appOf } from "../../application/app.ts";
import type { Application, ApplicationSpec, SyncPolicy } from "../../application/application.ts";
import { sourcesIn } from "../../application/currency.ts";
import { ANNOTATIONS, IN_CLUSTER } from "../../application/names.ts";
import { findPatches, intentOf } from "../../application/observed.ts";
import { isAutomated } from "../../application/operation.ts";
import { checkedRule } from "../../plan/ignore/check.ts";
import { remarkOn } from "../../plan/sync-options.ts";
import type { HelmStoragePolicy } from "../../release/state.ts";
import { AnnotationError, annotationOf, itemsOf } from "../../resource/annotation.ts";
import { type App, isLabel } from "../../resource/app.ts";
import { parseDuration } from "../../resource/duration.ts";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import type { ReleaseOptions } from "../../source/render/helm/chart.ts";
import type { Source } from "../../source/render/source.ts";
import type { Order } from "../../sync/order.ts";
import type { Address, Charter, CharterFor, Target } from "../settings/settings.ts";
import { checkSpec } from "./spec.ts";

/** What an Application asks for, checked, together with what the administrator gives it. */
export interface Brief<T extends Address = Target> {
  /** It changes whenever anything below does. */
  readonly key: string;
  readonly intent: string;
  readonly app: App;
  readonly uid: string | undefined;
  readonly spec: ApplicationSpec;
  readonly sources: readonly Source[];
  readonly generatePaths: string | undefined;
  /** The YAML of the patches for its charts. Rendering checks it, so that a bad one holds up no deletion. */
  readonly patches: string | undefined;
  readonly helmStorage: HelmStoragePolicy;
  readonly releaseOptions: ReleaseOptions;
  /** Undefined where syncs are manual. */
  readonly automated: SyncPolicy["automated"];
  readonly charter: Charter<T>;
  /** What every run of the engine is told. */
  readonly options: Omit<Order, "manifests">;
  /** A sentence for each thing that is asked for in vain. */
  readonly unsupported: readonly string[];
}

/** Undefined if the Application does not have the annotation. */
function readFlag(application: Application, name: string): boolean | undefined {
  const found = annotationOf(application, name);
  if (found && !["true", "false"].includes(found.value)) throw new AnnotationError(found, 'must be "true" or "false"');
  return found && found.value === "true";
}

function readChartOptions(application: Application): Pick<Brief, "helmStorage" | "releaseOptions"> {
  const keepsRelease = readFlag(application, ANNOTATIONS.helmRelease);
  return {
    helmStorage: keepsRelease === undefined ? "if-present" : keepsRelease ? "always" : "never",
    releaseOptions: {
      reuseValues: readFlag(application, ANNOTATIONS.reuseValues),
      resetValues: readFlag(application, ANNOTATIONS.resetValues),
    },
  };
}

function annotatedOptionsOf(application: Application): Partial<Order> {
  const flag = (name: string): boolean => readFlag(application, name) ?? false;
  const duration = (name: string): number | undefined => {
    const found = annotationOf(application, name);
    const value = found && parseDuration(found.value);
    if (found && value === undefined) throw new AnnotationError(found, "must be a duration, such as 90s or 5m");
    return value;
  };
  return {
    adopt: flag(ANNOTATIONS.adopt),
    recreate: flag(ANNOTATIONS.recreate),
    pruneProtected: flag(ANNOTATIONS.pruneProtected),
    timeout: duration(ANNOTATIONS.timeout),
    grace: duration(ANNOTATIONS.grace),
    includeKinds: itemsOf(annotationOf(application, ANNOTATIONS.include)),
    acknowledgeExcluded: itemsOf(annotationOf(application, ANNOTATIONS.acknowledgeExcluded)),
  };
}

function optionsOf(
  { syncPolicy, ignoreDifferences = [] }: ApplicationSpec,
  { config }: Charter<Address>,
): Partial<Order> {
  const own = ignoreDifferences.map((rule, index) => checkedRule(rule, `spec.ignoreDifferences[${index}]`));
  return {
    syncOptions: syncPolicy?.syncOptions,
    managedNamespaceMetadata: syncPolicy?.managedNamespaceMetadata,
    ignoreDifferences: [...config.ignoreDifferences, ...own],
    healthCheck: config.healthCheck,
    kindFilter: config.kindFilter,
    // The guard against pruning everything is the automation's, as in Argo CD.
    allowEmpty: true,
    // Going back is for Git, so the record need not keep earlier manifests.
    historyLimit: 2,
  };
}

/** Throws a `FairleadError` that says why, if the Application may not run at all. */
export function briefOf<T extends Address>(
  application: Application,
  settings: { charterFor: CharterFor<T> },
): Brief<T> {
  const { spec, unsupported } = checkSpec(application.spec);
  const isLeaving = Boolean(application.metadata.deletionTimestamp);
  // A deletion goes by the record, and must not hang on a repository that is no longer allowed.
  const sources = isLeaving ? [] : sourcesIn(spec);
  const ignored = unsupported.map((field) => `${field} is not supported, and has no effect.`);
  if (sources.length === 0 && !isLeaving) {
    throw new FairleadError("input", ["The Application needs spec.source or spec.sources.", ...ignored].join("\n"));
  }
  const checked = { ...application, spec: { ...spec, source: isLeaving ? undefined : spec.source } };
  const charter = settings.charterFor(isLeaving ? { ...checked, spec: { ...checked.spec, sources } } : checked);
  const app = appOf(application, spec.destination.namespace, charter.target.server !== IN_CLUSTER);
  if (app.namespace && !isLabel(app.namespace)) {
    throw new FairleadError("input", "spec.destination.namespace is not a valid name for a namespace.");
  }
  const intent = intentOf(application);
  const generatePaths = annotationOf(application, ANNOTATIONS.generatePaths)?.value;
  const remarks = (spec.syncPolicy?.syncOptions ?? []).flatMap((option) => remarkOn(option) ?? []);
  return {
    ...{ key: `${intent} ${charter.digest} ${generatePaths}`, intent, app, spec, sources, generatePaths, charter },
    uid: application.metadata.uid,
    patches: findPatches(application),
    ...readChartOptions(application),
    automated: isAutomated(checked) ? spec.syncPolicy?.automated : undefined,
    options: { name: app.name, ...optionsOf(spec, charter), ...annotatedOptionsOf(application) },
    unsupported: [...ignored, ...remarks, ...charter.unsupported],
  };
}

/** Stands for all that decides what a sync would apply. Manifests cannot, since they may hold what a chart looked up. */
export function basisOf({ intent, charter }: Brief, sources: readonly Source[], revisions: readonly string[]): string {
  const { kindFilter, kustomizeBuildOptions } = charter.config;
  return digestOf([intent, sources, revisions, kindFilter, kustomizeBuildOptions]).slice(0, 16);
}
