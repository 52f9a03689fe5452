/** What git reports of the signatures of commits and tags. Nothing here says whether a signer is allowed. */
import { FairleadError } from "../../../core/errors.ts";

/** How a signature stands to the keyring. `good` says that it holds, and that its key is neither expired nor revoked. */
export type SignatureStatus =
  "good" | "unsigned" | "bad" | "expired-signature" | "expired-key" | "revoked-key" | "unknown-key";

/** The signature of one commit or tag, or its lack. */
export interface GitSignature {
  readonly status: SignatureStatus;
  /** The ID or fingerprint that the signature claims. It proves nothing. */
  readonly keyId?: string;
  /** The fingerprints of the key that made it, and of that key's primary key. They are the same but for a subkey. */
  readonly fingerprint?: string;
  readonly primaryFingerprint?: string;
  /** The key's user ID, from the keyring. */
  readonly signer?: string;
}

export interface CommitSignature extends GitSignature {
  readonly commit: string;
  /** Who the commit says wrote it. */
  readonly author: string;
}

export interface TagSignature extends GitSignature {
  readonly tag: string;
}

/** The signatures of one revision. */
export interface SignatureReport {
  /** The full ID of the commit that the revision means. */
  readonly commit: string;
  /** The annotated tag that the revision names, if it names one. */
  readonly tag?: TagSignature;
  /** That commit and, where its history was asked for, each ancestor that no seal covers. The newest come first. */
  readonly commits: readonly CommitSignature[];
  /** When the next key of the keyring expires, in epoch milliseconds. The report may not hold after that. */
  readonly expiresAt?: number;
}

/** The format of `git log` that `parseCommitSignatures` reads. */
export const SIGNATURE_FORMAT = ["%H", "%G?", "%GK", "%GF", "%GP", "%GS", "%an <%ae>"].join("%x00");

/** The letters of `%G?`. `U` is good with no web of trust behind it, and the keyring has none. */
const LETTERS = new Map<string, SignatureStatus>([
  ["G", "good"],
  ["U", "good"],
  ["N", "unsigned"],
  ["B", "bad"],
  ["X", "expired-signature"],
  ["Y", "expired-key"],
  ["R", "revoked-key"],
  ["E", "unknown-key"],
]);

/** The keywords of gpg's status lines, of which each signature gets one. */
const KEYWORDS = new Map<string, SignatureStatus>([
  ["GOODSIG", "good"],
  ["BADSIG", "bad"],
  ["EXPSIG", "expired-signature"],
  ["EXPKEYSIG", "expired-key"],
  ["REVKEYSIG", "revoked-key"],
  ["ERRSIG", "unknown-key"],
]);

export function parseCommitSignatures(output: string): CommitSignature[] {
  const lines = output.split("\n").filter(Boolean);
  return lines.map((line) => {
    const [commit = "", letter = "", keyId, fingerprint, primaryFingerprint, signer, author] = line.split("\0");
    const status = LETTERS.get(letter);
    if (!status || author === undefined) {
      throw new FairleadError("failed", "git reported a commit's signature in a form that is not known.");
    }
    return { commit, author, status, keyId, fingerprint, primaryFingerprint, signer };
  });
}

/** Parses what `git verify-tag --raw` says. `ok` is whether git itself found the signature good. */
export function parseTagSignature({ ok, stderr }: { readonly ok: boolean; readonly stderr: string }): GitSignature {
  const lines = stderr.split("\n").flatMap((line) => (line.startsWith("[GNUPG:] ") ? [line.split(" ").slice(1)] : []));
  const [result, another] = lines.filter(([keyword = ""]) => KEYWORDS.has(keyword));
  const [keyword = "", keyId, ...name] = result ?? [];
  const status = KEYWORDS.get(keyword) ?? "unsigned";
  if (another || (status === "good" && !ok)) return { status: "bad", keyId };
  if (status === "unsigned" || status === "unknown-key") return { status, keyId };
  const valid = lines.find(([each]) => each === "VALIDSIG");
  return { status, keyId, fingerprint: valid?.[1], primaryFingerprint: valid?.[10], signer: name.join(" ") };
}
