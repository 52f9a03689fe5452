/** What a caller can have done to an Application or a set. Each is checked against their rights, and recorded. */
import type { Application } from "../argo/api/application.ts";
import { APPLICATION_SETS, APPLICATIONS } from "../argo/api/names.ts";
import { isAutomated, isOtherRevision } from "../argo/api/operation.ts";
import { formatRevisions } from "../argo/api/rollout.ts";
import type { ApplicationSet } from "../argo/appset/spec.ts";
import type { DeleteApplicationOptions, OnBehalf, SyncApplicationOptions } from "../client/applications/options.ts";
import { rollbackApplication, setRolloutPaused } from "../client/applications/rollouts.ts";
import {
  approveDeletion,
  createApplication,
  deleteApplication,
  editApplication,
  getApplication,
  syncApplication,
  terminateOperation,
} from "../client/applications/writes.ts";
import { formatApp } from "../core/app.ts";
import { type Deadline, withDeadline } from "../core/deadline.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import { formatTimestamp, MINUTE } from "../core/units.ts";
import { EVENTS } from "../kube/endpoints.ts";
import { ApplicationNotFoundError, toApplication, toApplicationAddress } from "../query/applications.ts";
import { READ_TIMEOUT } from "../query/view/live-query.ts";
import type { AppTarget } from "../query/view/model.ts";
import { toApplicationRow, toSetRow } from "../query/view/rows.ts";
import { type AccessSubject, type Action, type Principal, requirePermission } from "./caller.ts";
import type { ServerServices } from "./services.ts";

export type SyncRequest = Pick<SyncApplicationOptions, "prune" | "dryRun" | "resources" | "syncOptions" | "retry"> &
  Pick<OnBehalf, "specHash" | "syncStrategy" | "info" | "supersedesAutomated"> & {
    readonly revisions: readonly string[];
  };

/** A refresh renders the sources, which a large chart makes slow. */
const REFRESH_TIMEOUT = 2 * MINUTE;

const toApi = (type: AppTarget["type"]) => (type === "application" ? APPLICATIONS : APPLICATION_SETS);

const toAccessSubject = ({ type }: AppTarget, object: KubeObject): AccessSubject =>
  type === "application" ? toApplicationRow(toApplication(object)) : toSetRow(object as ApplicationSet, []);

/** The actions of one request on one Application or set. */
export class Actions {
  readonly #services: ServerServices;
  readonly #principal: Principal;
  readonly #target: AppTarget;
  #reading: Promise<KubeObject | undefined> | undefined;

  constructor(services: ServerServices, principal: Principal, target: AppTarget) {
    this.#services = services;
    this.#principal = principal;
    this.#target = target;
  }

  /** Reads it from the API server, once, so that neither the check nor a script's next step goes by a stale copy. */
  async read(action: Action): Promise<Application> {
    const found = await this.#find();
    const { type, name, namespace } = this.#target;
    const subject = found && toAccessSubject(this.#target, found);
    requirePermission(this.#principal, action, this.#services.viewer.access.isShared ? subject : this.#target);
    if (!found)
      throw new ApplicationNotFoundError(`There is no ${toApi(type).kind} ${name} in namespace ${namespace}.`);
    return toApplication(found);
  }

  /** It checks no right, and so is only for a caller who may create it. */
  async exists(): Promise<boolean> {
    return (await this.#find()) !== undefined;
  }

  /** Gives undefined if one of that name has been made meanwhile. */
  async create(application: Application): Promise<Application | undefined> {
    requirePermission(this.#principal, "create", toApplicationRow(application));
    this.#reading = undefined;
    const created = await this.#run((signal) => createApplication(this.#services.viewer.cluster, application, signal));
    return created && this.#record(created, "ResourceCreated", "created the Application");
  }

  /** Stores what `edit` makes of the latest version. To move it to another project takes the right to create it there. */
  async update(edit: (latest: Application) => Application): Promise<Application> {
    await this.read("update");
    const editAllowed = (latest: Application): Application => {
      const edited = edit(latest);
      const [before, after] = [toApplicationRow(latest), toApplicationRow(edited)];
      requirePermission(this.#principal, "update", before);
      if (after.project !== before.project) requirePermission(this.#principal, "create", after);
      return edited;
    };
    const { cluster } = this.#services.viewer;
    const updated = await this.#run((signal) => editApplication(cluster, { ...this.#target, signal }, editAllowed));
    return this.#record(updated, "ResourceUpdated", "changed the Application");
  }

  async delete(options: Pick<DeleteApplicationOptions, "cascade" | "propagationPolicy">): Promise<void> {
    const application = await this.read("delete");
    const check = (latest: Application) => requirePermission(this.#principal, "delete", toApplicationRow(latest));
    await this.#run((signal) =>
      deleteApplication(this.#services.viewer.cluster, { ...this.#target, ...options, signal }, check),
    );
    const what = options.cascade ? "with its objects" : "and kept its objects";
    await this.#record(application, "ResourceDeleted", `deleted the Application ${what}`);
  }

  async refresh(refresh: "normal" | "hard"): Promise<Application> {
    await this.read("refresh");
    const { cluster } = this.#services.viewer;
    return this.#run(
      (signal, deadline) => getApplication(cluster, { ...this.#target, refresh, signal, deadline }),
      REFRESH_TIMEOUT,
    );
  }

  async sync({
    revisions,
    specHash,
    syncStrategy,
    info,
    supersedesAutomated,
    ...options
  }: SyncRequest): Promise<Application> {
    const first = await this.read("sync");
    const isOther = (application: Application): boolean => isOtherRevision(application, { revisions });
    const may = (action: Action): boolean => this.#principal.may(action, toApplicationRow(first));
    const { syncOptions = first.spec.syncPolicy?.syncOptions } = options;
    if (syncOptions?.some((each) => /^\s*replace\s*=\s*true\s*$/i.test(each)) && !may("replace"))
      throw new FairleadError("refused", "server.sync.replace.allowed is false, so no sync may have Replace=true.");
    const mayOverride = may("override");
    // A preview may have seen a commit that the controller has yet to poll.
    const needsLatest = specHash !== undefined && (isAutomated(first) || !mayOverride);
    const latest = needsLatest && isOther(first) ? await this.refresh("normal") : first;
    if (needsLatest && isOther(latest))
      throw new FairleadError("refused", "A newer commit has landed since the preview.");
    if (isOther(latest) && !mayOverride) throw this.#principal.createDenial();
    const onBehalf = { username: this.#principal.username, specHash, syncStrategy, info, supersedesAutomated };
    const { application } = await this.#run((signal) =>
      syncApplication(this.#services.viewer.cluster, {
        ...this.#target,
        ...options,
        revision: revisions,
        onBehalf,
        signal,
      }),
    );
    const what = [options.dryRun && "a dry run of", options.resources ? "a partial sync" : "a sync"];
    const how = [revisions.length > 0 && `to ${formatRevisions(revisions)}`, options.prune && "that prunes"];
    return this.#record(application, "OperationStarted", `asked for ${[...what, ...how].filter(Boolean).join(" ")}`);
  }

  async rollBack({ id, prune, dryRun }: { id: number; prune?: boolean; dryRun?: boolean }): Promise<Application> {
    await this.read("rollback");
    const onBehalf = { username: this.#principal.username, dryRun };
    const { application } = await this.#run((signal) =>
      rollbackApplication(this.#services.viewer.cluster, {
        ...this.#target,
        id,
        prune: prune ?? false,
        onBehalf,
        signal,
      }),
    );
    return this.#record(
      application,
      "OperationStarted",
      `asked for ${dryRun ? "a dry run of " : ""}a rollback to ${id}`,
    );
  }

  async terminate(): Promise<void> {
    await this.read("sync");
    const { cluster } = this.#services.viewer;
    const { terminated, application } = await this.#run((signal) =>
      terminateOperation(cluster, { ...this.#target, signal }),
    );
    if (!terminated) throw new FairleadError("refused", "No operation is in progress.");
    const isWithdrawn = application.operation === undefined;
    await this.#record(
      application,
      "ResourceUpdated",
      isWithdrawn ? "withdrew the request" : "terminated the operation",
    );
  }

  async confirmPruning(): Promise<void> {
    if (!toApplicationRow(await this.read("confirm")).awaitsConfirmation)
      throw new FairleadError("refused", "No sync waits for a confirmation.");
    const application = await this.#run((signal) =>
      approveDeletion(this.#services.viewer.cluster, { ...this.#target, signal }),
    );
    await this.#record(application, "ResourceUpdated", "confirmed the pruning");
  }

  async setPaused(isPaused: boolean): Promise<void> {
    if (this.#target.type !== "applicationset") throw new FairleadError("input", "Only a set has a rollout.");
    const set = await this.read("pause");
    await this.#run((signal) => setRolloutPaused(this.#services.viewer.cluster, { ...this.#target, signal }, isPaused));
    await this.#record(set, "ResourceUpdated", `${isPaused ? "paused" : "resumed"} the rollout`);
  }

  async #find(): Promise<KubeObject | undefined> {
    const { cluster, access, namespaces } = this.#services.viewer;
    const { type, namespace } = this.#target;
    const address = { ...toApplicationAddress(this.#target), api: toApi(type) };
    const isServed = type !== "app" && !(access.isShared && !namespaces?.includes(namespace));
    if (isServed) this.#reading ??= this.#run((signal) => cluster.get(address, { signal }));
    return this.#reading;
  }

  #run<T>(work: (signal: AbortSignal, deadline: Deadline) => Promise<T>, timeout = READ_TIMEOUT): Promise<T> {
    return withDeadline({ timeout }, work);
  }

  /** Says who did it, in the log and in an Event. In `ui` the API server's own audit has the user. */
  async #record<T extends KubeObject>(object: T, reason: string, action: string): Promise<T> {
    const { username: user } = this.#principal;
    if (user === undefined) return object;
    const { viewer, log } = this.#services;
    const { apiVersion, kind, metadata } = object;
    const { name, namespace, uid } = metadata;
    const message = `${user} ${action}.`;
    log({
      level: "info",
      message,
      user,
      [kind === APPLICATIONS.kind ? "application" : "applicationSet"]: formatApp(this.#target),
    });
    const time = formatTimestamp(viewer.cluster.now());
    const event = {
      ...{ apiVersion: "v1", kind: "Event", metadata: { generateName: `${name}.`, namespace, annotations: { user } } },
      ...{ involvedObject: { apiVersion, kind, name, namespace, uid }, source: { component: "fairlead-server" } },
      ...{ type: "Normal", reason, message, count: 1, firstTimestamp: time, lastTimestamp: time },
    };
    await this.#run((signal) => viewer.cluster.create(EVENTS, event, { signal })).catch((error: unknown) =>
      log({ level: "warn", message: `An Event could not be written: ${getMessage(error)}` }),
    );
    return object;
  }
}
