import { makeRef } from "../../core/identity.ts";
import { getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { findObject } from "../../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, type HealthRule, isTrouble, toFinding } from "../finding.ts";
import { judgeMissingObject } from "../missing.ts";
import { findCondition, quote } from "../signals.ts";
import { isCurrent, judgeStaleness, toNoStatus } from "./conventions.ts";

const GROUP = "cert-manager.io";

/** Judges an issuer, which has no "not yet": it is ready, or its last try has failed. */
function judgeIssuer(issuer: KubeObject, context: HealthContext): Finding {
  const ready = findCondition(issuer, "Ready");
  if (!ready) return toNoStatus(issuer, context);
  const unseen = judgeStaleness(issuer, ready.observedGeneration, context);
  if (unseen) return unseen;
  if (ready.status === "True") return toFinding("Ready", issuer, "is ready");
  const reason = ready.status === "False" ? "Degraded" : "Reconciling";
  return toFinding(reason, issuer, "is not ready", { evidence: quote(ready) });
}

/** Finds a missing or broken issuer. Its Certificate only goes on saying that it is being issued. */
function judgeIssuerRef(certificate: KubeObject, context: HealthContext): Finding | undefined {
  const [group, kind, name] = ["group", "kind", "name"].map((key) => getText(certificate, "spec", "issuerRef", key));
  if (!name || (group || GROUP) !== GROUP) return undefined;
  const namespace = kind === "ClusterIssuer" ? undefined : certificate.metadata.namespace;
  const ref = makeRef(`${GROUP}/${kind || "Issuer"}`, name, namespace);
  const issuer = findObject(context.view, ref);
  if (issuer === "unknown") return undefined;
  if (issuer === "absent") return judgeMissingObject(ref, context);
  const found = judgeIssuer(issuer, { ...context, changed: false, baseline: undefined });
  return isTrouble(found) ? found : undefined;
}

function judgeCertificate(certificate: KubeObject, context: HealthContext): Finding {
  const [ready, issuing] = ["Ready", "Issuing"].map((type) => findCondition(certificate, type));
  const report = ready ?? issuing;
  if (!report) return toNoStatus(certificate, context);
  const unseen = judgeStaleness(certificate, report.observedGeneration, context);
  if (unseen) return unseen;
  // Ready means that the Secret matches this spec and is valid, however a renewal is going.
  if (ready?.status === "True") return toFinding("Ready", certificate, "is issued");
  const cause = judgeIssuerRef(certificate, context);
  if (cause) return deriveFinding(certificate, "cannot be issued", [cause]);
  if (issuing?.status === "False") {
    // A change that does not alter the request leaves the failure, and its back-off of an hour or more, as they were.
    const reason = isCurrent(issuing, certificate) ? "Degraded" : "EarlierFailure";
    return toFinding(reason, certificate, "could not be issued", { evidence: quote(issuing) });
  }
  return toFinding("Reconciling", certificate, "is being issued", { evidence: quote(issuing ?? ready) });
}

export const CERT_MANAGER: Readonly<Record<string, HealthRule>> = {
  [`${GROUP}/Certificate`]: judgeCertificate,
  [`${GROUP}/Issuer`]: judgeIssuer,
  [`${GROUP}/ClusterIssuer`]: judgeIssuer,
};
