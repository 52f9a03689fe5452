/** Keeps a resource from making again what `app adopt` has moved away. Two controllers would then fight over its objects. */
import { ANNOTATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import type { Endpoint } from "../../client/objects.ts";
import { type App, formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { getNumber } from "../../core/json.ts";
import type { ProviderContext } from "./lifecycle.ts";

export async function refuseIfMoved(api: Endpoint, wanted: App, { connect, signal }: ProviderContext): Promise<void> {
  const { objects } = await connect();
  const list = (namespace?: string) =>
    objects
      .list({ api, namespace, fieldSelector: `metadata.name=${wanted.name}` }, { signal })
      .catch((error: unknown) => {
        if (![403, 404].includes(getNumber(error, "status") ?? 0)) throw error;
      });
  // Someone who may not look everywhere may still see the usual namespace.
  const { items = [] } = (await list()) ?? (await list(DEFAULT_NAMESPACE)) ?? {};
  const moved = items.find(
    ({ metadata }) =>
      metadata.namespace !== wanted.namespace && metadata.annotations?.[ANNOTATIONS.movedFrom] === wanted.namespace,
  );
  if (!moved) return;
  const { namespace } = moved.metadata;
  const advice = `Set its namespace to ${namespace}. If this is another one, remove the annotation ${ANNOTATIONS.movedFrom} from that.`;
  throw new FairleadError(
    "refused",
    `${api.kind} ${formatApp(wanted)} has been moved to ${namespace}, so it is not made again.\n${advice}`,
  );
}
