import { dump } from "js-yaml";
import { expect, vi } from "vitest";
import { explain, parseManifests, type SyncOptions, type SyncResult, type Verdict } from "../../src/index.ts";
import { eventually, reportOn, type TestApp } from "../support/app.ts";

// These tests mostly wait for back-offs, so more of them than usual can run together.
vi.setConfig({ maxConcurrency: 16 });

export const WEB = "Deployment/web";
/** For tests in which the waiting is not the point. */
export const SHORT = { grace: 1000 };
/** For tests that clear the symptom themselves, on a machine that may be slow. */
export const PATIENT = { grace: 50_000 };

function chainOf(verdict: Verdict | undefined): Verdict[] {
  return verdict ? [verdict, ...chainOf(verdict.waitsOn?.[0])] : [];
}

/** Syncs these objects from a YAML file, and gives what the result says about one of them. */
export async function diagnose(
  app: TestApp,
  id: string,
  objects: readonly object[],
  options: Partial<SyncOptions> = {},
) {
  const yaml = objects.map((each) => dump(JSON.parse(JSON.stringify(each)))).join("---\n");
  const result = await app.trySync([], { manifests: parseManifests(yaml, "app.yaml"), ...options });
  const { verdict } = reportOn(result, id) ?? {};
  const chain = chainOf(verdict);
  const source = chain.findLast((link) => link.source)?.source;
  return {
    result,
    outcome: result.outcome,
    state: verdict?.state,
    reason: verdict?.reason,
    /** The kinds from the object down to its root cause. */
    chain: chain.map(({ subject }) => subject.kind).join(" > "),
    /** The line of the file that the remedy points to. */
    line: source?.line && yaml.split("\n")[source.line - 1].trim().replace(/^- /, ""),
    text: verdict ? explain(verdict, app.namespace).join("\n") : "",
  };
}

export function failure(reason: string, chain: string, line: string) {
  return { outcome: "failed", state: "failed", reason, chain, line };
}

/** That the last run showed this error, outlasted it and succeeded. */
export function expectRecovered(app: TestApp, result: SyncResult, id: string, reason: string) {
  expect(app.told(id).map(({ verdict }) => `${verdict?.state} ${verdict?.reason}`)).toContain(`stalled ${reason}`);
  expect(reportOn(result, id)?.verdict?.state).toBe("ready");
}

/** Syncs, and does `mend` once the error shows. */
export async function expectMendable(app: TestApp, id: string, objects: object[], reason: string, mend: () => unknown) {
  const running = app.sync(objects, PATIENT);
  const shown = eventually(() => expect(app.told(id).at(-1)?.verdict).toMatchObject({ state: "stalled", reason }));
  const [result] = await Promise.all([running, shown.then(mend)]);
  expectRecovered(app, result, id, reason);
}
