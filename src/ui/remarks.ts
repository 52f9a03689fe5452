import { formatStage } from "../resource/stage.ts";
import type { Node } from "../view/model.ts";

/** Why an object is not where, or not as, its manifest would lead one to expect. */
export function remarkOn({ move, state, ref }: Node): string | undefined {
  if (move) return `Moved here from ${formatStage(move.from)}, because ${move.because}.`;
  if (state !== "deferred") return undefined;
  const need = ref.kind === "PersistentVolumeClaim" ? "It binds only for a pod" : "It needs a later wave";
  return `${need}, so later waves do not wait for it.`;
}
