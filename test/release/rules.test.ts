import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isInstalled } from "../../src/plan/desired/hooks.ts";
import { differsIgnoringRandomValues } from "../../src/release/random.ts";
import { combineStates, isUpToDate } from "../../src/release/state.ts";
import { annotated, claim, configMap, deployment, secret, withMetadata } from "../support/objects.ts";

describe("what a chart draws at random", () => {
  const holding = (text: string) => [secret("s", { file: text })];
  const pem = (body: string) => `-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----\n`;

  test.for([
    ["a value that is new each time", "a", ["b", "c"], false],
    ["a value that is steady", "a", ["b", "b"], true],
    ["a random line in a file", "host: a\nkey: 1", ["host: a\nkey: 2", "host: a\nkey: 3"], false],
    ["another line beside a random one", "host: a\nkey: 1", ["host: b\nkey: 2", "host: b\nkey: 3"], true],
    ["a new line beside a random one", "host: a\nkey: 1", ["host: a\nkey: 2\nx", "host: a\nkey: 3\nx"], true],
    ["the same host beside a random password", "db://u:aaa@one", ["db://u:bbb@one", "db://u:ccc@one"], false],
    ["another host beside a random password", "db://u:aaa@one", ["db://u:bbb@two", "db://u:ccc@two"], true],
    ["the time", "2020-01-01T00:00:00Z", ["2026-12-29T10:00:01Z", "2026-12-29T10:00:02Z"], false],
    ["certificates that are partly alike", pem("a\nold"), [pem("b\nnew"), pem("c\nnew")], false],
    ["a certificate that is steady", pem("a"), [pem("b"), pem("b")], true],
  ])("%s", ([, reference, draws, differs]) => {
    expect(differsIgnoringRandomValues(holding(reference), draws.map(holding))).toBe(differs);
  });

  test("a Secret is the same as it was written and as it was applied", () => {
    const applied = withMetadata(
      { namespace: "shop" },
      { ...secret("s"), stringData: undefined, data: { file: btoa("a") } },
    );
    expect(differsIgnoringRandomValues([applied], [holding("a")])).toBe(false);
  });

  test("no render differs from draws that it is one of, and a steady change always shows", () => {
    const render = (steady: string, random: unknown) => [configMap("c", { steady, random })];
    const property = fc.property(fc.string(), fc.array(fc.jsonValue(), { minLength: 1 }), (steady, randoms) => {
      const draws = randoms.map((random) => render(steady, random));
      expect(differsIgnoringRandomValues(draws[0], draws)).toBe(false);
      expect(differsIgnoringRandomValues(render(`${steady}!`, randoms[0]), draws)).toBe(true);
    });
    fc.assert(property, { seed: 1 });
  });
});

const helms = (object) =>
  withMetadata({ namespace: "shop" }, annotated({ "meta.helm.sh/release-name": "shop" }, object));

test.for([
  ["nothing", [undefined, undefined], false],
  ["a workload", [deployment("web"), undefined], true],
  ["a Secret that was made by hand", [secret("db"), undefined], false],
  ["a Secret that Helm made", [helms(secret("db")), undefined], true],
  ["every object", [secret("db"), configMap("web")], true],
  ["a claim that an uninstall left", [helms(claim("data")), undefined], false],
  [
    "a Secret that an uninstall kept",
    [annotated({ "helm.sh/resource-policy": "keep" }, helms(secret("db"))), undefined],
    false,
  ],
  ["a workload that is being deleted", [withMetadata({ deletionTimestamp: "now" }, deployment("web"))], false],
])("whether an app is installed, where the cluster has %s", ([, objects, expected]) => {
  expect(isInstalled(objects)).toBe(expected);
});

describe("a release's state", () => {
  const release = { name: "shop", namespace: "shop" };
  /** `F2` is revision 2 by Fairlead, and `H3` revision 3 by Helm. */
  const revisionsOf = (names: string[]) =>
    names.map((name) => ({
      uid: name,
      version: Number(name[1]),
      writer: name[0] === "F" ? "shop" : undefined,
      status: "deployed",
      labels: {},
    }));
  const recordOf = (version: number, lastImportedUid?: string) => ({
    state: { operation: { type: "sync" }, renders: [{ id: "recorded", release, version, lastImportedUid }] },
  });

  test.for([
    ["Helm alone", undefined, ["H1", "H2"], ["H1", "H2"], 2],
    ["Fairlead last", recordOf(2, "H1"), ["H1", "F2"], [], 2],
    ["Helm last", recordOf(2, "H1"), ["H1", "F2", "H3"], ["H3"], 3],
    ["a takeover that died before it wrote its revision", recordOf(2, "H1"), ["H1"], [], 2],
    ["an uninstall and an install by Helm", recordOf(2), ["H1"], ["H1"], 2],
    ["a record that was deleted", undefined, ["F1"], ["F1"], 1],
  ])("after %s", ([, stored, revisions, unrecorded, version]) => {
    const state = combineStates(release, stored, revisionsOf(revisions));
    expect([state.unrecorded.map(({ uid }) => uid), state.version]).toEqual([unrecorded, version]);
    expect(isUpToDate({ id: "recorded", version: 1 }, state)).toBe(unrecorded.length === 0);
    expect(isUpToDate({ id: "other", version }, state)).toBe(false);
    expect(isUpToDate({ id: "other", version: version + 1 }, state)).toBe(true);
  });
});
