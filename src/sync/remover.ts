import { ApiError, hasStatus } from "../cluster/api-error.ts";
import type { Address, Cluster } from "../cluster/cluster.ts";
import { judgeRequestError } from "../health/rejection.ts";
import type { Observer } from "../observe/observer.ts";
import type { Rereader } from "../observe/rereader.ts";
import { describeUnproven, isContainer, notOurs, optedOut, type Usage, usageBy } from "../plan/guards.ts";
import { propagationFor } from "../plan/removal.ts";
import { type Handling, handlingOf } from "../plan/sync-options.ts";
import { type App, isHomeOf } from "../resource/app.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef, type ObjectRef, refOf } from "../resource/identity.ts";
import { isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { persist } from "./attempt.ts";
import { releaseClaims } from "./claims.ts";
import type { Task, Turn } from "./execution.ts";
import { outlast } from "./follow.ts";
import type { Journal } from "./journal.ts";
import type { Consents } from "./options.ts";
import { type Circumstances, protectionOf, usageByPods } from "./protection.ts";
import type { ObjectReport, SyncEvent } from "./report.ts";
import type { Write } from "./session.ts";

export interface RemoverSetting extends Pick<Circumstances, "heirOf"> {
  readonly cluster: Cluster;
  readonly app: App;
  readonly observer: Observer;
  readonly rereader: Rereader;
  readonly journal: Pick<Journal, "entryOf" | "forget">;
  readonly write: Write;
  readonly operation: "Prune" | "Delete";
  readonly consents: Consents;
  readonly syncOptions: readonly string[];
  /** The declared objects. */
  readonly staying: readonly KubeObject[];
  emit(event: SyncEvent): void;
}

type Fate = Pick<ObjectReport, "action" | "note">;

/** Deletes objects, behind the guards. */
export class Remover {
  /** What was kept for good, so that no later run would delete it. */
  readonly spared: ObjectRef[] = [];
  private readonly setting: RemoverSetting;
  /** Guards that ask at the same time share one list. */
  private readonly podLists = new Map<string | undefined, Promise<Usage | undefined>>();

  private declaredUsage: Usage | undefined;
  private readonly staying: ObjectRef[];

  constructor(setting: RemoverSetting) {
    this.setting = setting;
    this.staying = setting.staying.map(refOf);
  }

  task(ref: ObjectRef): Task {
    const run = async (turn: Turn): Promise<undefined> => {
      const fate = await persist(
        turn,
        () => this.remove(ref, turn),
        (rejection) => () => judgeRequestError(ref, rejection),
      );
      if (fate.action === "kept") this.staying.push(ref);
      turn.report(fate);
    };
    return { isWorkload: false, run };
  }

  protection(live: KubeObject, signal: AbortSignal): Promise<string | undefined> {
    const {
      cluster,
      app,
      operation,
      heirOf,
      consents: { pruneProtected },
    } = this.setting;
    const { staying } = this;
    const usageBeside = (ref: ObjectRef): Promise<readonly Usage[]> => this.usageBeside(ref, signal);
    return protectionOf(live, { cluster, app, operation, pruneProtected, staying, heirOf, usageBeside, signal });
  }

  /** Deletes this very object, and waits until it has gone. */
  async destroy(live: KubeObject, address: Address, turn: Turn, onDeleting?: () => void): Promise<void> {
    await this.send(live, address, turn);
    const lingers =
      this.propagationOf(live) !== "Background" ||
      live.metadata.finalizers?.length ||
      isContainer(live) ||
      live.kind === "Pod";
    if (!lingers) return;
    onDeleting?.();
    await outlast(live, this.setting.observer, turn);
  }

  /** A StatefulSet may own its claims, which the guard on bound claims would then never see. */
  async spareClaims(live: KubeObject, address: Address, turn: Turn): Promise<void> {
    const names = live.kind === "StatefulSet" ? await releaseClaims(live, address, turn, this.setting) : [];
    const ref = refOf(live);
    const message = `The claims of ${formatRef(ref)} may hold data, and are kept despite its retention policy: ${firstFew(names).join(", ")}.`;
    if (names.length > 0) this.setting.emit({ type: "warning", ref, message });
  }

  private async send(live: KubeObject, address: Address, turn: Turn): Promise<void> {
    const { cluster, write } = this.setting;
    const { uid, deletionTimestamp } = live.metadata;
    const propagation = this.propagationOf(live);
    try {
      if (!deletionTimestamp) await write(turn, (signal) => cluster.delete(address, { uid, propagation, signal }));
    } catch (error) {
      // The precondition: it has gone, and its name is another's.
      if (!hasStatus(error, 409)) throw error;
    }
  }

  /** The app's options are not for its hooks, which have policies of their own. */
  private handlingOf(live: KubeObject): Handling {
    const { journal, syncOptions } = this.setting;
    return handlingOf(journal.entryOf(refOf(live))?.hook ? [] : syncOptions, live);
  }

  private propagationOf(live: KubeObject): ReturnType<typeof propagationFor> {
    return propagationFor(refOf(live), this.handlingOf(live));
  }

  private async addressOf(ref: ObjectRef, signal: AbortSignal): Promise<Address | undefined> {
    const { observer } = this.setting;
    const catalog = observer.catalog.unavailable.has(ref.group)
      ? await observer.refreshCatalog(signal)
      : observer.catalog;
    const api = catalog.find(ref);
    const outage = catalog.unavailable.get(ref.group);
    if (!api && outage)
      throw new ApiError(503, "ServiceUnavailable", `The API ${ref.group} does not answer: ${outage}`);
    return api && { api, namespace: ref.namespace, name: ref.name };
  }

  /** An object that a later run may yet delete stays in the record. */
  private async remove(ref: ObjectRef, turn: Turn): Promise<Fate> {
    const { rereader, app, journal, operation, consents } = this.setting;
    const address = await this.addressOf(ref, turn.signal);
    const live = address && (await rereader.read(ref, address.api.version, turn.signal));
    const foreign = live && notOurs(live, app, journal.entryOf(ref));
    if (address && live && !foreign) {
      const isGoing = live.metadata.deletionTimestamp !== undefined;
      const handling = this.handlingOf(live);
      const unwilling = isGoing
        ? undefined
        : (optedOut(live, handling, operation, consents.confirmDeletion ?? false) ??
          describeUnproven(journal.entryOf(ref), consents.pruneProtected));
      if (unwilling && handling.Delete !== "confirm") this.spared.push(ref);
      const note = unwilling ?? (isGoing ? undefined : await this.protection(live, turn.signal));
      if (note) return { action: "kept", note };
      if (isHomeOf(app, ref) && !isGoing) {
        // It holds the lock, so the wait for it is left to a step that runs after the release.
        await this.send(live, address, turn);
        return { action: "deleting" };
      }
      if (!isGoing && !consents.pruneProtected) await this.spareClaims(live, address, turn);
      await this.destroy(live, address, turn, () => turn.report({ action: "deleting" }));
    }
    journal.forget(ref);
    return foreign ? { action: "kept", note: foreign } : { action: "deleted" };
  }

  private async usageBeside(ref: ObjectRef, signal: AbortSignal): Promise<readonly Usage[]> {
    const { cluster, emit, staying } = this.setting;
    const { namespace } = ref;
    const listing =
      this.podLists.get(namespace) ??
      usageByPods(cluster, namespace, signal).finally(() => this.podLists.delete(namespace));
    this.podLists.set(namespace, listing);
    const pods = await listing;
    // A CronJob, or a workload with no replicas, has no pod just now.
    this.declaredUsage ??= usageBy(staying.filter(isWorkload));
    if (pods) return [pods, this.declaredUsage];
    const message = `This user may not list pods, so only the declared workloads were checked for use of ${formatRef(ref)}.`;
    emit({ type: "warning", ref, message });
    return [this.declaredUsage];
  }
}
