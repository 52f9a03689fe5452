/** Runs an app's Helm test hooks. */

import { formatApp } from "../core/app.ts";
import { FairleadError } from "../core/errors.ts";
import { Observer } from "../kube/cache/observer.ts";
import { indexByStep } from "../plan/desired/objects.ts";
import { planTests } from "../plan/planner.ts";
import { SyncOperation } from "./execute/operation.ts";
import { createOperation, withLockAndFreshState } from "./execute/session.ts";
import type { TestOptions } from "./options.ts";
import { type RecordedApp, readRecordedApp } from "./prepare/app-state.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import { checkRights } from "./prepare/rights.ts";
import type { SyncResult } from "./result.ts";
import type { SyncTarget } from "./target.ts";

async function prepareTests(
  target: SyncTarget,
  options: TestOptions,
): Promise<(PreparedSync & RecordedApp) | undefined> {
  const { app, cluster } = target;
  const recorded = await readRecordedApp(target, options, "test");
  if (!recorded || recorded.stored.state.operation.type === "delete") return undefined;
  const plan = planTests(app, recorded.manifests, recorded.live);
  // A pipeline that is meant to test must not pass for lack of tests.
  if (plan.steps.length === 0) {
    const message = `The app ${formatApp(app)} has no object with the annotation helm.sh/hook: test.`;
    throw new FairleadError("refused", message);
  }
  const operation = createOperation("sync", cluster.now(), recorded.stored.state.operation);
  const declared = indexByStep(recorded.manifests, plan);
  const prepared = { ...recorded, plan, operation, declared, pruneCandidates: [], isPartial: true };
  await checkRights(target, prepared, {}, options.signal);
  return prepared;
}

/** Resolves with undefined if there is no such app. The record's revision and result stay as they are. */
export async function testApp(target: SyncTarget, options: TestOptions): Promise<SyncResult | undefined> {
  const startedAt = performance.now();
  const draft = await prepareTests(target, options);
  if (!draft) return undefined;
  const observer = new Observer(target.cluster, draft.catalog);
  const again = (): ReturnType<typeof prepareTests> => prepareTests(target, options);
  return withLockAndFreshState(target, options, draft, again, async (session, prepared) => {
    if (!prepared) return undefined;
    const { steps } = prepared.plan;
    const run = new SyncOperation(session, prepared, { observer, policy: options, context: options });
    await run.begin();
    const execution = await run.execute(steps);
    await run.cleanUpHooks(steps, execution);
    await run.finish(execution);
    return { ...run.buildResult(execution, startedAt), revision: prepared.latestRevision };
  }).finally(() => observer.close());
}
