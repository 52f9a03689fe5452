export * from "./check/public.ts";
export * from "./client/applications/public.ts";
export { type Client, type ClientOptions, connect, type ListOptions, planOffline } from "./client/client.ts";
export {
  type FileHealth,
  type HealthCheckSources,
  healthOfFiles,
  type IgnoreRuleSources,
  type KindFilterSources,
  loadHealthChecks,
  readIgnoreRules,
  readKindFilter,
} from "./client/settings.ts";
export * from "./controller/public.ts";
export type { App } from "./core/app.ts";
export { type TimeoutOptions, withTimeout } from "./core/deadline.ts";
export { type ErrorCode, FairleadError } from "./core/errors.ts";
export { formatRef, type ObjectRef } from "./core/identity.ts";
export { formatOrigin, type KubeObject, type Manifest, type Origin } from "./core/object.ts";
export { formatStage, type Phase, type Stage } from "./core/stage.ts";
export { formatDuration, parseDuration } from "./core/units.ts";
export type { ValuesReference } from "./core/values-reference.ts";
export type {
  AppOptions,
  DeleteOptions,
  PlanOptions,
  RollbackOptions,
  StatusOptions,
  SyncOptions,
  TestOptions,
} from "./engine/options.ts";
export type { Action, ObjectReport, Outcome, SyncEvent, SyncResult } from "./engine/result.ts";
export type { AppStatus, AppSummary, Revision } from "./engine/status.ts";
export { explain, type Health, type HealthCheck, type State, type Verdict } from "./health/verdict.ts";
export type { KindFilter, KindRule } from "./plan/desired/exclusions.ts";
export type { Difference } from "./plan/diff/difference.ts";
export type { IgnoreRule } from "./plan/diff/ignore/rules.ts";
export type { Edge, Move, Notice, Plan, Step } from "./plan/plan.ts";
export * from "./preview/public.ts";
export type {
  ApplicationDiff,
  ApplicationLogLine,
  ApplicationLogOptions,
  ApplicationManifestsOptions,
  ApplicationRevision,
  DiffApplicationOptions,
  NotificationTest,
  SourceOverrides,
  TestedMessage,
  TestNotificationOptions,
} from "./query/inspect/options.ts";
export type { Explanation, WhyOptions } from "./query/why/explanation.ts";
export * from "./scm/public.ts";
export { parsePatches, readPatches, readPlugins, render } from "./source/index.ts";
export { manifestsOf, parseManifests } from "./source/parse/manifests.ts";
export { readManifests } from "./source/read.ts";
export type {
  Capabilities,
  Patch,
  PatchTarget,
  PluginConfig,
  RenderContext,
  Rendered,
  Source,
  SourceType,
} from "./source/source.ts";
