/** What a run is asked to do, in four parts, so that each stage is given only its own. */
import type { ObjectRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import type { ExclusionOptions } from "../plan/desired/exclusions.ts";
import type { AppSettings, SyncOptions } from "./options.ts";

/** A sync's flat options, with those that only the controller gives. */
export interface InternalSyncOptions extends SyncOptions {
  /** Apply or prune only these objects, and run no hook. */
  readonly only?: (ref: ObjectRef) => boolean;
  /** End once the last wave is written. */
  readonly skipsLastWaveWait?: boolean;
  /** Resume the record's operation, however it ended, if it began at this time or later. */
  readonly resumesIfStartedSince?: number;
  /** A digest of an Application's spec and commits, for the record's head. */
  readonly basis?: string;
  /** Let a hook that is at work end: the default timeout does not cut it off, and a later operation waits for it. */
  readonly waitsForHooks?: boolean;
  /** Do not wait for the hooks of an earlier operation after all. */
  readonly replacesHooks?: boolean;
  /** Where these manifests have been tried before, leave what was applied then as it is now. */
  readonly leavesDrift?: boolean;
  /** Leave out a field that the server does not know, where the default is to refuse it. */
  readonly dropsUnknownFields?: boolean;
  /** Update no CRD, shrink no claim, and remove no key or object that may hold data. It is for going back to earlier manifests. */
  readonly keepsData?: boolean;
}

/** The revision that the app is to have. */
interface DesiredState extends Pick<InternalSyncOptions, "source" | "basis" | "instance"> {
  readonly manifests: readonly Manifest[];
  /** The settings that are archived with the revision. Only those that are set are here, as an empty one is no change. */
  readonly settings: AppSettings;
  readonly exclusions: ExclusionOptions;
}

const POLICY_OPTIONS = [
  ...(["prune", "pruneProtected", "confirmDeletion", "allowEmpty", "requireOverlap"] as const),
  ...(["adopt", "recreate", "createNamespace", "strictOrder", "skipHooks"] as const),
  ...(["timeout", "grace", "settle", "healthCheck", "rollbackOnFailure", "historyLimit"] as const),
  ...(["waitsForHooks", "replacesHooks", "leavesDrift", "dropsUnknownFields", "keepsData"] as const),
];

/** What a run may do, and how long it waits. */
export type RunPolicy = Pick<InternalSyncOptions, (typeof POLICY_OPTIONS)[number]>;

/** Which objects a run covers, and whether it goes on from an earlier run. */
export type SyncMode = (
  | { readonly type: "full" }
  | { readonly type: "selective"; includes(ref: ObjectRef): boolean }
  /** `to` is the revision. `added` has the keys of what later ones declared, which is all that it may remove. */
  | { readonly type: "rollback"; readonly to: number; readonly added: ReadonlySet<string> }
) &
  Pick<InternalSyncOptions, "resumesIfStartedSince" | "skipsLastWaveWait">;

/** How the caller follows a run and stops it. */
export type RunContext = Pick<SyncOptions, "signal" | "onEvent" | "onNotes" | "supervision">;

export interface EngineRequest {
  readonly desired: DesiredState;
  readonly policy: RunPolicy;
  readonly mode: SyncMode;
  readonly context: RunContext;
}

function pickSettings({ syncOptions, ignoreDifferences, managedNamespaceMetadata }: AppSettings): AppSettings {
  return {
    ...(syncOptions?.length && { syncOptions }),
    ...(ignoreDifferences?.length && { ignoreDifferences }),
    ...(managedNamespaceMetadata && { managedNamespaceMetadata }),
  };
}

/** Parts a call's flat options. Every entry point of the engine does so once. */
export function splitRequest(options: InternalSyncOptions): EngineRequest {
  const { manifests, source, basis, instance, only, resumesIfStartedSince, skipsLastWaveWait } = options;
  const { kindFilter, includeKinds, acknowledgeExcluded, signal, onEvent, onNotes, supervision } = options;
  const exclusions = { kindFilter, includeKinds, acknowledgeExcluded };
  const scope = only ? ({ type: "selective", includes: only } as const) : ({ type: "full" } as const);
  return {
    desired: { manifests, settings: pickSettings(options), exclusions, source, basis, instance },
    policy: Object.fromEntries(POLICY_OPTIONS.map((name) => [name, options[name]])),
    mode: { ...scope, resumesIfStartedSince, skipsLastWaveWait },
    context: { signal, onEvent, onNotes, supervision },
  };
}
