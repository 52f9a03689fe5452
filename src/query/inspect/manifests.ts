/** An Application's objects, from its sources or from the cluster, with no Secret's value in them. */
import { listResources } from "../../argo/ownership.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRefs, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { redactDifference, toDisplayObject } from "../../plan/diff/difference.ts";
import { maskCredentials } from "../../source/url.ts";
import { readApplication } from "../applications.ts";
import type { UserConnection } from "./destinations.ts";
import { withInspector } from "./inspector.ts";
import { findUsedSecrets, type LiveScope, readObjects, readSecrets } from "./live-objects.ts";
import type { ApplicationManifestsOptions } from "./options.ts";
import { renderApplication } from "./render.ts";

/** Masks the values of these objects' Secrets, and of `secrets`, wherever they stand. */
export function maskObjects(
  objects: readonly KubeObject[],
  secrets: readonly KubeObject[],
  redact = createRedactor([...objects, ...secrets]),
): KubeObject[] {
  return objects.flatMap((object) => {
    const { status, ...rest } = toDisplayObject(object);
    const after = status === undefined ? rest : { ...rest, status };
    const shown = { ref: toRef(object), action: "create", after } as const;
    return redactDifference(shown, (text) => maskCredentials(redact(text))).after ?? [];
  });
}

async function readLiveManifests(scope: LiveScope): Promise<KubeObject[]> {
  const listed = listResources(scope.application);
  if (listed.length === 0) scope.warn("The Application's status lists no objects.");
  const { objects, unread } = await readObjects(scope, listed);
  if (unread.length > 0) scope.warn(`These objects cannot be read, and are left out: ${formatRefs(unread)}.`);
  return maskObjects(objects, (await readSecrets(scope, findUsedSecrets(objects))).objects);
}

export async function readApplicationManifests(
  user: UserConnection,
  options: ApplicationManifestsOptions & { readonly signal: AbortSignal },
): Promise<KubeObject[]> {
  const { source = "git", revision, revisions, local, signal } = options;
  if (source !== "git" && source !== "live") throw new FairleadError("input", "source must be git or live.");
  if (source === "live" && (revision !== undefined || revisions?.length || local)) {
    throw new FairleadError("input", "The live objects have no revision and no local folder to choose.");
  }
  const application = await readApplication(user.cluster, options);
  return withInspector(user, application, signal, async (inspector) => {
    const { warn } = inspector;
    if (source === "live") {
      return readLiveManifests({ application, ...(await inspector.openDestination(application)), signal, warn });
    }
    const { manifests, secrets } = await renderApplication(await inspector.open(application), options, {
      signal,
      warn,
    });
    return maskObjects(
      manifests.map(({ object }) => object),
      secrets,
    );
  });
}
