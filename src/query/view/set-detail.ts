/** Reads an ApplicationSet for its page: its Applications by their steps, and its rollout. */

import { APPLICATION_SETS } from "../../argo/api/names.ts";
import { getStep, isRolloutPaused, NO_STEP } from "../../argo/api/rollout.ts";
import { isControlledBy } from "../../argo/appset/ownership.ts";
import { findSteps } from "../../argo/appset/rolling-sync.ts";
import { assessSetRollout } from "../../argo/appset/rollout-status.ts";
import type { ApplicationSet } from "../../argo/appset/spec.ts";
import { formatSetError, isSetRunByFairlead } from "../../argo/wait/set-state.ts";
import { toKey, toRef } from "../../core/identity.ts";
import { withoutCredentials } from "../../source/url.ts";
import { listApplications } from "../applications.ts";
import { judgeChildren, toHealthyVerdict } from "../why/children.ts";
import type { ExplainedObject, ExplainRequest } from "../why/explanation.ts";
import { type AppSnapshot, ViewNotFoundError } from "./app-detail.ts";
import { buildGraph } from "./graph.ts";
import { toApplicationRow, toSetRow } from "./rows.ts";

export async function readSetSnapshot(request: ExplainRequest): Promise<AppSnapshot> {
  const { cluster, catalog, name, namespace, signal } = request;
  const api = catalog.find(APPLICATION_SETS);
  const set = api && ((await cluster.get({ api, namespace, name }, { signal })) as ApplicationSet | undefined);
  if (!set) throw new ViewNotFoundError(`There is no ApplicationSet ${name} in namespace ${namespace}.`);
  const [all, { verdicts }] = await Promise.all([
    listApplications(cluster, { namespace, signal }),
    judgeChildren(set, request),
  ]);
  const members = all.filter((each) => isControlledBy(set, each));
  const objects = members.map((member): ExplainedObject => {
    const [ref, step] = [toRef(member), getStep(member) ?? NO_STEP];
    const verdict = verdicts.get(toKey(ref)) ?? toHealthyVerdict(ref);
    return { ref, hook: false, held: false, stage: { phase: "Sync", wave: Math.max(step, 0) }, verdict };
  });
  const differing = members
    .filter(({ status }) => status?.sync?.status === "OutOfSync")
    .map((each) => toKey(toRef(each)));
  const input = { objects, differing: new Set(differing), hooks: [], manifests: [], moves: [] };
  const error = formatSetError(set);
  const notes = error ? [{ problem: true, message: withoutCredentials(error) }] : [];
  const row = toSetRow(set, members.map(toApplicationRow));
  const detail = { ...buildGraph(input), row, notes, deadlocks: [], history: [] };
  if (findSteps(set).length === 0 || !isSetRunByFairlead(set)) return { row, input, detail };
  const { phase, message } = assessSetRollout(set, members, cluster.now());
  const isPaused = isRolloutPaused(set);
  return { row, input, detail, rollout: { phase, message: withoutCredentials(message), isPaused } };
}
