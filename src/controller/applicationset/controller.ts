import type { Application } from "../../argo/api/application.ts";
import { APPLICATION_SETS } from "../../argo/api/names.ts";
import { sleep } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { PushEvent } from "../repo/types.ts";
import type { ReconciledObject, Shard } from "../runtime/sharded-controller.ts";
import { ShardedController } from "../runtime/sharded-controller.ts";
import { ApplicationSetReconciler, type AppSetServices } from "./reconciler.ts";
import { RemoteService } from "./remote.ts";

const RETRY_WATCH_AFTER = MINUTE;

/** The controller of ApplicationSets. */
export class ApplicationSetController extends ShardedController<ReconciledObject, ApplicationSetReconciler> {
  readonly #services: AppSetServices;
  readonly #remote: RemoteService;
  protected override readonly onChange: (set: ReconciledObject, isDeleted: boolean) => void;

  constructor(services: AppSetServices, shard: Pick<Shard, "includes">) {
    super(shard, services.index.sets);
    this.onChange = services.index.update;
    this.#services = services;
    this.#remote = new RemoteService(services, this.signal);
  }

  /**
   * Watches a namespace whose Applications have been listed. It resolves once closed, and never rejects: Applications go
   * on where the cluster has no sets, or the controller no right to them.
   */
  async watch(namespace: string): Promise<void> {
    const { cluster, index, log } = this.#services;
    const { signal } = this;
    const informer = this.createInformer(() => index.markListed(APPLICATION_SETS.kind, namespace));
    let lastWhy: string | undefined;
    while (!signal.aborted) {
      await cluster.watch({ api: APPLICATION_SETS, namespace }, informer.handle, signal).catch((error) => {
        const why = hasStatus(error, 404)
          ? "The cluster has no such CRD. Add it with --install-crds."
          : getMessage(error);
        if (why !== lastWhy && !signal.aborted)
          log({ level: "warn", namespace, message: `ApplicationSets cannot be read. ${why}` });
        lastWhy = why;
        // Sets that can no longer be read are still there, and may still gain Applications.
        if (hasStatus(error, 404) || informer.values().length === 0) informer.handle({ type: "listed", items: [] });
      });
      await sleep(RETRY_WATCH_AFTER, signal).catch(() => {});
    }
  }

  onApplicationChange(application: Application): void {
    for (const reconciler of this.reconcilers.values()) reconciler.onApplicationChange(application);
  }

  onPush({ repository }: PushEvent): void {
    if (repository) for (const reconciler of this.reconcilers.values()) reconciler.onWebhook(repository);
  }

  protected getKey({ metadata }: ReconciledObject): string {
    return metadata.uid ?? "";
  }

  protected createReconciler(set: ReconciledObject): ApplicationSetReconciler {
    return new ApplicationSetReconciler(set, this.#services, this.#remote);
  }
}
