/** Holds sources to their project's policy on signatures, before their files are fetched. */
import type { SignaturePolicy, SourceIntegrity } from "../../argo/integrity/policy.ts";
import { describeSignatureRefusal, isTrusted, SignatureError } from "../../argo/integrity/verdict.ts";
import { toDigest } from "../../core/json.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { HOUR } from "../../core/units.ts";
import type { SignatureReport } from "../../source/fetch/git/signatures.ts";
import { fetchSignatures, type SignatureQuery } from "../../source/fetch/git/verify.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import { SOURCES_CLOSED } from "../../source/workspace/scope.ts";
import type { RefreshRequest } from "./artifacts.ts";
import type { ResolvedSource } from "./fetch.ts";

/** How long a report is used at most. A signature may have an expiry of its own, which git does not tell. */
const MAX_REPORT_AGE = HOUR;
/** How long a failure is shared. It has passed when a subscription that failed with it comes back. */
const MAX_FAILURE_AGE = FAILURE_BACKOFF.first / 2;

/** One run of git and gpg, which all who ask the same question share. */
interface ReportFetch {
  readonly report: Promise<SignatureReport>;
  /** When it began, by the clock of a `RefreshRequest`. */
  readonly startedAt: number;
  /** When it must be repeated, in epoch milliseconds. */
  staleAt: number;
  /** Whether the repository may answer otherwise by now. A commit cannot change, but a tag can be signed again. */
  mayChange: boolean;
}

type ReportReader = (refresh: RefreshRequest | undefined) => Promise<SignatureReport>;

/** Shares what git has reported, under all that went into it. A verdict is never kept, but worked out for each caller. */
export class SignatureVerifier {
  readonly #pool: RenderPool;
  readonly #readers = new RefCounted<ReportReader>(SOURCES_CLOSED);

  constructor(pool: RenderPool) {
    this.#pool = pool;
  }

  /**
   * Gives the sources at the very commits that were verified, or rejects for the first that does not pass. The reports
   * are kept until the signal aborts.
   */
  async verify(
    resolved: readonly ResolvedSource[],
    integrity: SourceIntegrity | undefined,
    until: AbortSignal,
    refresh?: RefreshRequest,
  ): Promise<readonly ResolvedSource[]> {
    if (!integrity) return resolved;
    const outcomes = await Promise.allSettled(resolved.map((each) => this.#verifyOne(each, integrity, until, refresh)));
    // In the order of the sources, so that the same faults always give the same condition.
    return outcomes.map((outcome) => {
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    });
  }

  async #verifyOne(
    resolved: ResolvedSource,
    { findPolicy, publicKeys }: SourceIntegrity,
    until: AbortSignal,
    refresh: RefreshRequest | undefined,
  ): Promise<ResolvedSource> {
    const { repoSource, target } = resolved;
    const policy = repoSource.isGit ? findPolicy(repoSource.source.repoURL) : undefined;
    if (!policy) return resolved;
    const key = toDigest([repoSource.key, target, policy.mode, policy.keys, publicKeys]);
    const read = this.#readers.hold(key, until, (scope) => this.#createReader(resolved, policy, publicKeys, scope));
    const report = await read(refresh);
    const refusal = describeSignatureRefusal(policy, report, repoSource.source.repoURL);
    if (refusal) throw new SignatureError(refusal);
    // A commit's first digits might mean another one to the checkout.
    return { repoSource, target: { ...target, revision: report.commit } };
  }

  #createReader(
    { repoSource, target }: ResolvedSource,
    policy: SignaturePolicy,
    publicKeys: readonly string[],
    scope: AbortSignal,
  ): ReportReader {
    const { repoURL } = repoSource.source;
    const trustsSeal: SignatureQuery["trustsSeal"] =
      policy.mode === "strict" ? (seal) => isTrusted(policy, seal) : undefined;
    const query = { repoURL, commit: target.revision, ref: target.ref, publicKeys, trustsSeal };
    const isTag = target.ref?.startsWith("refs/tags/") ?? false;
    // Under a key of its own, since the pool remembers how long each piece of work takes.
    const timed = { ...repoSource, key: `${repoSource.key} ${policy.mode}` };
    const start = (): ReportFetch => {
      const report = this.#pool.fetch("checkout", timed, scope, (workspace) => fetchSignatures(query, workspace));
      const started = { report, startedAt: performance.now(), staleAt: Number.POSITIVE_INFINITY, mayChange: isTag };
      const retrySoon = () => Object.assign(started, { staleAt: Date.now() + MAX_FAILURE_AGE, mayChange: true });
      report.then((found) => {
        started.staleAt = Math.min(Date.now() + MAX_REPORT_AGE, found.expiresAt ?? Number.POSITIVE_INFINITY);
        // No poll shows that a refused tag has been signed, since its commit stays the same.
        if (isTag && describeSignatureRefusal(policy, found, repoURL)) retrySoon();
      }, retrySoon);
      return started;
    };
    let last: ReportFetch | undefined;
    return (refresh) => {
      if (!last || isStale(last, refresh)) last = start();
      return last.report;
    };
  }
}

function isStale({ startedAt, staleAt, mayChange }: ReportFetch, refresh: RefreshRequest | undefined): boolean {
  const isAskedAgain = refresh !== undefined && refresh.since > startedAt && (refresh.hard || mayChange);
  return isAskedAgain || Date.now() >= staleAt;
}
