import type { Catalog } from "../resource/api-kind.ts";
import { type App, formatApp, isRecordOf, ownerOf } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { apiVersionOf, formatRef } from "../resource/identity.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import { formatOrigin, type KubeObject } from "../resource/object.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import { deployerOf } from "./takeover.ts";

/** The other app that a live object belongs to. */
export function rivalOf(live: KubeObject, app: App): string | undefined {
  const owner = ownerOf(live);
  return owner === formatApp(app) ? undefined : owner;
}

export interface Ground {
  readonly app: App;
  readonly catalog: Catalog;
  readonly view: View;
  mayAdopt(live: KubeObject): boolean;
}

function obstacleTo(
  { ref, api, object, handling }: Declared,
  { app, catalog, view, mayAdopt }: Ground,
): string | undefined {
  if (!api && isBuiltInGroup(ref.group)) {
    const served = catalog.kinds.filter(({ kind }) => kind.toLowerCase() === ref.kind.toLowerCase());
    const instead = served.map((each) => `${apiVersionOf(each)} ${each.kind}`).join(", ");
    return `is a ${object.apiVersion} ${ref.kind}, which the cluster does not serve${instead && `. It serves ${instead}`}`;
  }
  if (isRecordOf(app, object)) return "has the name of this app's own record";
  const live = lookUp(view, ref);
  if (typeof live === "string" || mayAdopt(live)) return undefined;
  const rival = rivalOf(live, app);
  if (rival?.startsWith("Application/"))
    return `belongs to the app ${rival}. Remove it there, or pass --adopt to take it over`;
  if (rival) return `belongs to the app ${rival}. Sync under that name, or pass --adopt to take it over`;
  const deployer = handling.FailOnSharedResource === "true" && !ownerOf(live) ? deployerOf(live) : undefined;
  if (!deployer || deployer.name === (app.application ?? app).name) return undefined;
  return `belongs to the ${deployer.tool} ${deployer.name}, and FailOnSharedResource is set. Pass --adopt to take it over`;
}

/** Throws if some objects can never be applied, as far as that shows without a request. */
export function checkObstacles(declared: readonly Declared[], ground: Ground): void {
  const lines = declared.flatMap((each) => {
    const obstacle = obstacleTo(each, ground);
    return obstacle ? `${formatOrigin(each.origin)}: ${formatRef(each.ref)} ${obstacle}.` : [];
  });
  if (lines.length === 0) return;
  throw new FairleadError(
    "refused",
    ["Some objects cannot be applied, so nothing was written.", ...firstFew(lines)].join("\n"),
  );
}

export interface Sweep {
  /** How many plain objects are declared, how many of those the app has already, and how many it would lose. */
  readonly declared: number;
  readonly known: number;
  readonly leaving: number;
}

/** Throws if a prune would take the whole app, which is what a failed render or a wrong name looks like. */
export function checkSweep(
  app: App,
  { declared, known, leaving }: Sweep,
  allowEmpty: boolean,
  requireOverlap: boolean,
): void {
  if (leaving === 0 || known > 0) return;
  const whole = `This would prune everything that the app ${formatApp(app)} has`;
  if (declared === 0 && !allowEmpty) {
    throw new FairleadError("refused", `${whole}, as only hooks are declared. If that is meant, pass --allow-empty.`);
  }
  if (declared > 0 && requireOverlap) {
    throw new FairleadError("refused", `${whole}, so these may be another app's manifests. Say which app with --name.`);
  }
}
