/** What Fairlead would make of one Application, and what Argo CD does. It has no I/O. */

import type { Application } from "../argo/api/application.ts";
import { findIgnoredFields } from "../argo/api/ignored.ts";
import { HYDRATOR, parseApplicationSpec, parseOperation } from "../argo/api/schema.ts";
import { type ArgoHazardContext, findArgoHazards } from "../argo/hazards/first-install.ts";
import { type ResolvedApplication, resolveApplication } from "../argo/resolve.ts";
import type { ClusterAddress, ProjectResolver } from "../argo/settings/types.ts";
import { groupBy } from "../core/collections.ts";
import { FairleadError, RefusalError } from "../core/errors.ts";
import { formatRefs, makeRef, type ObjectRef, toKindKey } from "../core/identity.ts";
import { type FieldPath, getIn, getList, withField } from "../core/json.ts";
import { CRD } from "../core/kinds.ts";
import { locateField, type Manifest, type Origin } from "../core/object.ts";
import { UNKNOWN_VIEW } from "../core/view.ts";
import { describeExclusions } from "../plan/desired/exclusions.ts";
import { selectHelmHooks } from "../plan/desired/hooks.ts";
import { type DesiredObject, getDefinedKind } from "../plan/desired/objects.ts";
import { findOptionNotices } from "../plan/hazards/notices.ts";
import { BUILT_IN_KINDS } from "../plan/offline.ts";
import { planSync } from "../plan/planner.ts";
import { formatPath } from "../source/parse/objects.ts";
import { findSourceErrors } from "../source/schema.ts";
import { describeSharing, isExclusive, isSynced, placeObjects } from "./placement.ts";
import type { OfflineRenderOutput, OfflineRenderResult } from "./renderer.ts";
import type { CheckFinding } from "./report.ts";

export type Resolved = ResolvedApplication<ClusterAddress>;

/** Finds what an app's objects share with those of the apps before it, and adds the others to `owners`. */
function checkSharedResources(declared: readonly DesiredObject[], resolved: Resolved, owners: Map<string, string>) {
  const app = resolved.app.application?.name ?? resolved.app.name;
  const { server } = resolved.projectContext.target;
  const plain = declared.filter(isExclusive);
  const byOwner = groupBy(plain, ({ key }) => {
    const owner = owners.get(`${server} ${key}`) ?? app;
    owners.set(`${server} ${key}`, owner);
    return owner;
  });
  // Two of one name are the same app, in its versions for two clusters.
  byOwner.delete(app);
  return Array.from(byOwner, ([owner, shared]): CheckFinding => {
    const message = describeSharing(
      owner,
      shared.map(({ ref }) => ref),
    );
    return { type: "unsupported", message, origin: shared[0]?.origin };
  });
}

/** The objects that the app's project would refuse, each with the reason as a clause. */
export function findForbidden(declared: readonly DesiredObject[], resolved: Resolved) {
  const { app, options, projectContext } = resolved;
  const crds = declared.filter(({ ref }) => toKindKey(ref) === CRD);
  const defined = new Set(crds.flatMap(({ object }) => getDefinedKind(object)));
  // Any other kind may be of either scope, but for one that is placed outside the destination on purpose.
  const isSure = (ref: ObjectRef): boolean =>
    Boolean(BUILT_IN_KINDS.find(ref)) ||
    defined.has(toKindKey(ref)) ||
    (ref.namespace ?? app.namespace) !== app.namespace;
  const findDenial = (ref: ObjectRef): string | undefined =>
    isSure(ref) || projectContext.forbids({ ...ref, namespace: ref.namespace ? undefined : app.namespace })
      ? projectContext.forbids(ref)
      : undefined;
  const wanted: { ref: ObjectRef; origin?: Origin }[] = [
    ...declared.filter(isSynced),
    ...(options.managedNamespaceMetadata ? [{ ref: makeRef("Namespace", app.namespace) }] : []),
  ];
  return wanted.flatMap(({ ref, origin }) => {
    const why = findDenial(ref);
    return why ? { ref, origin, why } : [];
  });
}

function checkProjectViolations(declared: readonly DesiredObject[], resolved: Resolved): CheckFinding[] {
  return Array.from(
    groupBy(findForbidden(declared, resolved), ({ why }) => why),
    ([why, all]) => ({
      type: "unsupported",
      message: `${formatRefs(all.map(({ ref }) => ref))} would be refused: ${why}.`,
      origin: all[0].origin,
    }),
  );
}

export interface CheckContext extends ArgoHazardContext {
  /** The namespace of an Application that names none. */
  readonly controllerNamespace: string;
  /** The app that was the first to declare each object, by its cluster and key. */
  readonly owners: Map<string, string>;
  readonly resolveProject: ProjectResolver<ClusterAddress>;
}

/** Findings on the fields of an Application's sources that would keep it from being rendered. */
export function checkSourceFields(app: Manifest): CheckFinding[] {
  const several = getList(app.object, "spec", "sources").map((_, index) => ["spec", "sources", index]);
  return (several.length > 0 ? several : [["spec", "source"]]).flatMap((base: FieldPath) =>
    findSourceErrors(getIn(app.object, ...base) ?? {}).map(({ path, problem }) => ({
      type: "unsupported" as const,
      message: `${formatPath([...base, ...path])} ${problem}.`,
      origin: locateField(app, [...base, ...path]),
    })),
  );
}

/** An Application as the cluster would have it. `namespace` is for one that names none. */
export function withDefaultNamespace({ object }: Manifest, namespace: string): Application {
  return withField(object, ["metadata", "namespace"], object.metadata.namespace || namespace) as Application;
}

/** All findings on one Application. `rendered` is undefined if it has no sources that could be tried. */
export function checkApplication(app: Manifest, context: CheckContext, rendered?: OfflineRenderResult): CheckFinding[] {
  const findings = [...checkSourceFields(app), ...checkOperation(app)];
  if (rendered?.failure) findings.push({ ...rendered.failure, origin: locateField(app, ["spec"]) });
  try {
    findings.push(...checkIgnoredFields(app));
    const resolved = resolveApplication(withDefaultNamespace(app, context.controllerNamespace), context);
    const options = findOptionNotices(resolved.options.syncOptions ?? [], []);
    const origin = locateField(app, ["spec", "syncPolicy", "syncOptions"]);
    findings.push(...options.map(({ message }): CheckFinding => ({ type: "note", message, origin })));
    if (rendered?.output) findings.push(...checkManifests(rendered.output, resolved, context));
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    const isTold = findings.some(({ message }) => message === error.message);
    if (!isTold) findings.push({ type: "unsupported", message: error.message, origin: app.origin });
  }
  return findings;
}

/** Findings on what has no effect. Of the unknown fields of a spec, Argo CD knows only the hydrator. */
function checkIgnoredFields(app: Manifest): CheckFinding[] {
  const { spec, unsupported } = parseApplicationSpec(app.object.spec);
  const unknown = unsupported.map((field): CheckFinding => {
    const origin = locateField(app, field.split("."));
    return field === HYDRATOR
      ? { type: "unsupported", message: `${field} is not supported.`, origin }
      : { type: "note", message: `${field} is no field of an Application, and has no effect.`, origin };
  });
  const ignored = findIgnoredFields({ ...(app.object as Application), spec }).map(
    ({ path, message, differs }): CheckFinding => ({
      type: differs ? "unsupported" : "note",
      message,
      origin: locateField(app, path),
    }),
  );
  return [...unknown, ...ignored];
}

function checkOperation(app: Manifest): CheckFinding[] {
  const problem = app.object.operation ? parseOperation(app.object.operation).problem : undefined;
  return problem ? [{ type: "unsupported", message: problem, origin: locateField(app, ["operation"]) }] : [];
}

function checkManifests(output: OfflineRenderOutput, resolved: Resolved, context: CheckContext): CheckFinding[] {
  const { app, options } = resolved;
  const { syncOptions } = options;
  const { all, excluder, declared } = placeObjects(output.manifests, resolved);
  const exclusions = describeExclusions(declared, excluder);
  const findings: CheckFinding[] = [
    ...(exclusions ? [{ type: "unsupported" as const, message: exclusions }] : []),
    ...checkProjectViolations(declared, resolved),
    ...(options.adopt ? [] : checkSharedResources(declared, resolved, context.owners)),
    ...findArgoHazards(all, context).map((hazard) => ({ type: "hazard" as const, ...hazard })),
    ...[...output.repeated, ...output.skipped, ...output.missingInputs].map((message) => ({
      type: "note" as const,
      message,
    })),
    ...findOptionNotices([], all).map(({ message, origin }) => ({ type: "note" as const, message, origin })),
  ];
  const installed = selectHelmHooks(declared, () => "install");
  try {
    planSync({ app, declared: installed, syncOptions, view: UNKNOWN_VIEW, pruneCandidates: [], strictOrder: false });
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    // An app that runs already has what it needs, and is not held up by this.
    const lines = ["In an empty cluster, Fairlead would refuse this order as a deadlock:", ...error.problem.causes];
    findings.push({ type: "hazard", hazard: "late-prerequisite", message: lines.join("\n") });
  }
  return findings;
}
