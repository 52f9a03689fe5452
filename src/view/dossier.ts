import { appOf } from "../application/app.ts";
import type { Application } from "../application/application.ts";
import { isObserved } from "../application/observed.ts";
import { readApplication } from "../application/reading.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import { type Declared, declare } from "../plan/declared.ts";
import { readRecord, type Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { checkApp } from "../resource/app.ts";
import { SECOND } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import type { Order } from "../sync/order.ts";
import { archiveOrEmpty, recall } from "../sync/revisions.ts";
import { recordPlace, type Site, siteOf } from "../sync/site.ts";
import type { Target } from "./model.ts";

const DISCOVERY_HOLDS_FOR = 10 * SECOND;

export class NotFound extends FairleadError {
  constructor(message: string) {
    super("failed", message);
  }
}

/** The last revision's manifests, as the engine takes them and as it places them. */
interface Revision {
  readonly order: Order;
  readonly declared: readonly Declared[];
}

/** All that is stored about one app. An Application that Argo CD runs has no record, and so no revision. */
export interface Dossier {
  readonly site: Site;
  readonly catalog: Catalog;
  readonly application?: Application;
  readonly stored?: Stored;
  readonly revision?: Revision;
}

async function revisionOf(
  site: Site,
  catalog: Catalog,
  stored: Stored,
  signal: AbortSignal,
): Promise<Revision | undefined> {
  const { app } = site;
  const archive = await archiveOrEmpty(recordPlace(site, signal), stored, () => {});
  const recalled = recall(app, archive, stored.state.revision);
  if (!recalled) return undefined;
  const { manifests, settings } = recalled;
  const order = { ...settings, name: app.name, namespace: app.namespace, manifests, allowEmpty: true };
  return { order, declared: declare(manifests, app.namespace, catalog, settings.syncOptions) };
}

/** `last` spares unpacking the same manifests again. */
export async function readDossier(
  cluster: Cluster,
  { type, name, namespace }: Target,
  last: Dossier | undefined,
  signal: AbortSignal,
): Promise<Dossier> {
  const application = type === "application" ? await readApplication(cluster, { name, namespace, signal }) : undefined;
  const app = application ? appOf(application, application.spec.destination?.namespace) : checkApp({ name, namespace });
  const site = { ...siteOf(cluster, app), catalogAge: DISCOVERY_HOLDS_FOR };
  const isFairleads = application && isObserved(application) !== undefined;
  const [catalog, stored] = await Promise.all([
    cluster.catalog({ signal, maxAge: DISCOVERY_HOLDS_FOR }),
    application ? isFairleads && ifAllowed(readRecord(cluster, app, signal)) : readRecord(cluster, app, signal),
  ]);
  if (!stored && !application) throw new NotFound(`There is no app ${name} in namespace ${namespace}.`);
  if (!stored) return { site, catalog, application };
  const isSame = last?.stored?.state.digest === stored.state.digest;
  return {
    site,
    catalog,
    application,
    stored,
    revision: isSame ? last?.revision : await revisionOf(site, catalog, stored, signal),
  };
}
