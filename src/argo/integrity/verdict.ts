/** Whether a revision may be deployed, by a project's policy and what git has reported of its signatures. */
import { FairleadError, truncateList } from "../../core/errors.ts";
import type {
  CommitSignature,
  GitSignature,
  SignatureReport,
  TagSignature,
} from "../../source/fetch/git/signatures.ts";
import { withoutCredentials } from "../../source/url.ts";
import { GPG_KEYS, type SignaturePolicy } from "./policy.ts";

const ID_DIGITS = 16;
const MAX_NAME_LENGTH = 100;
const SEAL = 'git commit --allow-empty --gpg-sign --trailer "Argocd-gpg-seal: REASON"';

type Signed = CommitSignature | TagSignature;

/** The refusal of a revision that is not signed as its project demands. */
export class SignatureError extends FairleadError {
  constructor(message: string) {
    super("refused", message);
  }
}

/** Whether a signature is good, and by a key that the policy lists or by a subkey of one. */
export function isTrusted(
  { keys }: SignaturePolicy,
  { status, fingerprint, primaryFingerprint }: GitSignature,
): boolean {
  const isListed = (each = ""): boolean => keys.includes(each) || keys.includes(each.slice(-ID_DIGITS));
  return status === "good" && (isListed(fingerprint) || isListed(primaryFingerprint));
}

/**
 * Why a revision is refused, or undefined if it passes. The first line has the newest fault and its remedy, since Events
 * and the log take no more.
 */
export function describeSignatureRefusal(
  policy: SignaturePolicy,
  report: SignatureReport,
  repoURL: string,
): string | undefined {
  const subject = `The project ${policy.project} refuses ${withoutCredentials(repoURL)} at ${report.commit.slice(0, 7)}`;
  const head = report.commits.find(({ commit }) => commit === report.commit);
  if (!head) return `${subject}: git reported nothing of its signature.`;
  const required: readonly Signed[] =
    policy.mode === "head" ? [report.tag ?? head] : [...(report.tag ? [report.tag] : []), ...report.commits];
  const [first, ...others] = required.filter((each) => !isTrusted(policy, each));
  if (!first) return undefined;
  const rest = truncateList(others.map((each) => `Also, ${describeFault(each)}.`));
  return [`${subject}: ${describeFault(first)}. ${describeRemedy(policy, first)}`, ...rest].join("\n");
}

function describeFault(signed: Signed): string {
  const what =
    "tag" in signed
      ? `the tag ${signed.tag}`
      : `the commit ${signed.commit.slice(0, 7)} by ${formatName(signed.author)}`;
  const id = (signed.primaryFingerprint || signed.keyId)?.slice(-ID_DIGITS);
  const key = `${id ? `the key ${id}` : "a key"}${signed.signer ? ` of ${formatName(signed.signer)}` : ""}`;
  const faults: Record<GitSignature["status"], string> = {
    good: `is signed with ${key}, which the project does not allow`,
    unsigned: "is not signed with a GnuPG key",
    bad: `has a bad signature, which names ${key}`,
    "expired-signature": `has an expired signature, made with ${key}`,
    "expired-key": `is signed with ${key}, which has expired`,
    "revoked-key": `is signed with ${key}, which has been revoked`,
    "unknown-key": `is signed with ${key}, for which ${GPG_KEYS} has no usable public key`,
  };
  return `${what} ${faults[signed.status]}`;
}

function describeRemedy({ keys, field, mode }: SignaturePolicy, signed: Signed): string {
  if (keys.length === 0) return `The project allows no key, so add one to its ${field}.`;
  if (signed.status === "unknown-key" && keys.some((key) => signed.keyId && key.endsWith(signed.keyId)))
    return `Put its public key in ${GPG_KEYS}.`;
  const allowed = `an allowed key (${truncateList(keys, 3).join(", ")})`;
  const sign =
    "tag" in signed
      ? `Sign the tag with ${allowed}, by \`git tag --sign --force\``
      : mode === "strict"
        ? `Review the history and seal it with ${allowed}, by \`${SEAL}\``
        : `Push a commit that is signed with ${allowed}, by \`git commit --gpg-sign\``;
  const alternatives: Partial<Record<GitSignature["status"], string>> = {
    good: `add the signer's key to the project's ${field}`,
    "expired-key": `extend the key and put it in ${GPG_KEYS} again`,
    "unknown-key": `put the signer's public key in ${GPG_KEYS} and its ID in the project's ${field}`,
  };
  const alternative = alternatives[signed.status];
  return `${sign}${alternative ? `, or ${alternative}` : ""}.`;
}

/** A name that a repository has chosen, made fit for a status. */
function formatName(name: string): string {
  return name.replace(/\p{C}/gu, "").slice(0, MAX_NAME_LENGTH);
}
