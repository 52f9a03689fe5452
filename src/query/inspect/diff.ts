/** Compares an Application's sources with its live objects. */

import { listResources } from "../../argo/ownership.ts";
import { formatRefs } from "../../core/identity.ts";
import type { KubeObject, Manifest } from "../../core/object.ts";
import { createRedactor, redactError } from "../../core/redact.ts";
import { type ReviewOptions, reviewSync, type SyncReview } from "../../engine/review.ts";
import { readApplication } from "../applications.ts";
import type { UserConnection } from "./destinations.ts";
import { type InspectedApplication, withInspector } from "./inspector.ts";
import type { ApplicationDiff, DiffApplicationOptions } from "./options.ts";
import { renderApplication } from "./render.ts";

/** Tries a sync of these manifests with the Application's own options. `secrets` are those that their render read. */
export async function reviewApplication(
  { application, resolved, target }: InspectedApplication,
  { manifests, secrets }: { readonly manifests: readonly Manifest[]; readonly secrets: readonly KubeObject[] },
  given: Pick<ReviewOptions, "prune" | "confirmDeletion" | "isAsSync" | "isDeletion" | "listed" | "signal">,
): Promise<SyncReview> {
  const listed = [...listResources(application), ...(given.listed ?? [])];
  try {
    return await reviewSync(target, { ...resolved.options, ...given, manifests, listed, secrets });
  } catch (error) {
    throw redactError(error, createRedactor([...manifests.map(({ object }) => object), ...secrets]));
  }
}

export async function diffApplication(
  user: UserConnection,
  options: DiffApplicationOptions & { readonly signal: AbortSignal },
): Promise<ApplicationDiff> {
  const { signal } = options;
  const application = await readApplication(user.cluster, options);
  return withInspector(user, application, signal, async (inspector) => {
    const { warn } = inspector;
    const inspected = await inspector.open(application);
    const rendered = await renderApplication(inspected, options, { signal, warn });
    // What awaits confirmation counts as prunable, since it is an operation that asks for that.
    const review = await reviewApplication(inspected, rendered, { prune: true, confirmDeletion: true, signal });
    const { differences, kept, unread, untried, state } = review;
    const { namespace } = inspected.target.app;
    if (state.excluded) warn(state.excluded);
    if (untried.length > 0) {
      const outcome = "so they were compared here, and the server's defaults may show as changes";
      warn(`You may not dry-run these objects, ${outcome}: ${formatRefs(untried, namespace)}.`);
    }
    const refusals = review.refusals.map(({ ref, message }) => ({ ref, message }));
    return { namespace, revisions: rendered.revisions, differences, kept, refusals, unread };
  });
}
