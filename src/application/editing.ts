import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Application } from "./application.ts";
import { addressOf, asApplication, readApplication } from "./reading.ts";
import type { ApplicationOptions } from "./requests.ts";

/** A controller at work writes the status often, and each such write can come between a read and a patch. */
const MOST_CONFLICTS = 30;

/** Not the one that writes specs, since the time of that one's last write tells which statuses are outdated. */
const ASKER = "fairlead-app";

export interface Edit {
  readonly op: "add" | "remove";
  readonly path: string;
  readonly value?: unknown;
}

/** Makes the edits that `editsFor` wants of the latest version, provided that it is still the latest. */
export async function compareAndSwap(
  cluster: Cluster,
  options: ApplicationOptions,
  editsFor: (application: Application) => readonly Edit[],
  fieldManager = ASKER,
): Promise<Application> {
  for (let conflicts = 0; ; conflicts++) {
    const application = await readApplication(cluster, options);
    const edits = editsFor(application);
    if (edits.length === 0) return application;
    const version = { op: "replace", path: "/metadata/resourceVersion", value: application.metadata.resourceVersion };
    try {
      const writing = { signal: options.signal, fieldManager };
      return asApplication(await cluster.patch(addressOf(options), "json", [version, ...edits], writing));
    } catch (error) {
      // The edits are made before the version is compared, so a field that has gone since gives 422.
      if (!hasStatus(error, 404, 409, 422) || conflicts >= MOST_CONFLICTS) throw error;
      const latest = error.status === 422 ? await readApplication(cluster, options) : undefined;
      if (latest?.metadata.resourceVersion === version.value) throw error;
    }
  }
}
