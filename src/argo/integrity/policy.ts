/** A project's `sourceIntegrity` and `signatureKeys`: which repositories must be signed, how far back, and by whom. */
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { compileGlob, type TextMatcher } from "../../core/glob.ts";
import { toDigest } from "../../core/json.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { SettingsData } from "../settings/objects.ts";
import { compileRepoPattern } from "../settings/repositories.ts";

/** The ConfigMap that has the public keys. */
export const GPG_KEYS = "argocd-gpg-keys-cm";

const POLICY = z.strictObject({
  repos: z.array(z.strictObject({ url: z.string() })),
  gpg: z.strictObject({ mode: z.enum(["none", "head", "strict"]), keys: z._default(z.array(z.string()), []) }),
});

/** The fields of an AppProject's spec that ask for signatures. */
export const INTEGRITY_FIELDS = {
  signatureKeys: z._default(z.array(z.strictObject({ keyID: z.string() })), []),
  sourceIntegrity: z.optional(
    z.strictObject({ git: z.optional(z.strictObject({ policies: z._default(z.array(POLICY), []) })) }),
  ),
};

type IntegritySpec = z.infer<z.ZodMiniObject<typeof INTEGRITY_FIELDS>>;

/** What a project demands of one repository. */
export interface SignaturePolicy {
  readonly project: string;
  /** The field that lists the keys, as a remedy names it. */
  readonly field: string;
  /** `head` is the commit or annotated tag alone, and `strict` its history too. */
  readonly mode: "head" | "strict";
  /** The allowed keys, as IDs or fingerprints in upper case. */
  readonly keys: readonly string[];
}

/** A project's demands on signatures, with the public keys that are there to check them. */
export interface SourceIntegrity {
  /** A digest that changes whenever a verdict may. Undefined if nothing is verified. */
  readonly digest: string | undefined;
  readonly publicKeys: readonly string[];
  /** The policy for a Git repository, or undefined if it is not verified. It throws if there is no telling. */
  findPolicy(repoURL: string): SignaturePolicy | undefined;
}

interface RepoPolicy {
  readonly patterns: readonly string[];
  /** Undefined for the mode `none`. */
  readonly policy: SignaturePolicy | undefined;
}

/** Compiles a project's demands. `keyring` is the data of the keys' ConfigMap. It throws for a malformed policy. */
export function compileSourceIntegrity(
  project: string,
  spec: IntegritySpec,
  keyring: SettingsData = {},
): SourceIntegrity {
  const policies = listPolicies(project, spec);
  const rules = policies.map(({ patterns, policy }) => ({ selects: compileRepoSelector(patterns), policy }));
  const verifies = policies.some(({ policy }) => policy);
  return {
    digest: verifies ? toDigest([policies, keyring]) : undefined,
    publicKeys: Object.values(keyring),
    findPolicy(repoURL) {
      const matching = rules.filter(({ selects }) => selects(repoURL));
      if (matching.length <= 1) return matching[0]?.policy;
      const problem = `The project ${project} has ${matching.length} policies for ${withoutCredentials(repoURL)}`;
      const remedy = 'Leave it out of all but one, with a url that starts with "!".';
      throw new FairleadError("input", `${problem} in its sourceIntegrity. ${remedy}`);
    },
  };
}

/** Whether `signatureKeys` has no effect, since policies for Git replace it. */
export function hasReplacedKeys({ signatureKeys, sourceIntegrity }: IntegritySpec): boolean {
  return signatureKeys.length > 0 && sourceIntegrity?.git !== undefined;
}

function listPolicies(project: string, { signatureKeys, sourceIntegrity }: IntegritySpec): RepoPolicy[] {
  if (!sourceIntegrity?.git) {
    const keys = signatureKeys.map(({ keyID }, index) => parseKeyId(keyID, `spec.signatureKeys[${index}].keyID`));
    const policy: SignaturePolicy = { project, field: "signatureKeys", mode: "head", keys };
    return keys.length > 0 ? [{ patterns: ["*"], policy }] : [];
  }
  return sourceIntegrity.git.policies.map(({ repos, gpg: { mode, keys: ids } }, index) => {
    const path = `sourceIntegrity.git.policies[${index}]`;
    const patterns = repos.map(({ url }) => url);
    if (patterns.every((pattern) => pattern === "" || pattern.startsWith("!"))) {
      throw new FairleadError("input", `spec.${path}.repos selects no repository. Add a url, such as "*".`);
    }
    if (mode === "none") return { patterns, policy: undefined };
    const field = `${path}.gpg.keys`;
    const keys = ids.map((id, place) => parseKeyId(id, `spec.${field}[${place}]`));
    return { patterns, policy: { project, field, mode, keys } };
  });
}

function parseKeyId(text: string, field: string): string {
  if (/^(?:[\da-f]{16}|[\da-f]{40})$/i.test(text)) return text.toUpperCase();
  throw new FairleadError("input", `${field} must be a key's ID of 16 hex digits, or its fingerprint of 40.`);
}

/** Selects what some pattern matches, and none that starts with `!`. */
function compileRepoSelector(patterns: readonly string[]): TextMatcher {
  const included = patterns.filter((each) => !each.startsWith("!")).map(compileUrlGlob);
  const excluded = patterns.filter((each) => each.startsWith("!")).map((each) => compileUrlGlob(each.slice(1)));
  return (url) => included.some((matches) => matches(url)) && !excluded.some((matches) => matches(url));
}

/**
 * Compiles a glob in which `*` goes past a slash. It matches an address as it is written, and in every spelling that
 * `sourceRepos` takes for the same, or an added `.git` would slip a repository past its policy.
 */
function compileUrlGlob(glob: string): TextMatcher {
  const asWritten = compileGlob(glob, { strict: true });
  const normalized = compileRepoPattern(glob, { inPath: false });
  return (url) => asWritten(withoutCredentials(url).replace(/[?#].*/s, "")) || normalized(url);
}
