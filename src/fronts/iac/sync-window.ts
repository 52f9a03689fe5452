/** The check of a sync window that Argo CD's server makes, and that the Kubernetes API does not. */
import { parseSyncWindow } from "../../argo/settings/windows.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Fields } from "../../core/json.ts";

export function checkSyncWindow(window: Fields): void {
  const { phaseAt: fault } = parseSyncWindow(window);
  if (typeof fault === "string") throw new FairleadError("input", `A sync window is not valid: ${fault}.`);
}
