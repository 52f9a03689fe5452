/** Runs an app's Helm test hooks. */
import { Observer } from "../observe/observer.ts";
import { byStep } from "../plan/declared.ts";
import { planTests } from "../plan/planner.ts";
import { formatApp } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import type { TestOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import { type RecordedApp, readRecordedApp } from "./recorded-app.ts";
import type { SyncResult } from "./report.ts";
import { checkRights } from "./rights.ts";
import { Run } from "./run.ts";
import { newOperation, withCurrent } from "./session.ts";
import type { Site } from "./site.ts";

type PreparedTests = Prepared & Pick<RecordedApp, "latestRevision">;

async function prepareTests(site: Site, options: TestOptions): Promise<PreparedTests | undefined> {
  const { app, cluster } = site;
  const recorded = await readRecordedApp(site, options, "test");
  if (!recorded || recorded.stored.state.operation.type === "delete") return undefined;
  const plan = planTests(app, recorded.manifests, recorded.live);
  // A pipeline that is meant to test must not pass for lack of tests.
  if (plan.steps.length === 0) {
    throw new FairleadError(
      "refused",
      `The app ${formatApp(app)} has no object with the annotation helm.sh/hook: test.`,
    );
  }
  const operation = newOperation("sync", cluster.now(), recorded.stored.state.operation);
  const prepared = {
    ...recorded,
    plan,
    operation,
    declared: byStep(recorded.manifests, plan),
    leavers: [],
    isPartial: true,
  };
  await checkRights(cluster, prepared, options);
  return prepared;
}

/** Resolves with undefined if there is no such app. The record's revision and result stay as they are. */
export async function testApp(site: Site, options: TestOptions): Promise<SyncResult | undefined> {
  const startedAt = performance.now();
  const draft = await prepareTests(site, options);
  if (!draft) return undefined;
  const observer = new Observer(site.cluster, draft.catalog);
  const again = (): Promise<PreparedTests | undefined> => prepareTests(site, options);
  return withCurrent(site, options, draft, again, async (session, prepared) => {
    if (!prepared) return undefined;
    const { steps } = prepared.plan;
    const run = new Run(session, prepared, { history: prepared.stored?.state.history ?? [] }, observer, options);
    await run.begin();
    const ending = await run.walk(steps);
    await run.cleanUpHooks(steps, ending);
    await run.finish(ending);
    return { ...run.result(ending, startedAt), revision: prepared.latestRevision };
  }).finally(() => observer.close());
}
