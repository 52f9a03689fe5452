import { type ObjectRef, refTo } from "../resource/identity.ts";
import { at, listAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { parseQuantity } from "../resource/quantity.ts";
import { lookUp, type View } from "../resource/view.ts";
import { type Context, type Finding, finding, waiting } from "./finding.ts";
import { retryPending } from "./missing.ts";

const MUST_SPECIFY = /failed quota: ([^:]+): must specify (.*)/;
const EXCEEDED = /exceeded quota: ([^,]+), requested: (.*), used: /;

/** `requested` is as in `pods=1,requests.cpu=500m`. */
function hasRoom(quota: KubeObject, requested: string): boolean {
  return requested.split(",").every((figure) => {
    const [resource = "", amount] = figure.trim().split("=");
    const [hard, used = 0] = ["hard", "used"].map((part) => at(quota, "status", part, resource));
    return hard === undefined || parseQuantity(used) + parseQuantity(amount) <= parseQuantity(hard) + 1e-9;
  });
}

/** Whether a LimitRange now gives a default to each resource in `demands`, which is as in `limits.cpu for: main`. */
function hasDefaults({ namespace }: ObjectRef, demands: string, view: View): boolean {
  const limits = (view.find({ kind: "LimitRange", namespace }) ?? []).flatMap((range) =>
    listAt(range, "spec", "limits"),
  );
  const wanted = [...demands.matchAll(/(?:(limits|requests)\.)?(cpu|memory)(?= for|,|$)/g)];
  const hasDefault = ([, side, resource = ""]: RegExpMatchArray): boolean =>
    limits.some((limit) => at(limit, side === "limits" ? "default" : "defaultRequest", resource) !== undefined);
  return wanted.length > 0 && wanted.every(hasDefault);
}

/** A refusal tells of the last try, so it is checked against the quota as it is now. Undefined if it is no quota's. */
export function judgeQuota(subject: KubeObject, message: string, { view }: Context): Finding | undefined {
  const exceeded = EXCEEDED.exec(message);
  const [, name, figures = ""] = exceeded ?? MUST_SPECIFY.exec(message) ?? [];
  if (!name) return undefined;
  const evidence = [message];
  const ref = refTo("ResourceQuota", name, subject.metadata.namespace);
  const quota = lookUp(view, ref);
  const isMended = exceeded ? typeof quota !== "string" && hasRoom(quota, figures) : hasDefaults(ref, figures, view);
  if (quota === "absent" || isMended) return retryPending(subject, evidence);
  const cause = exceeded
    ? finding("QuotaExceeded", ref, "has no room", { evidence })
    : finding("QuotaNeedsResources", ref, "demands resources that the pods do not set", { evidence });
  return waiting(subject, "is refused by a quota", [cause], { field: { key: "containers" } });
}
