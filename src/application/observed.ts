import { digestOf, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Application } from "./application.ts";
import { ANNOTATIONS } from "./names.ts";

/*
 * An Application has no status subresource, so every status write raises its generation, and `comparedTo` covers only
 * part of the spec. The controller therefore says in an annotation which spec its status speaks of.
 */

const { include, acknowledgeExcluded, adopt, recreate, pruneProtected, timeout, grace } = ANNOTATIONS;
const OPTIONS = [include, acknowledgeExcluded, adopt, recreate, pruneProtected, timeout, grace];
const CHART_OPTIONS = [ANNOTATIONS.helmRelease, ANNOTATIONS.reuseValues, ANNOTATIONS.resetValues];

/** The YAML of the Application's patches, unless it is blank. It is not trimmed, since its indentation counts. */
export function findPatches({ metadata }: KubeObject): string | undefined {
  const yaml = textAt(metadata, "annotations", ANNOTATIONS.patches);
  return yaml?.trim() ? yaml : undefined;
}

/** Of all that the Application's author asks for. */
export function intentOf(application: Application): string {
  const { spec, metadata } = application;
  const forCharts = [findPatches(application), ...CHART_OPTIONS.map((name) => metadata.annotations?.[name])];
  const options = OPTIONS.map((name) => metadata.annotations?.[name]);
  // Clusters hold these digests, so that of an Application with none of these must stay as it is.
  return digestOf(forCharts.some(Boolean) ? [spec, options, forCharts] : [spec, options]).slice(0, 16);
}

/** It names the status too, so that it is void once another controller has written one. */
export function observedMark(intent: string, reconciledAt: string | undefined): string {
  return `${intent}@${reconciledAt ?? ""}`;
}

/** Whether the status speaks of the present spec. Undefined if it is not Fairlead's controller that wrote it. */
export function isObserved(application: Application): boolean | undefined {
  const [intent, reconciledAt] = application.metadata.annotations?.[ANNOTATIONS.observed]?.split("@") ?? [];
  return reconciledAt === (application.status?.reconciledAt ?? "") ? intent === intentOf(application) : undefined;
}
