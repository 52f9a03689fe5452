import { refTo } from "../../resource/identity.ts";
import { textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, isTrouble, type Judge, waiting } from "../finding.ts";
import { objectMissing } from "../missing.ts";
import { conditionOf, quote } from "../signals.ts";
import { isCurrent, noStatus, outdated } from "./report.ts";

const GROUP = "cert-manager.io";

/** An issuer has no "not yet": it is ready, or its last try has failed. */
function judgeIssuer(issuer: KubeObject, context: Context): Finding {
  const ready = conditionOf(issuer, "Ready");
  if (!ready) return noStatus(issuer, context);
  const unseen = outdated(issuer, ready.observedGeneration, context);
  if (unseen) return unseen;
  if (ready.status === "True") return finding("Ready", issuer, "is ready");
  const reason = ready.status === "False" ? "Degraded" : "Reconciling";
  return finding(reason, issuer, "is not ready", { evidence: quote(ready) });
}

/** A Certificate goes on saying that it is being issued while its issuer is missing or broken. */
function issuerTrouble(certificate: KubeObject, context: Context): Finding | undefined {
  const [group, kind, name] = ["group", "kind", "name"].map((key) => textAt(certificate, "spec", "issuerRef", key));
  if (!name || (group || GROUP) !== GROUP) return undefined;
  const namespace = kind === "ClusterIssuer" ? undefined : certificate.metadata.namespace;
  const ref = refTo(`${GROUP}/${kind || "Issuer"}`, name, namespace);
  const issuer = lookUp(context.view, ref);
  if (issuer === "unknown") return undefined;
  if (issuer === "absent") return objectMissing(ref, context);
  const found = judgeIssuer(issuer, { ...context, changed: false, baseline: undefined });
  return isTrouble(found) ? found : undefined;
}

function judgeCertificate(certificate: KubeObject, context: Context): Finding {
  const [ready, issuing] = ["Ready", "Issuing"].map((type) => conditionOf(certificate, type));
  const report = ready ?? issuing;
  if (!report) return noStatus(certificate, context);
  const unseen = outdated(certificate, report.observedGeneration, context);
  if (unseen) return unseen;
  // Ready means that the Secret matches this spec and is valid, however a renewal is going.
  if (ready?.status === "True") return finding("Ready", certificate, "is issued");
  const cause = issuerTrouble(certificate, context);
  if (cause) return waiting(certificate, "cannot be issued", [cause]);
  if (issuing?.status === "False") {
    // A change that does not alter the request leaves the failure, and its back-off of an hour or more, as they were.
    const reason = isCurrent(issuing, certificate) ? "Degraded" : "EarlierFailure";
    return finding(reason, certificate, "could not be issued", { evidence: quote(issuing) });
  }
  return finding("Reconciling", certificate, "is being issued", { evidence: quote(issuing ?? ready) });
}

export const CERT_MANAGER: Readonly<Record<string, Judge>> = {
  [`${GROUP}/Certificate`]: judgeCertificate,
  [`${GROUP}/Issuer`]: judgeIssuer,
  [`${GROUP}/ClusterIssuer`]: judgeIssuer,
};
