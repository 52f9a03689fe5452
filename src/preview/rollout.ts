/** What a merge does to the waits between Applications, and the order in which it will roll out. It has no I/O. */
import type { RolloutGraph, RolloutNode } from "../argo/rollout/graph.ts";
import { buildDeclaredRollout, checkDependencies, type DeclaredRollout } from "../check/rollouts.ts";
import type { RepoScan } from "../check/scan.ts";
import { groupBy } from "../core/collections.ts";
import type { Manifest } from "../core/object.ts";
import type { AppPair } from "./ownership.ts";
import type { ApplicationPreview, PreviewFinding } from "./report.ts";

export interface RolloutPreview {
  /** The previews, with the faults in their dependencies that the base does not have. */
  readonly previews: readonly ApplicationPreview[];
  /** The same faults, of the apps that the change does not reach in any other way. */
  readonly findings: readonly PreviewFinding[];
  /** The names of the apps that will sync, in the groups in which they do. */
  readonly order: readonly (readonly string[])[];
}

/** Gives a function that counts the syncs that must end, one after another, before an app's can start. */
function createDepthCounter(graph: RolloutGraph, synced: ReadonlySet<string>): (node: RolloutNode) => number {
  const depths = new Map<string, number>();
  const countBehind = (key: string, list: () => readonly RolloutNode[]): number => {
    if (!depths.has(key)) {
      // A cycle ends here. It is a finding of its own.
      depths.set(key, 0);
      depths.set(
        key,
        list().reduce((most, each) => Math.max(most, count(each) + Number(synced.has(each.key))), 0),
      );
    }
    return depths.get(key) ?? 0;
  };
  const count = (node: RolloutNode): number =>
    Math.max(
      countBehind(node.key, () => node.dependsOn.flatMap((key) => graph.get(key) ?? [])),
      countBehind(`${node.stage?.parent} ${node.stage?.number}`, () => graph.listEarlier(node)),
    );
  return count;
}

/** Whether the controller will sync it by itself. */
function willSync({ change, objects, fields, manualReason }: ApplicationPreview): boolean {
  return !manualReason && (change === "created" || objects.length + fields.length > 0);
}

function computeOrder(
  { graph, nodes }: DeclaredRollout,
  previews: ReadonlyMap<AppPair, ApplicationPreview>,
): string[][] {
  const synced = [...previews].flatMap(([{ head }, preview]) => {
    const node = head && willSync(preview) ? nodes.get(head.manifest) : undefined;
    return node ? { node, name: preview.name } : [];
  });
  const countDepth = createDepthCounter(graph, new Set(synced.map(({ node }) => node.key)));
  const stages = [...groupBy(synced, ({ node }) => countDepth(node))].sort(([a], [b]) => a - b);
  return stages.map(([, some]) => some.map(({ name }) => name).sort());
}

export function previewRollout(
  baseScan: RepoScan,
  headScan: RepoScan,
  isWhole: boolean,
  previews: ReadonlyMap<AppPair, ApplicationPreview>,
): RolloutPreview {
  const [base, head] = [buildDeclaredRollout(baseScan, isWhole), buildDeclaredRollout(headScan, isWhole)];
  const known = new Set(
    [...base.nodes].flatMap(([app, { key }]) => checkDependencies(app, base).map(({ message }) => `${key} ${message}`)),
  );
  const listNew = (app: Manifest | undefined): PreviewFinding[] =>
    (app ? checkDependencies(app, head) : [])
      .filter(({ message }) => !known.has(`${app && head.nodes.get(app)?.key} ${message}`))
      .map(({ type, message, origin }) => ({
        type: "dependency",
        severity: type === "note" ? "warning" : "failure",
        message,
        origin,
      }));
  const shown = new Set([...previews.keys()].map((app) => app.head?.manifest));
  const others = [...head.nodes].filter(([app]) => !shown.has(app));
  return {
    previews: [...previews].map(([app, each]) => ({
      ...each,
      findings: [...each.findings, ...listNew(app.head?.manifest)],
    })),
    findings: others.flatMap(([app, { key }]) =>
      listNew(app).map((each) => ({ ...each, message: `Application ${key}: ${each.message}` })),
    ),
    order: computeOrder(head, previews),
  };
}
