import { expect, inject } from "vitest";
import {
  type Application,
  type Controller,
  type ControllerOptions,
  type LogEntry,
  startController,
} from "../../../src/index.ts";
import { test as base, eventually, TestApp } from "../../support/app.ts";
import { createRepository, type TestRepository } from "../../support/git.ts";
import { object, secret, withMetadata } from "../../support/objects.ts";

export const IN_CLUSTER = "https://kubernetes.default.svc";
export const FINALIZER = "resources-finalizer.argocd.argoproj.io";
export const AUTOMATED = { automated: { prune: true, selfHeal: true } };

/** `gitops` is a repository and a namespace for Applications, which deploy to the namespace of `app`. */
export const test = base.extend<{ gitops: GitOps }>({
  gitops: async ({ admin, app }, use) => {
    const home = new TestApp(admin);
    await home.open();
    const repository = await createRepository();
    home.afterwards(() => repository.remove());
    const gitops = new GitOps(home, app, repository);
    await use(gitops);
    await home.close();
    expect(gitops.log.filter(({ level }) => level === "error")).toEqual([]);
  },
});

export function labelledSecret(type: string, name: string, data: object) {
  return withMetadata({ labels: { "argocd.argoproj.io/secret-type": type } }, secret(name, data));
}

export function project(name: string, spec: object) {
  return object("argoproj.io/v1alpha1", "AppProject", name, { spec });
}

/** Whether a pod of this name has been there, by the Events that outlive it. */
export async function hasRun(app: TestApp, pod: string) {
  return (await app.list("Event")).some(({ involvedObject, regarding = involvedObject }) => regarding.name === pod);
}

export class GitOps {
  readonly log: LogEntry[] = [];
  readonly home: TestApp;
  readonly repository: TestRepository;
  readonly #destination: TestApp;

  constructor(home: TestApp, destination: TestApp, repository: TestRepository) {
    this.home = home;
    this.#destination = destination;
    this.repository = repository;
  }

  async start(options: ControllerOptions = {}): Promise<Controller> {
    const controller = await startController({
      ...{ kubeconfig: inject("kubeconfig"), namespaces: [this.home.namespace], installCrds: true },
      ...{ allowLocalRepos: true, pollEvery: 400, onLog: (entry) => this.log.push(entry), ...options },
    });
    this.home.afterwards(() => controller.stop());
    return controller;
  }

  /** Commits these as all that the folder of this name declares. */
  commit(objects: object[], name = "shop") {
    return this.repository.commit({ [`${name}/all.yaml`]: objects });
  }

  /** An automated Application of the folder that has its name. */
  manifest(spec: object = {}, { name = "shop", ...metadata }: Record<string, unknown> = {}) {
    const defaults = {
      project: "default",
      source: { repoURL: this.repository.url, path: name, targetRevision: "main" },
      destination: { server: IN_CLUSTER, namespace: this.#destination.namespace },
      syncPolicy: AUTOMATED,
    };
    const application = object("argoproj.io/v1alpha1", "Application", name, { spec: { ...defaults, ...spec } });
    return withMetadata(metadata, application);
  }

  /** Commits the objects, starts a controller and creates their Application. Gives the commit. */
  async deploy(objects: object[], spec: object = {}, metadata: Record<string, unknown> = {}) {
    const [commit] = await Promise.all([this.commit(objects), this.start()]);
    await this.home.create(this.manifest(spec, metadata));
    return commit;
  }

  async application(name = "shop") {
    return (await this.home.get(`Application/${name}`)) as Application | undefined;
  }

  /** The Secrets that the controller keeps for Applications. */
  listRecords() {
    return this.home
      .list("Secret")
      .then((all) => all.filter(({ metadata }) => metadata.name !== "fairlead-installation"));
  }

  edit(patch: object, name = "shop") {
    return this.home.patch(`Application/${name}`, patch);
  }

  /** Waits until the status holds all of this, and gives it. */
  shows(status: object, name = "shop") {
    return eventually(async () => {
      const shown = (await this.application(name))?.status;
      expect(shown, JSON.stringify([shown?.conditions, shown?.operationState?.message])).toMatchObject(status);
      return shown;
    });
  }

  /** Synced and Healthy at this commit, after an operation that succeeded. */
  settles(revision?: string, name = "shop") {
    const sync = { status: "Synced", ...(revision && { revision }) };
    return this.shows({ sync, health: { status: "Healthy" }, operationState: { phase: "Succeeded" } }, name);
  }

  fails(message: RegExp, name = "shop") {
    return this.shows({ operationState: { phase: "Failed", message: expect.stringMatching(message) } }, name);
  }

  hasCondition(type: string, message: RegExp, name = "shop") {
    const condition = expect.objectContaining({ type, message: expect.stringMatching(message) });
    return this.shows({ conditions: expect.arrayContaining([condition]) }, name);
  }

  /** What `fairlead app wait` would answer. */
  wait(options: object = {}) {
    const name = { name: "shop", namespace: this.home.namespace };
    return this.home.client.waitForApplication({ ...name, timeout: 45_000, failedPhaseRetryLimit: 0, ...options });
  }

  /** What `fairlead app sync` would answer. */
  async sync(options: object = {}) {
    const name = { name: "shop", namespace: this.home.namespace };
    const { operationId } = await this.home.client.syncApplication({ ...name, ...options });
    return this.wait({ name: options.name ?? name.name, operationId });
  }

  /** Resolves once the controller has looked at the repository and the cluster again. */
  refresh(name = "shop") {
    return this.home.client.getApplication({ name, namespace: this.home.namespace, refresh: "normal" });
  }

  gone(name = "shop") {
    return eventually(async () => expect(await this.application(name)).toBeUndefined());
  }
}
