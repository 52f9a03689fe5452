/** Finds what a cluster will refuse of one side of an Application. */

import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import { getNumber } from "../../core/json.ts";
import { isBuiltInGroup } from "../../core/kinds.ts";
import type { Origin } from "../../core/object.ts";
import { mayHoldSecrets } from "../../core/redact.ts";
import type { ObjectDryRun } from "../../engine/prepare/prepared.ts";
import type { SyncReview } from "../../engine/review.ts";
import type { Rejection } from "../../health/rejection.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { InspectedApplication } from "../../query/inspect/inspector.ts";
import type { Problem } from "../problems.ts";
import { definesKind, findRuleChange, type PendingChange } from "./change.ts";
import { buildPod, probePod, probeSchema } from "./probes.ts";
import { listQuotas } from "./quotas.ts";
import { classifyRejection, toRejectionId } from "./rejections.ts";

export interface RefusalContext {
  readonly inspected: InspectedApplication;
  readonly review: SyncReview;
  readonly pending: PendingChange;
  readonly hasMadeUpValues: boolean;
  readonly signal: AbortSignal;
}

export interface Refusals {
  readonly problems: Problem[];
  /** The objects that the server did not get to judge, each with why. */
  readonly untried: { readonly ref: ObjectRef; readonly why: string }[];
  /** Whether some object is for a namespace or of a kind that is still to come. */
  hasEarlyObjects: boolean;
}

type Subject = { readonly ref: ObjectRef; readonly origin: Origin };

class RefusalFinder {
  readonly found: Refusals = { problems: [], untried: [], hasEarlyObjects: false };
  readonly #context: RefusalContext;

  constructor(context: RefusalContext) {
    this.#context = context;
  }

  async judge(declared: DesiredObject, dryRun: ObjectDryRun): Promise<void> {
    const { ref, api } = declared;
    const { rejection, unknownFields = [], warnings = [] } = dryRun;
    if (!api) return isBuiltInGroup(ref.group) ? undefined : this.#judgeMissingKind(declared);
    // The server has the schema of before the change.
    if (definesKind(this.#context.pending, ref)) {
      this.found.hasEarlyObjects = true;
      return;
    }
    if (rejection) return this.#judgeRejection(declared, rejection);
    const isRefused = await this.#judgePods(declared, dryRun);
    if (unknownFields.length > 0) {
      this.#add(
        declared,
        "invalid",
        "warning",
        `has fields that the cluster does not know: ${unknownFields.join(", ")}.`,
      );
    } else if (!isRefused) {
      for (const text of warnings) this.#add(declared, "note", "warning", `gets a warning from the cluster: ${text}`);
    }
  }

  #add({ ref, origin }: Subject, type: Problem["type"], severity: Problem["severity"], text: string, id = text): void {
    const message = `${formatRef(ref, this.#context.inspected.target.app.namespace)} ${text}`;
    this.found.problems.push({ type, severity, message, origin, id: `${toKey(ref)} ${id}` });
  }

  #judgeMissingKind(declared: DesiredObject): void {
    const { pending, review } = this.#context;
    const { ref, object, handling } = declared;
    if (definesKind(pending, ref)) {
      this.found.hasEarlyObjects = true;
      return;
    }
    const mayCome =
      pending.mayBringMore ||
      handling.SkipDryRunOnMissingResource === "true" ||
      review.state.catalog.unavailable.has(ref.group) ||
      review.state.manifests.some(({ placement }) => placement.hook || placement.wave < declared.placement.wave);
    const text = `is a ${object.apiVersion} ${ref.kind}, which the cluster does not serve and this change does not define.`;
    this.#add(declared, "invalid", mayCome ? "warning" : "failure", text);
  }

  async #judgeMissingNamespace(declared: DesiredObject): Promise<void> {
    const { pending, inspected, signal } = this.#context;
    const { namespace = "" } = declared.ref;
    if (!pending.namespaces.has(namespace)) {
      const message = `The namespace ${namespace} does not exist, and nothing in this change creates it. Add CreateNamespace=true to syncOptions, or declare it.`;
      this.found.problems.push({
        type: "missing-reference",
        severity: "failure",
        message,
        id: `namespace ${namespace}`,
      });
      return;
    }
    this.found.hasEarlyObjects = true;
    const rejection = await probeSchema(inspected.target.cluster, declared, signal);
    if (rejection) this.#addRefusal(declared, "invalid", "is not valid", rejection);
  }

  async #judgeRejection(declared: DesiredObject, rejection: Rejection): Promise<void> {
    const { review, inspected } = this.#context;
    const { ref } = declared;
    const { reader, writer } = inspected.resolved.projectContext.target;
    const type = classifyRejection(rejection);
    // The engine knows what the sync's own order will mend, as a hook does that deletes the old object.
    const final = review.refusals.find((each) => each.rejection === rejection);
    if (type === "no-namespace") return this.#judgeMissingNamespace(declared);
    if (type === "admission") return this.#addRefusal(declared, "admission", "will be refused", rejection);
    if (type === "quota") return this.#judgeQuota(declared, rejection);
    if (type === "invalid" && final) return this.#addRefusal(declared, "invalid", "is not valid", rejection);
    if (type === "immutable" && final) {
      const { origin, message } = final;
      this.found.problems.push({
        type: "immutable-field",
        severity: this.#getSeverity(declared),
        message,
        origin,
        id: `${toKey(ref)} ${toRejectionId(rejection)}`,
      });
    } else if (type === "forbidden" && writer !== reader) {
      this.#addRefusal(declared, "forbidden", "is refused to the project's service account", rejection);
    } else if (type === "forbidden") this.found.untried.push({ ref, why: "you may not dry-run them" });
    else if (type === "unavailable") this.found.untried.push({ ref, why: rejection.message });
  }

  /** The sums of the whole change tell better, but they need the quotas, and leave out hooks. */
  async #judgeQuota(declared: DesiredObject, rejection: Rejection): Promise<void> {
    const { inspected, signal } = this.#context;
    const { reader } = inspected.resolved.projectContext.target;
    const isSummed = !declared.placement.hook && (await listQuotas(reader, declared.ref.namespace, signal));
    if (!isSummed) this.#addRefusal(declared, "quota", "will be refused", rejection);
  }

  /** Whether admission refuses the pods of a workload that is created, or whose template or replicas change. */
  async #judgePods(declared: DesiredObject, { need, after, effects, before }: ObjectDryRun): Promise<boolean> {
    const { inspected, signal } = this.#context;
    const getReplicas = (side: typeof after): number => getNumber(side, "spec", "replicas") ?? 0;
    const makesPods =
      need !== "nothing" && (effects?.replacesPods !== false || getReplicas(after) > getReplicas(before));
    const pod = makesPods ? buildPod({ ref: declared.ref, object: after ?? declared.object }) : undefined;
    // Kubernetes itself makes the pods, so neither the project's kinds nor its account limit them.
    const rejection = pod && (await probePod(inspected.resolved.projectContext.target.reader, pod, signal));
    const type = rejection && classifyRejection(rejection);
    if (type === "forbidden") this.found.untried.push({ ref: declared.ref, why: "you may not dry-run their pods" });
    if (type === "unavailable") this.found.untried.push({ ref: declared.ref, why: rejection?.message ?? "" });
    if (!rejection || type !== "admission") return false;
    this.#addRefusal(declared, "admission", "will have its pods refused", rejection);
    return true;
  }

  /** A made-up value may well be what is refused. */
  #getSeverity({ object }: DesiredObject): Problem["severity"] {
    return this.#context.hasMadeUpValues && mayHoldSecrets(object) ? "warning" : "failure";
  }

  #addRefusal(declared: DesiredObject, type: Problem["type"], verb: string, rejection: Rejection): void {
    const rule = ["admission", "quota", "forbidden"].includes(type)
      ? findRuleChange(this.#context.pending, declared.ref)
      : undefined;
    const doubt = rule ? `, unless the change to ${formatRef(rule)} allows it` : "";
    const severity = rule ? "warning" : this.#getSeverity(declared);
    this.#add(declared, type, severity, `${verb}${doubt}: ${rejection.message}`, toRejectionId(rejection));
  }
}

/** The messages are not redacted. */
export async function findRefusals(context: RefusalContext): Promise<Refusals> {
  const finders = [...context.review.dryRuns].map(async ([declared, dryRun]) => {
    const finder = new RefusalFinder(context);
    await finder.judge(declared, dryRun);
    return finder.found;
  });
  // The order in which the server answers must not show in a report.
  const all = await Promise.all(finders);
  return {
    problems: [...new Map(all.flatMap(({ problems }) => problems).map((each) => [each.id, each])).values()],
    untried: all.flatMap(({ untried }) => untried),
    hasEarlyObjects: all.some(({ hasEarlyObjects }) => hasEarlyObjects),
  };
}
