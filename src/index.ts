export * from "./application/public.ts";
export * from "./check/public.ts";
export { type Client, type ClientOptions, connect, type ListOptions, planOffline } from "./client.ts";
export * from "./controller/public.ts";
export { explain, type Health, type HealthCheck, type State, type Verdict } from "./health/verdict.ts";
export { type FileHealth, type HealthCheckSources, healthOfFiles, loadHealthChecks } from "./health-checks.ts";
export { type IgnoreRuleSources, readIgnoreRules } from "./ignore-rules.ts";
export { type KindFilterSources, readKindFilter } from "./kind-filter.ts";
export type { Difference } from "./plan/difference.ts";
export type { KindFilter, KindRule } from "./plan/exclusions.ts";
export type { IgnoreRule } from "./plan/ignore/rule.ts";
export type { Edge, Move, Notice, Plan, Step } from "./plan/plan.ts";
export type { App } from "./resource/app.ts";
export { type TimeoutOptions, withTimeout } from "./resource/deadline.ts";
export { formatDuration, parseDuration } from "./resource/duration.ts";
export { type ErrorCode, FairleadError } from "./resource/errors.ts";
export { formatRef, type ObjectRef } from "./resource/identity.ts";
export { formatOrigin, type KubeObject, type Manifest, type Origin } from "./resource/object.ts";
export { formatStage, type Phase, type Stage } from "./resource/stage.ts";
export { readManifests } from "./source/files.ts";
export { manifestsOf, parseManifests } from "./source/parse.ts";
export type { Patch, PatchTarget } from "./source/render/helm/patch.ts";
export { parsePatches, readPatches, render } from "./source/render/index.ts";
export type { Capabilities, RenderContext, Rendered, Source, SourceType } from "./source/render/source.ts";
export type {
  AppOptions,
  DeleteOptions,
  PlanOptions,
  RollbackOptions,
  StatusOptions,
  SyncOptions,
  TestOptions,
} from "./sync/options.ts";
export type { Action, ObjectReport, Outcome, SyncEvent, SyncResult } from "./sync/report.ts";
export type { AppStatus, AppSummary, Revision } from "./sync/summary.ts";
export type { Explanation, WhyOptions } from "./sync/why/explanation.ts";
