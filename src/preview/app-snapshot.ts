/** One Application on one side: its objects as the controller would place them, and what is wrong with it by itself. */

import type { Application } from "../argo/api/application.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../argo/api/names.ts";
import { type ArgoHazardContext, findArgoHazards } from "../argo/hazards/first-install.ts";
import { resolveApplication } from "../argo/resolve.ts";
import type { ClusterAddress, ProjectResolver } from "../argo/settings/types.ts";
import { checkSourceFields, findForbidden, type Resolved, withDefaultNamespace } from "../check/application.ts";
import { isSynced, placeObjects } from "../check/placement.ts";
import type { OfflineRenderResult } from "../check/renderer.ts";
import type { CheckFinding } from "../check/report.ts";
import { FairleadError } from "../core/errors.ts";
import { formatRef, toKey } from "../core/identity.ts";
import { getText } from "../core/json.ts";
import { locateField, type Manifest } from "../core/object.ts";
import type { ReleaseAction } from "../core/release.ts";
import { describeExclusions } from "../plan/desired/exclusions.ts";
import { selectHelmHooks } from "../plan/desired/hooks.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { findOptionNotices } from "../plan/hazards/notices.ts";
import { type Problem, toTextId } from "./problems.ts";
import type { PreviewDestination } from "./report.ts";
import { findViolations } from "./validity.ts";

/** What one side's settings say. */
export interface SnapshotContext extends ArgoHazardContext {
  readonly controllerNamespace: string;
  readonly resolveProject: ProjectResolver<ClusterAddress>;
}

export interface AppSnapshot {
  readonly manifest: Manifest;
  readonly application: Application;
  readonly destination: PreviewDestination;
  /** Undefined if the controller would refuse the Application. */
  readonly resolved?: Resolved;
  readonly rendered?: OfflineRenderResult;
  /** The objects that a sync or a deletion applies. Undefined if they are not known. */
  readonly objects?: readonly DesiredObject[];
  /** Why its sources give no objects. */
  readonly failure?: CheckFinding;
  /** Finds what is wrong with it. Most apps have nothing, and the base is asked only about those that do. */
  findProblems(): Problem[];
}

function toProblem(
  type: Problem["type"],
  severity: Problem["severity"],
  found: Pick<Problem, "message" | "origin">,
): Problem {
  return { type, severity, message: found.message, origin: found.origin, id: toTextId(found.message) };
}

function getDestination({ spec }: Application): PreviewDestination {
  const [name, server, namespace = ""] = ["name", "server", "namespace"].map((field) =>
    getText(spec, "destination", field),
  );
  return { cluster: name || (server === IN_CLUSTER ? IN_CLUSTER_NAME : (server ?? "")), namespace };
}

function describeObjects(
  manifests: readonly Manifest[],
  resolved: Resolved,
  action: ReleaseAction,
  context: SnapshotContext,
) {
  const { app } = resolved;
  const { all, excluder, declared } = placeObjects(manifests, resolved);
  const objects = selectHelmHooks(declared, () => action).filter(isSynced);
  const findProblems = (): Problem[] => [
    ...findForbidden(objects, resolved).map(({ ref, origin, why }) => ({
      ...toProblem("forbidden", "failure", {
        message: `${formatRef(ref, app.namespace)} would be refused: ${why}.`,
        origin,
      }),
      id: `forbidden ${toKey(ref)}`,
    })),
    ...declared.flatMap((each) => {
      const message = describeExclusions([each], excluder);
      return message ? { ...toProblem("forbidden", "failure", { message }), id: `excluded ${each.key}` } : [];
    }),
    ...objects.flatMap((each) =>
      findViolations(each.object).map(({ path, problem }) =>
        toProblem("schema", "failure", {
          message: `${formatRef(each.ref, app.namespace)} ${problem}.`,
          origin: locateField(each, path),
        }),
      ),
    ),
    ...findArgoHazards(all, context).map(({ message, origin }) =>
      toProblem("hazard", "warning", { message: `Under Argo CD: ${message}`, origin }),
    ),
    ...findOptionNotices([], all).map((notice) => toProblem("note", "warning", notice)),
  ];
  return { objects, findProblems };
}

/** Describes an Application as it is rendered. `action` says which of Helm's hooks are due. */
export function takeSnapshot(
  manifest: Manifest,
  rendered: OfflineRenderResult | undefined,
  action: ReleaseAction,
  context: SnapshotContext,
): AppSnapshot {
  const application = withDefaultNamespace(manifest, context.controllerNamespace);
  const { origin } = manifest;
  const problems = checkSourceFields(manifest).map((finding) => toProblem("invalid", "failure", finding));
  const common = {
    manifest,
    application,
    rendered,
    destination: getDestination(application),
    findProblems: () => problems,
  };
  let resolved: Resolved | undefined;
  try {
    resolved = resolveApplication(application, context);
    const { output, failure } = rendered ?? {};
    const remarks = [...resolved.unsupported, ...(output?.repeated ?? []), ...(output?.skipped ?? [])];
    problems.push(...remarks.map((message) => toProblem("note", "warning", { message })));
    if (!output) return { ...common, resolved, failure };
    const { objects, findProblems } = describeObjects(output.manifests, resolved, action, context);
    return { ...common, resolved, objects, findProblems: () => [...problems, ...findProblems()] };
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    const { message } = error;
    if (resolved) return { ...common, resolved, failure: { type: "broken", message } };
    if (!problems.some((each) => each.message === message))
      problems.push(toProblem("invalid", "failure", { message, origin }));
    return common;
  }
}
