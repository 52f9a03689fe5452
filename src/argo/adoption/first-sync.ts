/** Judges what the new controller would do first with a copy: sync an Application, or generate a set's. */
import { truncateList } from "../../core/errors.ts";
import { formatRef, type ObjectRef } from "../../core/identity.ts";
import { formatOrigin, type KubeObject, type Manifest } from "../../core/object.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import { findEffects } from "../../plan/hazards/unapplied.ts";
import { isEquivalent } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { getAutomation } from "../api/operation.ts";
import { findSteps } from "../appset/rolling-sync.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { isApplicationOrSet } from "../ownership.ts";
import type { AdoptionEdit } from "./adoption.ts";
import type { Finding } from "./checks.ts";
import { withoutHold } from "./holds.ts";
import { type AdoptionState, isLocal, type Move } from "./moves.ts";

/** A dry run of a copy's first sync. Its differences and messages hold no Secret's value. */
export interface SyncTrial {
  readonly type: "sync";
  readonly unsupported: readonly string[];
  /** The Applications and sets that it declares, each with its namespace. */
  readonly children: readonly Manifest[];
  readonly differences: readonly Difference[];
  readonly refusals: readonly string[];
  /** The objects that this user may not read. */
  readonly unread: readonly ObjectRef[];
  /** The hooks of a full sync. */
  readonly hooks: readonly ObjectRef[];
  /** Whether Argo CD's marks show that any object is this Application's. */
  readonly isTracked: boolean;
}

/** What came of trying a copy with the settings of its namespace. */
export type Trial =
  | SyncTrial
  | { readonly type: "set"; readonly names: readonly string[] }
  /** `invalid`: the controller would not run it. `unknown`: it could not be tried on this machine. */
  | { readonly type: "invalid" | "unknown"; readonly message: string };

const listLines = (heading: string, lines: readonly string[]): string =>
  [heading, ...truncateList(lines).map((line) => `- ${line}`)].join("\n");

/** The children that a parent would make again in the old namespace. */
export function findEdits(move: Move, trial: Trial | undefined, state: AdoptionState): AdoptionEdit[] {
  const application = move.original ?? move.copy;
  if (trial?.type !== "sync" || !application || !isLocal(application, state)) return [];
  return trial.children
    .filter(({ object }) => object.metadata.namespace === state.from)
    .map(({ object: { kind, metadata }, origin }) => ({
      kind: kind === "Application" ? kind : "ApplicationSet",
      name: metadata.name ?? "",
      parent: move.name,
      origin: formatOrigin(origin),
    }));
}

function describeDifference({ ref, action, before, after }: Difference): string {
  const restarts = action === "update" && after && findEffects(before, after).replacesPods;
  return `${action} ${formatRef(ref)}${restarts ? ", which restarts its pods" : ""}`;
}

/** Whether a difference is more than that a child has yet to be copied, is held, or has its old parent's marks. */
function isRealChange({ ref }: Difference, { children }: SyncTrial, { originals, copies }: AdoptionState): boolean {
  const isIt = (object: KubeObject): boolean => object.kind === ref.kind && object.metadata.name === ref.name;
  const declared = isApplicationOrSet(ref) ? children.find(({ object }) => isIt(object)) : undefined;
  const present = declared && (originals.find(isIt) ?? copies.find(isIt));
  if (!declared || !present) return true;
  return !isEquivalent(
    declared.object.spec,
    withoutHold(withoutHold(present, ANNOTATIONS.movingTo), ANNOTATIONS.movingFrom).spec,
  );
}

/** Under `RollingSync`, Argo CD's set syncs its Applications, which are not automated themselves. */
function findAutomation({ parent }: Move, copy: FleetObject) {
  const set = parent?.kind === "ApplicationSet" ? (parent.original ?? parent.copy) : undefined;
  if (set && findSteps(set).length > 0) return { prune: true };
  return isApplication(copy) ? getAutomation(copy) : undefined;
}

function checkChanges(move: Move, copy: FleetObject, trial: SyncTrial, state: AdoptionState) {
  const automation = findAutomation(move, copy);
  const isArgoCd = state.controller === "Argo CD";
  const all = trial.differences.filter((each) => isRealChange(each, trial, state));
  const leftovers = automation?.prune ? [] : all.filter(({ action }) => action === "prune");
  const changes = all.filter((each) => !leftovers.includes(each));
  const runsHooks = !isArgoCd && (changes.length > 0 || !(trial.isTracked || move.isParent));
  const lines = [
    ...changes.map(describeDifference),
    ...(runsHooks && (automation || changes.length > 0)
      ? trial.hooks.map((ref) => `run the hook ${formatRef(ref)}`)
      : []),
  ];
  const findings: Finding[] = [];
  if (leftovers.length > 0) {
    const names = leftovers.map(({ ref }) => formatRef(ref));
    const outcome = isArgoCd ? "Argo CD will not know of them" : "a sync with --prune will delete them";
    findings.push({
      reason: "Leftovers",
      message: listLines(`These are no longer declared, and ${outcome}:`, names),
      isWarning: true,
    });
  }
  if (lines.length === 0) return findings;
  const message = listLines(`Its ${automation ? "first" : "next"} sync under ${state.controller} would:`, lines);
  const remedy = isArgoCd
    ? "Sync it first. If a chart draws these values at random or looks them up, set them in its values. To accept the changes, pass --force."
    : `See the changes with fairlead app diff ${state.from}/${move.name}, and have Argo CD sync it first. To accept them, pass --force.`;
  return [
    ...findings,
    automation
      ? { reason: "SyncChanges", message, remedy, forcible: true }
      : { reason: "SyncChanges", message, isWarning: true },
  ] satisfies Finding[];
}

function checkGenerated(move: Move, names: readonly string[], moves: readonly Move[]): Finding[] {
  if (!move.original) return [];
  const present = moves.flatMap(({ parent, name }) => (parent === move ? name : []));
  const lines = [
    ...names.filter((name) => !present.includes(name)).map((name) => `make the Application ${name}`),
    ...present
      .filter((name) => !names.includes(name))
      .map((name) => `not generate ${name}, which would stay with no set`),
  ];
  const remedy =
    "Copy the Secrets of the clusters and repositories that its generators read. To accept this, pass --force.";
  const message = listLines("In the new namespace it would:", lines);
  return lines.length > 0 ? [{ reason: "SyncChanges", message, remedy, forcible: true }] : [];
}

function checkStrategy(set: FleetObject, { controller }: AdoptionState): Finding[] {
  const message = "Argo CD starts its RollingSync anew, which may sync its Applications once more, with their hooks.";
  return controller === "Argo CD" && findSteps(set).length > 0
    ? [{ reason: "SyncChanges", message, isWarning: true }]
    : [];
}

function describeUnknown({ isParent }: Move, message: string): Finding {
  const remedy = isParent
    ? "Run this where its sources can be rendered, since only they show in which namespace it makes its children."
    : "Run this where that works, or pass --force to move it without this check.";
  return { reason: "NotChecked", message: `It could not be tried here: ${message}`, remedy, forcible: !isParent };
}

/** `copy` is the copy as it will be once it is released. */
export function checkTrial(
  move: Move,
  copy: FleetObject,
  trial: Trial,
  moves: readonly Move[],
  state: AdoptionState,
): Finding[] {
  if (trial.type === "set") return [...checkGenerated(move, trial.names, moves), ...checkStrategy(copy, state)];
  if (trial.type !== "sync") {
    if (trial.type === "unknown") return [describeUnknown(move, trial.message)];
    const message = `It could not run in ${state.namespace}: ${trial.message}`;
    return [{ reason: "InvalidSpec", message, remedy: `Mend its spec, or the settings in ${state.namespace}.` }];
  }
  const { refusals, unread, unsupported } = trial;
  const refused: Finding = {
    reason: "SyncRefused",
    message: listLines("A sync would be refused:", refusals),
    remedy: "Mend that first, or pass --force to mend it after the move.",
    forcible: true,
  };
  return [
    ...(refusals.length > 0 ? [refused] : []),
    ...(unread.length > 0
      ? [
          describeUnknown(
            { ...move, isParent: false },
            listLines(
              "you may not read these:",
              unread.map((ref) => formatRef(ref)),
            ),
          ),
        ]
      : []),
    ...checkChanges(move, copy, trial, state),
    ...(state.controller === "Fairlead" ? unsupported : []).map(
      (message): Finding => ({ reason: "Unsupported", message, isWarning: true }),
    ),
  ];
}
