/** When an app is synced, and which of its hooks then run. It has no I/O. */
import type { Application } from "../argo/api/application.ts";
import { isAutomated } from "../argo/api/operation.ts";
import { isBuiltInGroup, isWorkload } from "../core/kinds.ts";
import type { Phase } from "../core/stage.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import type { HookRun } from "./report.ts";

/** Why an app's change waits for someone, as a clause. */
export function findManualReason(application: Application): string | undefined {
  return isAutomated(application) ? undefined : "it is synced by hand";
}

/** The hooks that run something. The accounts and the settings that they come with are of no interest. */
export function listHooks(objects: readonly DesiredObject[], due: readonly Phase[]): HookRun[] {
  const running = objects.filter(
    ({ placement, object, ref }) => placement.hook && (isWorkload(object) || !isBuiltInGroup(ref.group)),
  );
  return due.flatMap((phase) =>
    running.flatMap(({ ref, placement }) => (placement.phases.includes(phase) ? { ref, phase } : [])),
  );
}
