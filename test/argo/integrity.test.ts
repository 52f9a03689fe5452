import { describe, expect, test } from "vitest";
import type { SignaturePolicy } from "../../src/argo/integrity/policy.ts";
import { describeSignatureRefusal } from "../../src/argo/integrity/verdict.ts";
import { loadArgoCdConfig } from "../../src/argo/settings/config.ts";
import { resolveGeneratorAccess } from "../../src/argo/settings/generator-access.ts";
import { toSettingsObject } from "../../src/argo/settings/objects.ts";
import { createProjectResolver } from "../../src/argo/settings/resolve.ts";
import {
  type CommitSignature,
  parseCommitSignatures,
  parseTagSignature,
  type SignatureReport,
} from "../../src/source/fetch/git/signatures.ts";
import { application, project, REPO, resolved } from "../controller/settings/fixtures.ts";
import { withMetadata } from "../support/objects.ts";

const [ALICE, SUBKEY, BOB] = ["A", "5", "B"].map((digit) => "0".repeat(24) + digit.repeat(16)) as [
  string,
  string,
  string,
];
const toId = (fingerprint: string) => fingerprint.slice(-16);
const HUB = "https://hub.invalid";

const policyFor = (urls: string[], mode = "head", keys = [ALICE]) => ({
  repos: urls.map((url) => ({ url })),
  gpg: { mode, keys },
});
const withPolicies = (...policies: object[]) => ({ sourceIntegrity: { git: { policies } } });
const LEGACY = { signatureKeys: [{ keyID: toId(BOB).toLowerCase() }] };

describe("a project's policies", () => {
  test.for<[string[], string, boolean]>([
    [["*"], REPO, true],
    [[`${HUB}/*`], `${HUB}/a/b.git`, true],
    [[`${HUB}/a/*`], `${HUB}/b/c.git`, false],
    [["*hub.invalid:a/*"], "git@hub.invalid:a/b.git", true],
    [[`${HUB}/*`, `!${HUB}/a/b.git`], `${HUB}/a/b.git`, false],
    [[`!${HUB}/a/b.git`, `${HUB}/*`], `${HUB}/a/b`, false],
    [["*", "!*-sandbox"], `${HUB}/a/b#-sandbox`, true],
    ...[`${HUB}/a/b`, `${HUB}/A/B.git/`, `${HUB}:443/a/%62`, "https://me:word@hub.invalid/a/b.git"].map(
      (url): [string[], string, boolean] => [[`${HUB}/a/b.git`], url, true],
    ),
  ])("%j for %s: %s", async ([urls, url, isVerified]) => {
    const { integrity } = await resolved([project(withPolicies(policyFor(urls)))]);
    expect(integrity.findPolicy(url) !== undefined).toBe(isVerified);
  });

  test.for<[string, object, object | undefined]>([
    ["nothing", {}, undefined],
    ["signatureKeys", LEGACY, { mode: "head", keys: [toId(BOB)] }],
    ["signatureKeys beside an empty sourceIntegrity", { ...LEGACY, sourceIntegrity: {} }, { keys: [toId(BOB)] }],
    ["both", { ...LEGACY, ...withPolicies(policyFor(["*"], "strict")) }, { mode: "strict", keys: [ALICE] }],
    ["the mode none", withPolicies(policyFor(["*"], "none")), undefined],
  ])("with %s", async ([, spec, policy]) => {
    const { integrity } = await resolved([project(spec)]);
    expect(integrity.findPolicy(REPO)).toEqual(policy && expect.objectContaining(policy));
  });

  test("two for one repository refuse it, even if one is none", async () => {
    const { integrity } = await resolved([project(withPolicies(policyFor([REPO], "none"), policyFor(["*"])))]);
    expect(() => integrity.findPolicy(REPO)).toThrow(`The project shop has 2 policies for ${REPO}`);
    expect(integrity.findPolicy(HUB)?.mode).toBe("head");
  });

  test.for<[object, string]>([
    [{ signatureKeys: [{ keyID: "3AFDEB23" }] }, "spec.signatureKeys[0].keyID must be a key's ID"],
    [{ signatureKeys: [{ keyId: ALICE }] }, "spec.signatureKeys[0]"],
    [{ sourceIntegrity: { helm: {} } }, "spec.sourceIntegrity.helm is not a known field"],
    [withPolicies({ repos: [{ url: "*" }] }), "policies[0].gpg"],
    [withPolicies(policyFor(["*"], "Head")), "policies[0].gpg.mode"],
    [withPolicies(policyFor(["*"], "head", ["alice"])), "policies[0].gpg.keys[0] must be a key's ID"],
    [withPolicies(policyFor([])), "policies[0].repos selects no repository"],
    [withPolicies(policyFor([`!${REPO}`])), "policies[0].repos selects no repository"],
    [withPolicies(policyFor(["[a"])), '"[a" is not a valid pattern'],
  ])("%j stops the project's apps", async ([spec, message]) => {
    await expect(resolved([project(spec)])).rejects.toThrow(message);
  });

  test("those that have no effect are named", async () => {
    const both = await resolved([project({ ...LEGACY, ...withPolicies() })]);
    expect(both.unsupported).toEqual([expect.stringContaining("signatureKeys, which has no effect")]);
    const globalProjects = "- { projectName: all, labelSelector: { matchLabels: { team: a } } }";
    const heir = withMetadata({ labels: { team: "a" } }, project());
    const { unsupported } = await resolved([heir, project(LEGACY, "all")], {}, { globalProjects });
    expect(unsupported).toEqual([expect.stringContaining("of a global project are not inherited")]);
  });

  const snapshotWith = async (spec: object, gpgKeys = {}) => ({
    ...{ namespace: "fairlead", argoCdConfig: await loadArgoCdConfig({}), gpgKeys },
    ...{ projects: [toSettingsObject(project(spec))], secrets: [], trust: { authorities: {} } },
  });

  test.for<[object, number]>([
    [LEGACY, 2],
    [{}, 1],
  ])("a changed public key wakes only the apps and sets of a project that verifies: %j", async ([spec, count]) => {
    const snapshots = await Promise.all([{}, { key: "new" }].map((keys) => snapshotWith(spec, keys)));
    const connector = { connect: (target: { server: string }) => ({ target, identity: "" }) };
    const ofApps = snapshots.map((each) => createProjectResolver(each, connector)(application()).digest);
    const ofSets = snapshots.map((each) => resolveGeneratorAccess(each, "fairlead", "shop").digest);
    expect([new Set(ofApps).size, new Set(ofSets).size]).toEqual([count, count]);
  });

  test("a set's generators are held to those of its template's project, which must exist", async () => {
    const snapshot = await snapshotWith(LEGACY);
    const find = (name: string) => resolveGeneratorAccess(snapshot, "fairlead", name).integrity?.findPolicy(REPO);
    expect(find("shop")?.keys).toEqual([toId(BOB)]);
    expect(find("{{.project}}")).toBeUndefined();
    expect(() => find("gone")).toThrow("The project gone does not exist");
  });
});

describe("the verdict", () => {
  const [HEAD, PARENT] = ["1".repeat(40), "2".repeat(40)];
  const by = (fingerprint: string, fields: Partial<CommitSignature> = {}): CommitSignature => ({
    ...{ commit: HEAD, author: "Ann <ann@example.invalid>", status: "good", signer: "Signer" },
    ...{ keyId: toId(fingerprint), fingerprint, primaryFingerprint: fingerprint, ...fields },
  });
  const unsigned = (commit = HEAD): CommitSignature => ({ commit, author: "Ann", status: "unsigned" });
  const tag = (signature: CommitSignature) => ({ ...signature, tag: "v1" });
  const bySubkey = by(SUBKEY, { primaryFingerprint: ALICE });
  const STRICT = { mode: "strict" } as const;

  function judge(report: Partial<SignatureReport>, policy: Partial<SignaturePolicy> = {}) {
    const defaults = { project: "shop", field: "signatureKeys", mode: "head", keys: [toId(ALICE)] } as const;
    return describeSignatureRefusal({ ...defaults, ...policy }, { commit: HEAD, commits: [], ...report }, REPO);
  }

  test.for<[string, Partial<SignatureReport>, Partial<SignaturePolicy>?]>([
    ["a key that is listed by its ID", { commits: [by(ALICE)] }],
    ["a key that is listed by its fingerprint", { commits: [by(ALICE)] }, { keys: [BOB, ALICE] }],
    ["a subkey of a listed key", { commits: [bySubkey] }],
    ["a listed subkey", { commits: [bySubkey] }, { keys: [toId(SUBKEY)] }],
    ["a signed tag of an unsigned commit", { tag: tag(by(ALICE)), commits: [unsigned()] }],
    ["a signed history", { tag: tag(by(ALICE)), commits: [by(ALICE), by(ALICE, { commit: PARENT })] }, STRICT],
  ])("passes %s", ([, report, policy]) => {
    expect(judge(report, policy)).toBeUndefined();
  });

  test.for<[RegExp, Partial<SignatureReport>, Partial<SignaturePolicy>?]>([
    [/commit 1111111 by Ann is not signed.* \(A{16}\), by `git commit --gpg-sign`\.$/, { commits: [unsigned()] }],
    [/key B{16} of Signer, which the project does not allow.* project's signatureKeys/, { commits: [by(BOB)] }],
    [/does not allow/, { commits: [by(ALICE)] }, { keys: ["F".repeat(24) + toId(ALICE)] }],
    [/does not allow/, { commits: [by(BOB, { keyId: toId(ALICE) })] }],
    [/does not allow/, { commits: [by(ALICE)] }, { keys: [toId(SUBKEY)] }],
    [/allows no key, so add one/, { commits: [by(ALICE)] }, { keys: [] }],
    [/has a bad signature/, { commits: [by(ALICE, { status: "bad" })] }],
    [/has an expired signature/, { commits: [by(ALICE, { status: "expired-signature" })] }],
    [/has expired.* extend the key/, { commits: [by(ALICE, { status: "expired-key" })] }],
    [/has been revoked/, { commits: [by(ALICE, { status: "revoked-key" })] }],
    [/argocd-gpg-keys-cm has no usable public key/, { commits: [by(ALICE, { status: "unknown-key" })] }],
    [/the tag v1 is not signed.*git tag --sign/, { tag: tag(unsigned()), commits: [by(ALICE)] }],
    [/commit 1111111 .*not signed/, { tag: tag(by(ALICE)), commits: [unsigned()] }, STRICT],
    [/commit 2222222 .*Argocd-gpg-seal/, { commits: [by(ALICE), unsigned(PARENT)] }, STRICT],
    [/\nand 9 more$/, { commits: Array.from({ length: 20 }, () => unsigned()) }, STRICT],
    [/by Ann\[2J is not/, { commits: [{ ...unsigned(), author: "Ann\u001b[2J\r" }] }],
    [/reported nothing/, {}, STRICT],
    [/reported nothing/, { commits: [by(ALICE, { commit: PARENT })] }],
  ])("refuses with %s", ([message, report, policy]) => {
    expect(judge(report, policy)).toMatch(message);
  });
});

describe("what git reports", () => {
  const GOOD = `[GNUPG:] GOODSIG ${toId(ALICE)} Alice\n`;

  test.for<[boolean, string, string]>([
    [true, GOOD, "good"],
    [false, GOOD, "bad"],
    [true, GOOD + GOOD, "bad"],
    [true, `[GNUPG:] NOTATION_DATA \u2028${GOOD}`, "unsigned"],
    [false, "error: no signature found\n", "unsigned"],
  ])("of a tag, with success %s and %j, is %s", ([ok, stderr, status]) => {
    expect(parseTagSignature({ ok, stderr }).status).toBe(status);
  });

  test.for(["abc\0G\n", "abc\0Z\0\0\0\0\0Ann\n"])("of a commit is an error in the form %j", (output) => {
    expect(() => parseCommitSignatures(output)).toThrow("in a form that is not known");
  });
});
