import type { Cluster } from "../../cluster/cluster.ts";
import { fieldsAt, toJson } from "../../resource/json.ts";
import type { Pod } from "../../resource/typed.ts";
import { CONFIG_MAPS, NAMESPACES, PODS, SECRETS } from "../apis.ts";
import { addressOf, follow, type Reconciler, reconcileEach, type Simulation } from "../reconcile.ts";
import type { Recorder } from "../recorder.ts";
import { NEVER } from "../timing.ts";
import { type ConfigKeys, type ConfigLookup, type ConfigRef, configRefsOf } from "./config.ts";
import type { Life } from "./life.ts";
import { type Certificate, type LogRequest, serveLogs } from "./logs.ts";
import { advancePod, lifeOf, newPodLife, type PodLife, readsConfig, slotsOf } from "./pod.ts";
import { NODE_NAME, registerNode } from "./registration.ts";
import { type PodStatus, statusOf } from "./status.ts";

/** The simulated node's I/O. `advancePod` decides everything. */
export class Kubelet {
  readonly #simulation: Simulation;
  readonly #recorder: Recorder;
  /** By UID. */
  readonly #pods = new Map<string, { readonly pod: Pod; readonly life: PodLife }>();
  /** By namespace, so that tests which share a sandbox and an image do not share its clock. */
  readonly #milestones = new Map<string, Map<string, number>>();

  constructor(simulation: Simulation, recorder: Recorder) {
    this.#simulation = simulation;
    this.#recorder = recorder;
  }

  async start(certificate: Certificate): Promise<void> {
    const { cluster, signal } = this.#simulation;
    await registerNode(cluster, await serveLogs(certificate, (request) => this.#containerFor(request), signal));
    reconcileEach<Pod>(
      this.#simulation,
      { api: PODS, fieldSelector: `spec.nodeName=${NODE_NAME}` },
      (pod) => this.#reconcilerFor(pod),
      (uid) => this.#pods.delete(uid),
    );
    void follow(this.#simulation, { api: NAMESPACES }, (event) => {
      if (event.type === "deleted") this.#milestones.delete(event.object.metadata.name ?? "");
    });
  }

  #reconcilerFor(first: Pod): Reconciler<Pod> {
    const { cluster, backoffScale } = this.#simulation;
    const { uid = "", namespace = "" } = first.metadata;
    const journal = this.#recorder.journalOf(first, { component: "kubelet", host: NODE_NAME });
    const milestones = this.#milestones.get(namespace) ?? new Map<string, number>();
    this.#milestones.set(namespace, milestones);
    let life = newPodLife(Date.now());
    let reported: PodStatus | undefined;
    let released = false;

    return async (pod) => {
      if (released) return NEVER;
      const now = Date.now();
      const config = await readConfig(cluster, namespace, readsConfig(pod, life, now) ? configRefsOf(pod) : []);
      const step = advancePod(pod, life, { now, backoffScale, config, firstTime: (key) => milestones.get(key) });
      life = step.life;
      this.#pods.set(uid, { pod, life });
      for (const key of step.milestones) if (!milestones.has(key)) milestones.set(key, now);
      journal(...step.notices);

      const status = statusOf(pod, life, reported ?? pod.status, now);
      if (toJson(status) !== toJson(reported)) await report(cluster, pod, status);
      reported = status;
      if (pod.metadata.deletionTimestamp) {
        await cluster.delete(addressOf(PODS, pod), { uid, gracePeriodSeconds: 0 });
        released = true;
      }
      return life.dueAt;
    };
  }

  #containerFor(request: LogRequest): Life | undefined {
    const found = [...this.#pods.values()].findLast(
      ({ pod }) => pod.metadata.namespace === request.namespace && pod.metadata.name === request.pod,
    );
    const slot = found && slotsOf(found.pod).find(({ container }) => container.name === request.container);
    return found && slot && lifeOf(found.life, slot);
  }
}

async function readConfig(cluster: Cluster, namespace: string, refs: readonly ConfigRef[]): Promise<ConfigLookup> {
  const keyOf = ({ kind, name }: ConfigRef) => `${kind}/${name}`;
  const found = new Map<string, ConfigKeys>();
  const distinct = new Map(refs.map((ref) => [keyOf(ref), ref]));
  const reads = [...distinct].map(async ([key, { kind, name }]) => {
    const object = await cluster.get({ api: kind === "Secret" ? SECRETS : CONFIG_MAPS, namespace, name });
    const keysOf = (field: string) => Object.keys(fieldsAt(object, field));
    if (object) found.set(key, { data: keysOf("data"), binaryData: keysOf("binaryData") });
  });
  await Promise.all(reads);
  return (ref) => found.get(keyOf(ref));
}

/** Conditions merge by type, which keeps those that others own. The UID keeps the write off a namesake. */
async function report(cluster: Cluster, pod: Pod, status: PodStatus): Promise<void> {
  const conditions = status.conditions?.map((condition) => ({ reason: null, message: null, ...condition }));
  const patch = { metadata: { uid: pod.metadata.uid }, status: { ...status, conditions } };
  await cluster.patch(addressOf(PODS, pod), "strategic", patch, { subresource: "status", fieldManager: "kubelet" });
}
