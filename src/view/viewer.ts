import pLimit from "p-limit";
import type { Application } from "../application/application.ts";
import { getApplication, syncApplication } from "../application/asking.ts";
import { APPLICATIONS, DEFAULT_NAMESPACE } from "../application/names.ts";
import { listApplications } from "../application/reading.ts";
import { sleep } from "../cluster/abort.ts";
import type { Cluster, ConnectOptions } from "../cluster/cluster.ts";
import { connect } from "../cluster/connect.ts";
import { ifAllowed } from "../observe/survey.ts";
import { withDeadline } from "../resource/deadline.ts";
import { SECOND } from "../resource/duration.ts";
import { messageOf } from "../resource/errors.ts";
import { listApps } from "../sync/status.ts";
import type { AppSummary } from "../sync/summary.ts";
import { closeUp } from "./close-up.ts";
import { readDossier } from "./dossier.ts";
import type { CloseUp, Overview, Picture, Row, Target } from "./model.ts";
import { type Sitting, sit } from "./picture.ts";
import { Recent } from "./recent.ts";
import { rowOfApp, rowOfApplication } from "./rows.ts";

/** A cluster that has answered before is tried for a minute, and a page must say sooner that it is cut off. */
const ANSWER_WITHIN = 15 * SECOND;
/** For the list, which shows what it has by then and the rest when it is next asked. */
const ROWS_WITHIN = 1.5 * SECOND;
const ROWS_AT_ONCE = 4;

export interface ViewerOptions extends ConnectOptions {
  /** List only this one. Default: all, or for a user who may not, the usual ones. */
  readonly namespace?: string;
}

const idOf = ({ type, namespace, name }: Target): string => `${type}/${namespace}/${name}`;

/** Looks at one cluster for any number of pages. What they ask at about the same time is read once. */
export class Viewer {
  readonly #cluster: Cluster;
  readonly #namespace: string | undefined;
  readonly #sittings = new Recent<Sitting>({ least: SECOND / 2, timesItsCost: 2 });
  readonly #closeUps = new Recent<CloseUp>({ least: SECOND / 2, timesItsCost: 4 });
  readonly #rows = new Recent<Row>({ least: 3 * SECOND, timesItsCost: 5 });
  readonly #overviews = new Recent<Overview>({ least: SECOND, timesItsCost: 3 });
  readonly #limit = pLimit(ROWS_AT_ONCE);

  static async open(options: ViewerOptions): Promise<Viewer> {
    const cluster = await connect(options);
    // So that wrong credentials are told in the terminal, and at once.
    await cluster.catalog().catch((error) => {
      cluster.close();
      throw error;
    });
    return new Viewer(cluster, options.namespace);
  }

  private constructor(cluster: Cluster, namespace: string | undefined) {
    this.#cluster = cluster;
    this.#namespace = namespace;
  }

  overview(): Promise<Overview> {
    return this.#overviews.read("", () => this.#readOverview(AbortSignal.timeout(ANSWER_WITHIN)));
  }

  async picture(target: Target): Promise<Picture> {
    return (await this.#sitting(target)).picture;
  }

  async closeUp(target: Target, key: string): Promise<CloseUp> {
    const read = async (): Promise<CloseUp> =>
      closeUp(await this.#sitting(target), key, AbortSignal.timeout(ANSWER_WITHIN));
    return this.#closeUps.read(`${idOf(target)} ${key}`, read);
  }

  async refresh({ name, namespace }: Target): Promise<void> {
    await withDeadline({ timeout: ANSWER_WITHIN }, (signal, deadline) =>
      getApplication(this.#cluster, { name, namespace, refresh: "normal", signal, deadline }),
    );
  }

  async sync({ name, namespace }: Target, prune: boolean): Promise<void> {
    await syncApplication(this.#cluster, { name, namespace, prune, signal: AbortSignal.timeout(ANSWER_WITHIN) });
  }

  close(): void {
    this.#limit.clearQueue();
    this.#cluster.close();
  }

  #sitting(target: Target): Promise<Sitting> {
    return this.#sittings.read(idOf(target), async (last) => {
      const signal = AbortSignal.timeout(ANSWER_WITHIN);
      return sit(await readDossier(this.#cluster, target, last?.dossier, signal), target, signal);
    });
  }

  async #readOverview(signal: AbortSignal): Promise<Overview> {
    const cluster = this.#cluster;
    const notes: string[] = [];
    const everywhere = async <T>(what: string, list: (namespace?: string) => Promise<T[]>): Promise<T[]> => {
      const all = await ifAllowed(list(this.#namespace));
      if (all) return all;
      const usual = this.#namespace ? [] : [...new Set([cluster.namespace, DEFAULT_NAMESPACE, "argocd"])];
      const found = await Promise.all(usual.map((each) => ifAllowed(list(each))));
      const allowed = usual.filter((_, index) => found[index]).join(", ");
      notes.push(
        allowed
          ? `You may list ${what} only in some namespaces. Those in ${allowed} are shown.`
          : `You may not list ${what}.`,
      );
      return found.flatMap((each) => each ?? []);
    };
    const isServed = (await cluster.catalog({ signal, maxAge: ANSWER_WITHIN })).find(APPLICATIONS) !== undefined;
    const applicationsIn = (namespace?: string): Promise<Application[]> =>
      listApplications(cluster, { namespace, allNamespaces: !namespace, signal });
    const [apps, applications] = await Promise.all([
      everywhere("the records of apps", (namespace) =>
        listApps(cluster, namespace, (note) => notes.push(note), signal),
      ),
      isServed ? everywhere("Applications", applicationsIn) : [],
    ]);
    const rows = [...(await this.#rowsOf(apps)), ...applications.map(rowOfApplication)];
    return { server: cluster.server, rows, notes };
  }

  /** No controller reports on these, so each one's objects are looked at. */
  async #rowsOf(apps: readonly AppSummary[]): Promise<Row[]> {
    const heads = apps.map((summary) => rowOfApp(summary));
    // What was seen of an earlier operation says nothing of this one.
    const keyOf = (head: Row): string => `${idOf(head)} ${head.phase} ${head.changedAt}`;
    const look = (head: Row): Promise<Row> =>
      this.picture(head).then(
        ({ row }) => row,
        (error) => ({ ...head, cause: messageOf(error).split("\n")[0] }),
      );
    const looks = heads.map((head) => this.#rows.read(keyOf(head), () => this.#limit(look, head)));
    const waiting = new AbortController();
    await Promise.race([Promise.all(looks), sleep(ROWS_WITHIN, waiting.signal)]);
    waiting.abort();
    return heads.map((head) => this.#rows.last(keyOf(head)) ?? head);
  }
}
