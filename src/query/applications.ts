/** Reads, lists and watches Applications. */
import type { Application } from "../argo/api/application.ts";
import { APPLICATIONS, DEFAULT_NAMESPACE } from "../argo/api/names.ts";
import { onAbort, sleep, withChildAbort } from "../core/abort.ts";
import { validateApp } from "../core/app.ts";
import { FairleadError } from "../core/errors.ts";
import type { KubeObject } from "../core/object.ts";
import type { Cluster, ObjectAddress, WatchEvent } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";

const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
/** How often to read where a watch is not allowed: twice a second, so that each one-second check has its own reading. */
export const POLL_INTERVAL = 500;
/** How often a check is repeated with no change, to let time limits run out. */
const TICK = 100;

const NOT_SERVED =
  "The cluster does not serve Applications: it has no CustomResourceDefinition applications.argoproj.io.\n" +
  "`fairlead controller --install-crds` adds it.";

export interface ApplicationOptions {
  readonly name: string;
  /** Where the Application itself is. Default: `fairlead`. */
  readonly namespace?: string;
  readonly signal?: AbortSignal;
}

export interface ListApplicationsOptions extends Omit<ApplicationOptions, "name"> {
  readonly allNamespaces?: boolean;
  /** A label selector, as kubectl takes it. */
  readonly selector?: string;
}

/** The cluster serves Applications, and has none of this name. */
export class ApplicationNotFoundError extends FairleadError {
  override readonly name: string = "ApplicationNotFoundError";

  constructor(message: string) {
    super("failed", message);
  }
}

export function toApplicationAddress({ name, namespace = DEFAULT_NAMESPACE }: ApplicationOptions): ObjectAddress {
  if (typeof name !== "string" || !DNS_SUBDOMAIN.test(name)) {
    const rule = "lower-case letters, digits, and inner hyphens and dots";
    throw new FairleadError("input", `${JSON.stringify(name)} is not a valid Application name: use ${rule}`);
  }
  validateApp({ name: "any", namespace });
  return { api: APPLICATIONS, name, namespace };
}

/** Types an object as an Application. A CRD with no schema lets one go without a spec, so it gets an empty one. */
export function toApplication(object: KubeObject): Application {
  return { spec: {}, ...object } as unknown as Application;
}

export async function readApplication(cluster: Cluster, options: ApplicationOptions): Promise<Application> {
  const { signal } = options;
  const address = toApplicationAddress(options);
  const found = await cluster.get(address, { signal });
  if (found) return toApplication(found);
  const catalog = await cluster.readCatalog({ signal, refresh: true });
  if (!catalog.find(APPLICATIONS)) throw new FairleadError("failed", NOT_SERVED);
  throw new ApplicationNotFoundError(`There is no Application ${address.name} in namespace ${address.namespace}.`);
}

export async function listApplications(cluster: Cluster, options: ListApplicationsOptions): Promise<Application[]> {
  const { namespace = DEFAULT_NAMESPACE, allNamespaces, selector, signal } = options;
  validateApp({ name: "any", namespace });
  try {
    const collection = { api: APPLICATIONS, namespace: allNamespaces ? undefined : namespace, labelSelector: selector };
    return (await cluster.list(collection, { signal })).items.map(toApplication);
  } catch (error) {
    throw explainListError(error, selector);
  }
}

/** The error for a list of Applications that the server has refused. */
export function explainListError(error: unknown, selector: string | undefined): unknown {
  if (hasStatus(error, 404)) return new FairleadError("failed", NOT_SERVED);
  if (selector === undefined || !hasStatus(error, 400)) return error;
  return new FairleadError("input", `The selector ${JSON.stringify(selector)} is not valid: ${error.message}`);
}

type Listener = (object: KubeObject | undefined) => void;

/** Reports each version of an object: by watch or, where that is not allowed, by polling. */
async function watchOrPoll(cluster: Cluster, address: ObjectAddress, onObject: Listener, signal: AbortSignal) {
  const { api, namespace, name } = address;
  const listener = (event: WatchEvent): void => {
    if (event.type === "listed") onObject(event.items[0]);
    else if (event.type !== "listing") onObject(event.type === "changed" ? event.object : undefined);
  };
  try {
    await cluster.watch({ api, namespace, fieldSelector: `metadata.name=${name}` }, listener, signal);
  } catch (error) {
    if (!hasStatus(error, 403, 404, 405)) throw error;
    for (;;) {
      onObject(await cluster.get(address, { signal }));
      await sleep(POLL_INTERVAL, signal);
    }
  }
}

/** Calls `check` with each version, or undefined once there is none, and as time passes, until it has an answer. */
export async function watchApplicationUntil<T>(
  cluster: Cluster,
  first: Application,
  check: (application: Application | undefined) => T | undefined,
  signal: AbortSignal | undefined,
): Promise<T> {
  const known = check(first);
  if (known !== undefined) return known;
  return withChildAbort([signal], (controller) => {
    return new Promise<T>((resolve, reject) => {
      let latest: Application | undefined = first;
      const fail = (error: unknown): void => controller.abort(error);
      const runCheck = (): void => {
        if (controller.signal.aborted) return;
        try {
          const found = check(latest);
          if (found === undefined) return;
          resolve(found);
          controller.abort();
        } catch (error) {
          fail(error);
        }
      };
      const ticker = setInterval(runCheck, TICK);
      onAbort(controller.signal, (reason) => {
        clearInterval(ticker);
        reject(reason);
      });
      const onObject: Listener = (object) => {
        latest = object && toApplication(object);
        runCheck();
      };
      watchOrPoll(cluster, toApplicationAddress(first.metadata), onObject, controller.signal).catch(fail);
    });
  });
}
