import { CONTROLLER, isCascading, PROJECTS } from "../../argo/api/names.ts";
import { getMessage } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { Informer } from "../../kube/cache/informer.ts";
import { hasStatus } from "../../kube/errors.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices } from "../runtime/services.ts";

type ProjectServices = Pick<ControllerServices, "cluster" | "namespace" | "index" | "log">;

/**
 * Lets an AppProject go once no Application uses it, which is what its finalizer means. Every replica does so, as the
 * write can be repeated. The Applications must have been listed.
 */
export class ProjectFinalizer {
  readonly #services: ProjectServices;
  readonly #loop: ReconcileLoop;
  readonly #projects: Informer<KubeObject>;

  constructor(services: ProjectServices, onFatal: (error: unknown) => void) {
    const { cluster, namespace, log } = services;
    this.#services = services;
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#reconcile(),
      now: () => cluster.now(),
      onError: (error) => log({ level: "warn", message: `A project could not be let go: ${getMessage(error)}` }),
    });
    this.#projects = new Informer({ transform: (project) => project, onChange: this.#loop.enqueue });
    const { listed, ended } = this.#projects.watch(cluster, { api: PROJECTS, namespace }, this.#loop.signal);
    Promise.all([listed, ended]).catch(onFatal);
  }

  close(): Promise<void> {
    return this.#loop.close();
  }

  async #reconcile(): Promise<undefined> {
    const { cluster, namespace, index } = this.#services;
    for (const { metadata } of this.#projects.values()) {
      const { name = "", finalizers = [], deletionTimestamp, resourceVersion } = metadata;
      if (!deletionTimestamp || !finalizers.some(isCascading)) continue;
      if ([...index.applications.values()].some(({ spec }) => (getText(spec, "project") || "default") === name)) {
        index.onNextChange(this.#loop.enqueue);
        continue;
      }
      const patch = { metadata: { resourceVersion, finalizers: finalizers.filter((each) => !isCascading(each)) } };
      const options = { fieldManager: CONTROLLER, signal: this.#loop.signal };
      await cluster.patch({ api: PROJECTS, namespace, name }, "merge", patch, options).catch((error) => {
        if (!hasStatus(error, 404, 409)) throw error;
      });
    }
  }
}
