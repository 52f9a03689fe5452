import { hasStatus } from "../cluster/api-error.ts";
import type { Address, Cluster } from "../cluster/cluster.ts";
import { judgeRequestError } from "../health/rejection.ts";
import { contentsOf } from "../observe/contents.ts";
import type { Observer } from "../observe/observer.ts";
import { ifAllowed } from "../observe/survey.ts";
import { canBeInUse, holdsData, holdsOthers, inUse, isContainer, notOurs, optedOut } from "../plan/guards.ts";
import { deletesInForeground } from "../plan/removal.ts";
import { isRecordOf } from "../record/store.ts";
import type { App } from "../resource/app.ts";
import { formatRef, type ObjectRef, refOf } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Pod } from "../resource/typed.ts";
import { persist } from "./attempt.ts";
import type { Task, Turn } from "./execution.ts";
import { outlast } from "./follow.ts";
import type { Journal } from "./journal.ts";
import type { SyncEvent } from "./report.ts";
import type { Write } from "./session.ts";

export interface RemoverSetting {
  readonly cluster: Cluster;
  readonly app: App;
  readonly observer: Observer;
  readonly journal: Pick<Journal, "entryOf" | "forget">;
  readonly write: Write;
  readonly operation: "Prune" | "Delete";
  readonly pruneProtected: boolean;
  emit(event: SyncEvent): void;
}

const PODS = { group: "", version: "v1", kind: "Pod", plural: "pods" };

/** Deletes objects, behind the guards. */
export class Remover {
  private readonly setting: RemoverSetting;
  /** Guards that ask at the same time share one list. */
  private readonly podLists = new Map<string | undefined, Promise<readonly Pod[] | undefined>>();

  constructor(setting: RemoverSetting) {
    this.setting = setting;
  }

  task(ref: ObjectRef): Task {
    const run = async (turn: Turn): Promise<undefined> => {
      const kept = await persist(
        turn,
        () => this.remove(ref, turn),
        (rejection) => () => judgeRequestError(ref, rejection),
      );
      turn.report(kept ? { action: "kept", note: kept } : { action: "deleted" });
    };
    return { isWorkload: false, run };
  }

  /** Why an object is too precious to delete without being told to, or is still needed. */
  async protection(live: KubeObject, signal: AbortSignal): Promise<string | undefined> {
    const { cluster, app, operation, pruneProtected } = this.setting;
    if (operation === "Prune" && live.kind === "Namespace" && live.metadata.name === app.namespace) {
      return "it holds this app's record";
    }
    const used = canBeInUse(live) ? inUse(live, await this.podsBeside(live, signal)) : undefined;
    if (used || pruneProtected) return used;
    const precious = isContainer(live)
      ? holdsOthers(await contentsOf(live, cluster, signal), (object) => isRecordOf(app, object))
      : holdsData(live);
    return precious && `${precious}; --prune-protected deletes it`;
  }

  /** Deletes this very object, and waits until it has gone. */
  async destroy(live: KubeObject, address: Address, turn: Turn, onDeleting?: () => void): Promise<void> {
    const { cluster, observer, write } = this.setting;
    const { uid, finalizers = [], deletionTimestamp } = live.metadata;
    const inForeground = deletesInForeground(refOf(live));
    const propagation = inForeground ? "Foreground" : "Background";
    try {
      if (!deletionTimestamp) await write(turn, (signal) => cluster.delete(address, { uid, propagation, signal }));
    } catch (error) {
      // The precondition: it has gone, and its name is another's.
      if (!hasStatus(error, 409)) throw error;
    }
    if (!inForeground && finalizers.length === 0 && !isContainer(live) && live.kind !== "Pod") return;
    onDeleting?.();
    await outlast(live, observer, turn);
  }

  /** Gives the reason if the object is kept. */
  private async remove(ref: ObjectRef, turn: Turn): Promise<string | undefined> {
    const { cluster, app, observer, journal, operation } = this.setting;
    const { catalog } = observer;
    const api = catalog.find(ref);
    if (!api && catalog.unavailable.has(ref.group))
      return `its API does not answer: ${catalog.unavailable.get(ref.group)}`;
    const address = api && { api, namespace: ref.namespace, name: ref.name };
    const live = address && (await cluster.get(address, { signal: turn.signal }));
    const foreign = live && notOurs(live, app, journal.entryOf(ref)?.uid);
    if (address && live && !foreign) {
      const kept = live.metadata.deletionTimestamp
        ? undefined
        : (optedOut(live, operation) ?? (await this.protection(live, turn.signal)));
      if (kept) return kept;
      await this.destroy(live, address, turn, () => turn.report({ action: "deleting" }));
    }
    journal.forget(ref);
    return foreign;
  }

  private async podsBeside(live: KubeObject, signal: AbortSignal): Promise<readonly Pod[]> {
    const { cluster, emit } = this.setting;
    const { namespace } = live.metadata;
    const listing =
      this.podLists.get(namespace) ??
      ifAllowed(cluster.list({ api: PODS, namespace }, { signal }))
        .then((found) => found?.items)
        .finally(() => this.podLists.delete(namespace));
    this.podLists.set(namespace, listing);
    const pods = await listing;
    const ref = refOf(live);
    if (!pods)
      emit({
        type: "warning",
        ref,
        message: `Could not check whether a pod uses ${formatRef(ref)}: this user may not list pods.`,
      });
    return pods ?? [];
  }
}
