import { getIn, getList, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, type HealthRule, toFinding } from "../finding.ts";
import { findCondition, quote } from "../signals.ts";
import { judgeStaleness, parseGeneration, toNoStatus } from "./conventions.ts";

const GROUP = "external-secrets.io";
/** The reasons that come with `Ready=True` when the controller has done as asked and there is no Secret. */
const NOTHING_WRITTEN = ["SecretMissing", "SecretDeleted", "ResourceMissing", "ResourceDeleted"];

/**
 * Judges an object by the controller's last try. These kinds have no "not yet", and name no generation when they fail.
 * A try follows every change at once, so an error from before clears within the grace.
 */
function judgeLastTry(object: KubeObject, observed: number | undefined, context: HealthContext): Finding {
  const ready = findCondition(object, "Ready");
  if (!ready) return toNoStatus(object, context);
  const evidence = quote(ready);
  if (ready.status === "False") return toFinding("Degraded", object, "is not ready", { evidence });
  if (ready.status !== "True")
    return toFinding("NoStatus", object, "cannot be checked by its controller", { evidence });
  const unseen = judgeStaleness(object, observed, context);
  if (unseen) return unseen;
  if (NOTHING_WRITTEN.includes(ready.reason ?? "")) return toFinding("NoStatus", object, "has no Secret", { evidence });
  return toFinding("Ready", object, "is ready");
}

function isSyncedOnlyOnce({ spec }: KubeObject): boolean {
  const policy = getText(spec, "refreshPolicy");
  if (policy === "CreatedOnce" || getIn(spec, "target", "immutable") === true) return true;
  return policy !== "OnChange" && /^0[0a-z]*$/.test(getText(spec, "refreshInterval") ?? "");
}

function judgeSynced(secret: KubeObject, context: HealthContext): Finding {
  // The generation that was last synced, a dash, and a hash of the labels and annotations.
  const [synced] = getText(secret, "status", "syncedResourceVersion")?.split("-") ?? [];
  const found = judgeLastTry(secret, parseGeneration(synced, secret), context);
  if (found.reason !== "NotObserved" || !isSyncedOnlyOnce(secret)) return found;
  return toFinding("NoStatus", secret, "was synced before its last change, and asks not to be synced again");
}

function judgeClusterWide(object: KubeObject, context: HealthContext): Finding {
  const evidence = getList(object, "status", "failedNamespaces").flatMap((failure) =>
    quote({ reason: getText(failure, "namespace"), message: getText(failure, "reason") }),
  );
  if (evidence.length > 0) return toFinding("Degraded", object, "has failed in some namespaces", { evidence });
  return judgeLastTry(object, undefined, context);
}

const judgeStore: HealthRule = (store, context) => judgeLastTry(store, undefined, context);

export const EXTERNAL_SECRETS: Readonly<Record<string, HealthRule>> = {
  [`${GROUP}/ExternalSecret`]: judgeSynced,
  [`${GROUP}/PushSecret`]: judgeSynced,
  [`${GROUP}/ClusterExternalSecret`]: judgeClusterWide,
  [`${GROUP}/ClusterPushSecret`]: judgeClusterWide,
  [`${GROUP}/SecretStore`]: judgeStore,
  [`${GROUP}/ClusterSecretStore`]: judgeStore,
};
