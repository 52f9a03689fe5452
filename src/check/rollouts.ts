/** The graph of waits between the Applications that a repository declares, and what is wrong with it. It has no I/O. */
import type { Application } from "../argo/api/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, APPLICATIONS } from "../argo/api/names.ts";
import { withController } from "../argo/appset/ownership.ts";
import type { ApplicationSet } from "../argo/appset/spec.ts";
import { findDependencyErrors, RolloutGraph, type RolloutNode, toRolloutNode } from "../argo/rollout/graph.ts";
import { formatApp } from "../core/app.ts";
import { locateField, type Manifest } from "../core/object.ts";
import { withDefaultNamespace } from "./application.ts";
import { filterByRole } from "./discovery.ts";
import type { CheckFinding } from "./report.ts";
import { getScanContext, type RepoScan, toContentKey } from "./scan.ts";

export interface DeclaredRollout {
  readonly graph: RolloutGraph;
  readonly nodes: ReadonlyMap<Manifest, RolloutNode>;
  /** Whether a name that is absent here is absent from the repository. */
  readonly isComplete: boolean;
}

/** `isWhole` is false if the scan leaves out a part of the repository. */
export function buildDeclaredRollout(scan: RepoScan, isWhole: boolean): DeclaredRollout {
  const { controllerNamespace } = getScanContext(scan, []);
  const parents = new Map<string, Application>();
  for (const { app, rendered } of scan.apps) {
    const children = filterByRole(rendered?.output?.manifests ?? [], "application");
    for (const child of children) parents.set(toContentKey(child), withDefaultNamespace(app, controllerNamespace));
  }
  const toNode = ({ app, set }: RepoScan["apps"][number]): RolloutNode => {
    const parent = parents.get(toContentKey(app));
    const application = withDefaultNamespace(app, parent?.spec?.destination?.namespace || controllerNamespace);
    if (!set) return toRolloutNode(application, parent && `${APPLICATIONS.kind}/${formatApp(parent.metadata)}`);
    const owner = { ...set.object, kind: APPLICATION_SETS.kind, metadata: { uid: "declared", ...set.object.metadata } };
    return toRolloutNode(withController(application, owner as ApplicationSet));
  };
  const nodes = new Map(scan.apps.map((each) => [each.app, toNode(each)]));
  return {
    graph: new RolloutGraph(nodes.values()),
    nodes,
    isComplete: isWhole && scan.sets.every(({ generated }) => generated),
  };
}

/** The findings on a cycle that an Application is in, and on the names in its `depends-on` that nothing declares. */
export function checkDependencies(app: Manifest, { graph, nodes, isComplete }: DeclaredRollout): CheckFinding[] {
  const node = nodes.get(app);
  const { missing, cycle } = node ? findDependencyErrors(node, graph) : {};
  const origin = locateField(app, ["metadata", "annotations", ANNOTATIONS.dependsOn]);
  const findings: CheckFinding[] = [];
  if (cycle) findings.push({ type: "unsupported", message: cycle, origin });
  const caveat = "It is never synced, unless that one is made elsewhere.";
  if (missing) findings.push({ type: isComplete ? "unsupported" : "note", message: `${missing} ${caveat}`, origin });
  return findings;
}
