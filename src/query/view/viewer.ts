import { APPLICATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { sleep } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { Limiter } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import { type AppSummary, listApps } from "../../engine/status.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster, ConnectOptions } from "../../kube/cluster.ts";
import { connect } from "../../kube/connect.ts";
import { listApplications } from "../applications.ts";
import { type AppSnapshot, readAppSnapshot, readStoredApp } from "./app-detail.ts";
import { ReadCache } from "./cache.ts";
import type { AppDetail, AppRow, AppTarget, Overview, ResourceDetail } from "./model.ts";
import { readResourceDetail } from "./resource-detail.ts";
import { toApplicationRow, toAppRow } from "./rows.ts";

/** The limit of one read. A cluster that has answered before is tried for a minute, too long for a page to wait. */
export const READ_TIMEOUT = 15 * SECOND;
/** How long the list waits for its rows. It shows what it has by then, and the rest when it is next asked. */
const ROWS_TIMEOUT = 1.5 * SECOND;
const ROW_CONCURRENCY = 4;

export interface ViewerOptions extends ConnectOptions {
  /** The only namespace to list. Default: all, or for a user who may not, the usual ones. */
  readonly namespace?: string;
}

const toTargetKey = ({ type, namespace, name }: AppTarget): string => `${type}/${namespace}/${name}`;

/** Looks at one cluster for any number of pages. What they ask at about the same time is read once. */
export class Viewer {
  readonly cluster: Cluster;
  readonly #namespace: string | undefined;
  readonly #snapshots = new ReadCache<AppSnapshot>({ minAge: SECOND / 2, costFactor: 2 });
  readonly #resources = new ReadCache<ResourceDetail>({ minAge: SECOND / 2, costFactor: 4 });
  readonly #rows = new ReadCache<AppRow>({ minAge: 3 * SECOND, costFactor: 5 });
  readonly #overviews = new ReadCache<Overview>({ minAge: SECOND, costFactor: 3 });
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
    this.cluster = cluster;
    this.#namespace = namespace;
  }

  readOverview(): Promise<Overview> {
    return this.#overviews.read("", () => this.#listRows(AbortSignal.timeout(READ_TIMEOUT)));
  }

  async readApp(target: AppTarget): Promise<AppDetail> {
    return (await this.#readSnapshot(target)).detail;
  }

  async readResource(target: AppTarget, key: string): Promise<ResourceDetail> {
    const read = async (): Promise<ResourceDetail> =>
      readResourceDetail(await this.#readSnapshot(target), key, AbortSignal.timeout(READ_TIMEOUT));
    return this.#resources.read(`${toTargetKey(target)} ${key}`, read);
  }

  close(): void {
    this.#limit.clear();
    this.cluster.close();
  }

  #readSnapshot(target: AppTarget): Promise<AppSnapshot> {
    return this.#snapshots.read(toTargetKey(target), async (last) => {
      const signal = AbortSignal.timeout(READ_TIMEOUT);
      return readAppSnapshot(await readStoredApp(this.cluster, target, last, signal), target, signal);
    });
  }

  async #listRows(signal: AbortSignal): Promise<Overview> {
    const cluster = this.cluster;
    const notes: string[] = [];
    const listEverywhere = async <T>(what: string, list: (namespace?: string) => Promise<T[]>): Promise<T[]> => {
      const all = await ignoreForbidden(list(this.#namespace));
      if (all) return all;
      const usual = this.#namespace ? [] : [...new Set([cluster.namespace, DEFAULT_NAMESPACE, "argocd"])];
      const found = await Promise.all(usual.map((each) => ignoreForbidden(list(each))));
      const allowed = usual.filter((_, index) => found[index]).join(", ");
      if (allowed) notes.push(`You may list ${what} only in some namespaces. Those in ${allowed} are shown.`);
      else notes.push(`You may not list ${what}.`);
      return found.flatMap((each) => each ?? []);
    };
    const isServed = (await cluster.readCatalog({ signal, maxAge: READ_TIMEOUT })).find(APPLICATIONS) !== undefined;
    const warn = (note: string): void => void notes.push(note);
    const listIn = (namespace?: string) => listApplications(cluster, { namespace, allNamespaces: !namespace, signal });
    const [apps, applications] = await Promise.all([
      listEverywhere("the records of apps", (namespace) => listApps(cluster, namespace, warn, signal)),
      isServed ? listEverywhere("Applications", listIn) : [],
    ]);
    const rows = [...(await this.#readRows(apps)), ...applications.map(toApplicationRow)];
    return { server: cluster.server, rows, notes };
  }

  /** The rows of apps that `sync` deploys. No controller reports on these, so each one's objects are looked at. */
  async #readRows(apps: readonly AppSummary[]): Promise<AppRow[]> {
    const baseRows = apps.map((summary) => toAppRow(summary));
    // What was seen of an earlier operation says nothing of this one.
    const toRowKey = (baseRow: AppRow): string => `${toTargetKey(baseRow)} ${baseRow.phase} ${baseRow.changedAt}`;
    const readRow = (baseRow: AppRow): Promise<AppRow> =>
      this.readApp(baseRow).then(
        ({ row }) => row,
        (error) => ({ ...baseRow, cause: getMessage(error).split("\n")[0] }),
      );
    const reads = baseRows.map((row) => this.#rows.read(toRowKey(row), () => this.#limit.add(() => readRow(row))));
    const waiting = new AbortController();
    await Promise.race([Promise.all(reads), sleep(ROWS_TIMEOUT, waiting.signal)]);
    waiting.abort();
    return baseRows.map((baseRow) => this.#rows.last(toRowKey(baseRow)) ?? baseRow);
  }
}
