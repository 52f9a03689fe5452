import type { App } from "../resource/app.ts";
import type { KubeObject } from "../resource/object.ts";
import { isSharedCrd, renderOf } from "../resource/release.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import { rivalOf } from "./obstacles.ts";
import { deployerOf } from "./takeover.ts";

interface SharedCrdContext {
  readonly app: App;
  readonly view: View;
  readonly isRollback: boolean;
  mayAdopt(live: KubeObject): boolean;
}

function findSkipReason(
  crd: Declared,
  live: KubeObject,
  { app, isRollback, mayAdopt }: SharedCrdContext,
): string | undefined {
  const render = renderOf(crd);
  if (isRollback) return "a rollback does not take a CRD back";
  if (mayAdopt(live)) return undefined;
  const rival = rivalOf(live, app);
  const deployer = deployerOf(live);
  const isStranger = deployer && ![(app.application ?? app).name, render?.release.name].includes(deployer.name);
  const owner = rival ? `app ${rival}` : isStranger && `${deployer.tool} ${deployer.name}`;
  return owner ? `it is shared with the ${owner}. Pass --adopt to update it from here` : undefined;
}

/**
 * Takes out of a sync the CRDs from `crds` folders that someone else keeps up to date. Two releases that took turns to
 * write one could put an older schema back, and the server would then drop fields from stored objects.
 */
export function skipSharedCrds(declared: readonly Declared[], ground: SharedCrdContext): Declared[] {
  return declared.map((each) => {
    const live = isSharedCrd(each) && !each.excludedBy ? lookUp(ground.view, each.ref) : "absent";
    const skipReason = typeof live === "string" ? undefined : findSkipReason(each, live, ground);
    return skipReason ? { ...each, skipReason, placement: { ...each.placement, phases: [] } } : each;
  });
}
