/** Plans a move: from what was read to its problems, or to its steps in their order. */
import { groupBy } from "../../core/collections.ts";
import { isSameJson } from "../../core/json.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import type { Adoption, AdoptionEdit, AdoptionFinding, AdoptionStep, AdoptionSubject } from "./adoption.ts";
import { checkMove, type Finding } from "./checks.ts";
import { buildCopy, holdOriginal, releaseCopy } from "./copies.ts";
import { checkTrial, findEdits, type Trial } from "./first-sync.ts";
import { hasSeenHold } from "./holds.ts";
import { type AdoptionState, findMoves, formatSubject, isCopyHeld, isOwnParent, type Move } from "./moves.ts";
import { checkSettings, type SettingsPair } from "./settings.ts";

/** What is read and tried once, before the first write. */
export interface AdoptionSurvey {
  /** Whether a replica of Fairlead's controller serves each namespace. */
  readonly isServed: { readonly from: boolean; readonly namespace: boolean };
  /** Absent if this user may not read all of them. */
  readonly settings?: SettingsPair;
  /** By `Kind/name`. */
  readonly trials: ReadonlyMap<string, Trial>;
  /** What the server has said to the dry runs of the root's writes, where it refused them. */
  readonly refusedWrites: readonly string[];
}

export type AdoptionPlan = Pick<Adoption, "steps" | "problems" | "warnings" | "edits">;

/** The copy as its controller will find it. Undefined if there is nothing to move, or it has moved. */
export function predictCopy(move: Move, state: AdoptionState): FleetObject | undefined {
  if (move.original) return releaseCopy(buildCopy(move, move.original, state));
  return move.copy && isCopyHeld(move, state) ? releaseCopy(move.copy) : undefined;
}

function checkControllers({ from, namespace, controller }: AdoptionState, survey: AdoptionSurvey): Finding[] {
  const { isServed, refusedWrites, settings } = survey;
  const findings: Finding[] = refusedWrites.map((message) => ({
    reason: "WriteRefused",
    message,
    remedy: `The move must create and update it in ${namespace}, and update and delete it in ${from}.`,
  }));
  if (controller === "Fairlead" && !isServed.namespace) {
    const remedy = "Start one, as fairlead install does, or give -n the namespace of yours.";
    findings.push({
      reason: "NoController",
      message: `No controller of Fairlead's is running for ${namespace}.`,
      remedy,
    });
  }
  if (controller === "Fairlead" && isServed.from) {
    const message = `Fairlead's controller serves ${from} already, and this command moves only between it and Argo CD.`;
    findings.push({ reason: "SameController", message, remedy: "Give --from or -n the namespace of Argo CD." });
  }
  if (!settings) {
    const message = "You may not read all the settings of both namespaces, so they were not compared.";
    findings.push({
      reason: "NotChecked",
      message,
      remedy: "Run this as an administrator, or pass --force.",
      forcible: true,
    });
  }
  return findings;
}

function checkPredictedCopy(
  move: Move,
  moves: readonly Move[],
  state: AdoptionState,
  survey: AdoptionSurvey,
): Finding[] {
  const [copy, trial] = [predictCopy(move, state), survey.trials.get(formatSubject(move))];
  if (!copy) return [];
  const findings = [
    ...(survey.settings && isApplication(copy) ? checkSettings(copy, survey.settings) : []),
    ...checkTrial(move, copy, trial ?? { type: "unknown", message: "it has appeared since the checks." }, moves, state),
  ];
  // Once the original has gone, nothing is gained by leaving the app with no controller.
  return move.original ? findings : findings.map((each) => (each.forcible ? { ...each, isWarning: true } : each));
}

/** The parents whose manifests must change first, and all above them, which would take their holds off. */
function findWaiting(moves: readonly Move[], edits: readonly AdoptionEdit[]): Set<Move> {
  const waiting = new Set<Move>();
  for (const move of moves.filter(
    ({ kind, name }) => kind === "Application" && edits.some(({ parent }) => parent === name),
  ))
    for (let each: Move | undefined = move; each; each = each.parent) waiting.add(each);
  return waiting;
}

/**
 * Copies and holds go from the top down. A parent that is not held would undo a child's hold, and would prune its copy,
 * which has the parent's marks. Deletions and releases go from the bottom up, so that the root shows to the end that the
 * move is not over. No copy is released while any original is left.
 */
function planSteps(moves: readonly Move[], edits: readonly AdoptionEdit[], state: AdoptionState): AdoptionStep[] {
  const toSteps = ({ kind, name }: Move, ...actions: (AdoptionStep["action"] | false)[]): AdoptionStep[] =>
    actions.flatMap((action) => (action ? { action, kind, name } : []));
  const planHolds = (move: Move): AdoptionStep[] => {
    const { original, copy } = move;
    if (!original) return [];
    const [held, { finalizers = [], ownerReferences = [] }] = [holdOriginal(original, state), original.metadata];
    const isHeld = isSameJson(held, { ...original, metadata: { ...original.metadata, finalizers, ownerReferences } });
    const steps = toSteps(
      move,
      !copy && "create",
      !isHeld && "hold",
      !isApplication(original) && !hasSeenHold(original) && "await",
    );
    return isOwnParent(original) ? steps.toReversed() : steps;
  };
  const [upwards, waiting] = [moves.toReversed(), findWaiting(moves, edits)];
  const isReleased = (move: Move): boolean => !waiting.has(move) && (Boolean(move.original) || isCopyHeld(move, state));
  return [
    ...moves.flatMap(planHolds),
    ...upwards.flatMap((move) => (move.original ? toSteps(move, "update", "delete") : [])),
    ...upwards.flatMap((move) => toSteps(move, isReleased(move) && "release")),
  ];
}

/** One of each finding about the settings, which many Applications share. */
function withoutRepeats(findings: readonly AdoptionFinding[]): AdoptionFinding[] {
  const toKey = (each: AdoptionFinding): string =>
    /^Settings|^Unsupported/.test(each.reason) ? each.message : `${formatSubject(each)} ${each.message}`;
  return [...groupBy(findings, toKey).values()].map(([first]) => first);
}

export function planAdoption(state: AdoptionState, survey: AdoptionSurvey, force = false): AdoptionPlan {
  const moves = findMoves(state);
  const [problems, warnings]: [AdoptionFinding[], AdoptionFinding[]] = [[], []];
  const add = ({ kind, name }: AdoptionSubject, findings: readonly Finding[]): void => {
    for (const { isWarning, ...finding } of findings) {
      const isWaived = finding.forcible && (force || isWarning);
      const { reason, message } = finding;
      if (isWaived) warnings.push({ kind, name, reason, message });
      else (isWarning ? warnings : problems).push({ kind, name, ...finding });
    }
  };
  add(state.root, checkControllers(state, survey));
  const moving = new Set(moves.map(formatSubject));
  for (const move of moves)
    add(move, [...checkMove(move, moving, state), ...checkPredictedCopy(move, moves, state, survey)]);
  const edits = moves.flatMap((move) => findEdits(move, survey.trials.get(formatSubject(move)), state));
  return {
    steps: problems.length > 0 ? [] : planSteps(moves, edits, state),
    problems: withoutRepeats(problems),
    warnings: withoutRepeats(warnings),
    edits: problems.length > 0 ? [] : edits,
  };
}
