import { at, listAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding, type Judge } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";
import { generationIn, noStatus, outdated } from "./report.ts";

const GROUP = "external-secrets.io";
/** The controller gives these with `Ready=True`, when it has done as asked and there is no Secret. */
const NOTHING_WRITTEN = ["SecretMissing", "SecretDeleted", "ResourceMissing", "ResourceDeleted"];

/**
 * These kinds have no "not yet", and name no generation when they fail. A try follows every change at once, so an
 * error from before clears within the grace.
 */
function judgeLastTry(object: KubeObject, observed: number | undefined, context: Context): Finding {
  const ready = conditionOf(object, "Ready");
  if (!ready) return noStatus(object, context);
  const evidence = quote(ready);
  if (ready.status === "False") return finding("Degraded", object, "is not ready", { evidence });
  if (ready.status !== "True") return finding("NoStatus", object, "cannot be checked by its controller", { evidence });
  const unseen = outdated(object, observed, context);
  if (unseen) return unseen;
  if (NOTHING_WRITTEN.includes(ready.reason ?? "")) return finding("NoStatus", object, "has no Secret", { evidence });
  return finding("Ready", object, "is ready");
}

function syncsOnlyOnce({ spec }: KubeObject): boolean {
  const policy = textAt(spec, "refreshPolicy");
  if (policy === "CreatedOnce" || at(spec, "target", "immutable") === true) return true;
  return policy !== "OnChange" && /^0[0a-z]*$/.test(textAt(spec, "refreshInterval") ?? "");
}

function judgeSynced(secret: KubeObject, context: Context): Finding {
  // The generation that was last synced, a dash, and a hash of the labels and annotations.
  const [synced] = textAt(secret, "status", "syncedResourceVersion")?.split("-") ?? [];
  const found = judgeLastTry(secret, generationIn(synced, secret), context);
  if (found.reason !== "NotObserved" || !syncsOnlyOnce(secret)) return found;
  return finding("NoStatus", secret, "was synced before its last change, and asks not to be synced again");
}

function judgeClusterWide(object: KubeObject, context: Context): Finding {
  const evidence = listAt(object, "status", "failedNamespaces").flatMap((failure) =>
    quote({ reason: textAt(failure, "namespace"), message: textAt(failure, "reason") }),
  );
  if (evidence.length > 0) return finding("Degraded", object, "has failed in some namespaces", { evidence });
  return judgeLastTry(object, undefined, context);
}

const judgeStore: Judge = (store, context) => judgeLastTry(store, undefined, context);

export const EXTERNAL_SECRETS: Readonly<Record<string, Judge>> = {
  [`${GROUP}/ExternalSecret`]: judgeSynced,
  [`${GROUP}/PushSecret`]: judgeSynced,
  [`${GROUP}/ClusterExternalSecret`]: judgeClusterWide,
  [`${GROUP}/ClusterPushSecret`]: judgeClusterWide,
  [`${GROUP}/SecretStore`]: judgeStore,
  [`${GROUP}/ClusterSecretStore`]: judgeStore,
};
