import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { getApplication, syncApplication } from "../../client/applications/operations.ts";
import { sleep } from "../../core/abort.ts";
import { withDeadline } from "../../core/deadline.ts";
import { getMessage } from "../../core/errors.ts";
import { Limiter } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import type { AppSummary } from "../../engine/status.ts";
import { listApps } from "../../engine/status.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster, ConnectOptions } from "../../kube/cluster.ts";
import { connect } from "../../kube/connect.ts";
import { listApplications } from "../applications.ts";
import { type AppSnapshot, readAppSnapshot, readStoredApp } from "./app-detail.ts";
import { ReadCache } from "./cache.ts";
import type { AppDetail, AppRow, AppTarget, Overview, ResourceDetail } from "./model.ts";
import { readResourceDetail } from "./resource-detail.ts";
import { toApplicationRow, toAppRow } from "./rows.ts";

/** A cluster that has answered before is tried for a minute, and a page must say sooner that it is cut off. */
const READ_TIMEOUT = 15 * SECOND;
/** For the list, which shows what it has by then and the rest when it is next asked. */
const ROWS_TIMEOUT = 1.5 * SECOND;
const ROW_CONCURRENCY = 4;

export interface ViewerOptions extends ConnectOptions {
  /** List only this one. Default: all, or for a user who may not, the usual ones. */
  readonly namespace?: string;
}

const toTargetKey = ({ type, namespace, name }: AppTarget): string => `${type}/${namespace}/${name}`;

/** Looks at one cluster for any number of pages. What they ask at about the same time is read once. */
export class Viewer {
  readonly #cluster: Cluster;
  readonly #namespace: string | undefined;
  readonly #snapshots = new ReadCache<AppSnapshot>({ least: SECOND / 2, timesItsCost: 2 });
  readonly #resources = new ReadCache<ResourceDetail>({ least: SECOND / 2, timesItsCost: 4 });
  readonly #rows = new ReadCache<AppRow>({ least: 3 * SECOND, timesItsCost: 5 });
  readonly #overviews = new ReadCache<Overview>({ least: SECOND, timesItsCost: 3 });
  readonly #limit = new Limiter(ROW_CONCURRENCY);

  static async open(options: ViewerOptions): Promise<Viewer> {
    const cluster = await connect(options);
    // So that wrong credentials are told in the terminal, and at once.
    await cluster.readCatalog().catch((error) => {
      cluster.close();
      throw error;
    });
    return new Viewer(cluster, options.namespace);
  }

  private constructor(cluster: Cluster, namespace: string | undefined) {
    this.#cluster = cluster;
    this.#namespace = namespace;
  }

  readOverview(): Promise<Overview> {
    return this.#overviews.read("", () => this.#listRows(AbortSignal.timeout(READ_TIMEOUT)));
  }

  async readApp(target: AppTarget): Promise<AppDetail> {
    return (await this.#readSnapshot(target)).picture;
  }

  async readResource(target: AppTarget, key: string): Promise<ResourceDetail> {
    const read = async (): Promise<ResourceDetail> =>
      readResourceDetail(await this.#readSnapshot(target), key, AbortSignal.timeout(READ_TIMEOUT));
    return this.#resources.read(`${toTargetKey(target)} ${key}`, read);
  }

  async refresh({ name, namespace }: AppTarget): Promise<void> {
    await withDeadline({ timeout: READ_TIMEOUT }, (signal, deadline) =>
      getApplication(this.#cluster, { name, namespace, refresh: "normal", signal, deadline }),
    );
  }

  async sync({ name, namespace }: AppTarget, prune: boolean): Promise<void> {
    await syncApplication(this.#cluster, { name, namespace, prune, signal: AbortSignal.timeout(READ_TIMEOUT) });
  }

  close(): void {
    this.#limit.clear();
    this.#cluster.close();
  }

  #readSnapshot(target: AppTarget): Promise<AppSnapshot> {
    return this.#snapshots.read(toTargetKey(target), async (last) => {
      const signal = AbortSignal.timeout(READ_TIMEOUT);
      return readAppSnapshot(await readStoredApp(this.#cluster, target, last?.dossier, signal), target, signal);
    });
  }

  async #listRows(signal: AbortSignal): Promise<Overview> {
    const cluster = this.#cluster;
    const notes: string[] = [];
    const everywhere = async <T>(what: string, list: (namespace?: string) => Promise<T[]>): Promise<T[]> => {
      const all = await ignoreForbidden(list(this.#namespace));
      if (all) return all;
      const usual = this.#namespace ? [] : [...new Set([cluster.namespace, DEFAULT_NAMESPACE, "argocd"])];
      const found = await Promise.all(usual.map((each) => ignoreForbidden(list(each))));
      const allowed = usual.filter((_, index) => found[index]).join(", ");
      notes.push(
        allowed
          ? `You may list ${what} only in some namespaces. Those in ${allowed} are shown.`
          : `You may not list ${what}.`,
      );
      return found.flatMap((each) => each ?? []);
    };
    const isServed = (await cluster.readCatalog({ signal, maxAge: READ_TIMEOUT })).find(APPLICATIONS) !== undefined;
    const applicationsIn = (namespace?: string): Promise<Application[]> =>
      listApplications(cluster, { namespace, allNamespaces: !namespace, signal });
    const [apps, applications] = await Promise.all([
      everywhere("the records of apps", (namespace) =>
        listApps(cluster, namespace, (note) => notes.push(note), signal),
      ),
      isServed ? everywhere("Applications", applicationsIn) : [],
    ]);
    const rows = [...(await this.#readRows(apps)), ...applications.map(toApplicationRow)];
    return { server: cluster.server, rows, notes };
  }

  /** No controller reports on these, so each one's objects are looked at. */
  async #readRows(apps: readonly AppSummary[]): Promise<AppRow[]> {
    const heads = apps.map((summary) => toAppRow(summary));
    // What was seen of an earlier operation says nothing of this one.
    const keyOf = (head: AppRow): string => `${toTargetKey(head)} ${head.phase} ${head.changedAt}`;
    const look = (head: AppRow): Promise<AppRow> =>
      this.readApp(head).then(
        ({ row }) => row,
        (error) => ({ ...head, cause: getMessage(error).split("\n")[0] }),
      );
    const looks = heads.map((head) => this.#rows.read(keyOf(head), () => this.#limit.add(() => look(head))));
    const waiting = new AbortController();
    await Promise.race([Promise.all(looks), sleep(ROWS_TIMEOUT, waiting.signal)]);
    waiting.abort();
    return heads.map((head) => this.#rows.last(keyOf(head)) ?? head);
  }
}
