import { describe, expect, it, onTestFinished, vi } from "vitest";
import { withAnnotations, withStamp } from "../../src/core/app.ts";
import { loadIgnorer } from "../../src/engine/threads/ignore-rules.ts";
import type { IgnoreRule, KubeObject } from "../../src/index.ts";

type Selectors = Omit<IgnoreRule, "kind">;

const pointer = (...jsonPointers: string[]) => ({ jsonPointers });
const jq = (...jqPathExpressions: string[]) => ({ jqPathExpressions });
const TRUSTED = { managedFieldsManagers: ["operator"] };

/** `owners` has each manager's `fieldsV1` for the spec. */
function web(spec: object, owners: Record<string, object> = {}): KubeObject {
  const managedFields = Object.entries(owners).map(([manager, owned]) => ({ manager, fieldsV1: { "f:spec": owned } }));
  const metadata = { name: "web", namespace: "shop", ...(managedFields.length > 0 && { managedFields }) };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata, spec };
}

async function ignoring(selectors: Selectors, declared: KubeObject, live: KubeObject): Promise<KubeObject> {
  const source = await loadIgnorer([{ group: "apps", kind: "Deployment", ...selectors }]);
  return (await source([[declared, live]]))(declared, live);
}

const app = (image: string) => ({ name: "app", image });
const SIDECAR = { name: "proxy", image: "proxy" };
const HELPER = { name: "helper", image: "helper" };

describe("an ignored field", () => {
  it.each<[string, Selectors, object, object, object]>([
    ["takes the live value", pointer("/spec/a"), { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 1 }],
    ["takes a live null", pointer("/spec/a"), { a: 1 }, { a: null }, { a: null }],
    ["is left out where the live object has none", pointer("/spec/a/b"), { a: { b: 1 } }, {}, { a: {} }],
    ["is not added where it is not declared", pointer("/spec/a"), { b: 1 }, { a: 2 }, { b: 1 }],
    ["may have / and ~ in its key", pointer("/spec/a~1b~01"), { "a/b~1": 1 }, { "a/b~1": 2 }, { "a/b~1": 2 }],
    ["may have a number as its key", pointer("/spec/0"), { 0: 1 }, { 0: 2 }, { 0: 2 }],
    ["may be counted from the end", pointer("/spec/l/-1"), { l: [1, 2] }, { l: [3, 4] }, { l: [1, 4] }],
    ["may be a map", jq(".spec.a"), { a: { b: 1 } }, { a: { c: 2 } }, { a: { c: 2 } }],
    ["may be one of several", jq(".spec.a, .spec.b # both"), { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 2 }],
    ["may be in a slice", jq(".spec.l[1:]"), { l: [1, 2, 3] }, { l: [4, 5, 6] }, { l: [1, 5, 6] }],
    ["may be under a slice", jq(".spec.l[1:][-1]"), { l: [1, 2, 3] }, { l: [4, 2, 6] }, { l: [1, 2, 6] }],
    ["leaves a large integer exact", jq(".spec.a"), { a: 1, n: 2n ** 60n }, { a: 2 }, { a: 2, n: 2n ** 60n }],
    ["is none where jq fails on the object", jq(".spec.absent[]", ".spec.a"), { a: 1 }, { a: 2 }, { a: 2 }],
    [
      "follows its item past an injected one",
      jq('.spec.l[] | select(.name == "app") | .image'),
      { l: [app("v1")] },
      { l: [SIDECAR, app("v2")] },
      { l: [app("v2")] },
    ],
    [
      "is counted in the manifest, so that a shifted item's edit still shows",
      pointer("/spec/l/1/image"),
      { l: [app("v2"), HELPER] },
      { l: [SIDECAR, app("v1"), { ...HELPER, image: "mirrored" }] },
      { l: [app("v2"), { ...HELPER, image: "mirrored" }] },
    ],
    [
      "is sent in an item that is new",
      jq(".spec.l[].image"),
      { l: [HELPER, app("v1")] },
      { l: [app("v2")] },
      { l: [HELPER, app("v2")] },
    ],
    [
      "may be a whole item that the live list lacks",
      jq('.spec.l[] | select(.name == "helper")'),
      { l: [HELPER, app("v2")] },
      { l: [app("v1")] },
      { l: [app("v2")] },
    ],
    [
      "may be what would be its item's key",
      jq(".spec.l[].name"),
      { l: [{ name: "a", size: 1 }] },
      { l: [{ name: "b", size: 2 }] },
      { l: [{ name: "b", size: 1 }] },
    ],
    [
      "is found in a list with no key",
      jq('.spec.l[] | select(startswith("--id="))'),
      { l: ["run", "--id=1"] },
      { l: ["run", "--extra", "--id=2"] },
      { l: ["run", "--id=2"] },
    ],
  ])("%s", async (_, selectors, declared, live, expected) => {
    expect(await ignoring(selectors, web(declared), web(live))).toEqual(web(expected));
  });

  it("never brings the server's bookkeeping", async () => {
    const live = web({ a: 2 }, { operator: { "f:a": {} } });
    expect(await ignoring(jq("."), web({ a: 1 }), { ...live, status: {} })).toEqual(web({ a: 2 }));
  });

  it("is never the app's stamp", async () => {
    const shop = { name: "shop", namespace: "shop" };
    const live = withAnnotations(web({}), { note: "live" });
    const selectors = pointer("/metadata/labels", "/metadata/annotations");
    expect(await ignoring(selectors, withStamp(web({}), shop), live)).toEqual(withStamp(live, shop));
  });

  it("gives the very same object if nothing differs", async () => {
    const declared = web({ a: { b: 1 }, l: [app("v1")] });
    const live = web({ a: { b: 1 }, l: [SIDECAR, app("v1")] });
    expect(await ignoring(jq(".spec.a", ".spec.l[].image", ".spec.absent"), declared, live)).toBe(declared);
  });
});

describe("with the live object's managed fields", () => {
  const KEYED = { 'k:{"name":"app"}': { ".": {}, "f:name": {} } };
  const udp = (target: number) => ({ port: 53, protocol: "UDP", target });

  it.each<[string, Selectors, object, KubeObject, object]>([
    [
      "a trusted manager's fields are ignored, and no other's",
      TRUSTED,
      { a: 1, b: 1 },
      web({ a: 2, b: 2, c: 2 }, { operator: { "f:a": {}, "f:c": {} }, kubectl: { "f:b": {} } }),
      { a: 2, b: 1 },
    ],
    [
      "its item is found by key",
      TRUSTED,
      { l: [{ ...app("v1"), tty: true }] },
      web({ l: [SIDECAR, app("v2")] }, { operator: { "f:l": { 'k:{"name":"app"}': { ".": {}, "f:image": {} } } } }),
      { l: [{ ...app("v2"), tty: true }] },
    ],
    [
      "a key may have two parts, and leave out the protocol",
      TRUSTED,
      { l: [udp(1), { port: 53, target: 1 }] },
      web(
        { l: [{ port: 53, protocol: "TCP", target: 2 }, udp(3)] },
        { operator: { "f:l": { 'k:{"port":53,"protocol":"TCP"}': { "f:target": {} } } } },
      ),
      { l: [udp(1), { port: 53, target: 2 }] },
    ],
    [
      "to own a map is not to own its fields",
      TRUSTED,
      { a: { x: 1 }, b: { x: 1 } },
      web({ a: {}, b: { x: 2 } }, { operator: { "f:a": {}, "f:b": {} }, fairlead: { "f:b": { "f:x": {} } } }),
      { a: { x: 1 }, b: { x: 1 } },
    ],
    [
      "an injected item is kept in a list that an apply would replace",
      jq('.spec.l[] | select(.key == "injected")'),
      { l: [{ key: "new" }] },
      web({ l: [{ key: "old" }, { key: "injected" }] }, { operator: { "f:l": {} } }),
      { l: [{ key: "new" }, { key: "injected" }] },
    ],
    [
      "so is an injected field of such a list's item",
      jq(".spec.l[].route.weight"),
      { l: [app("v2")] },
      web({ l: [{ ...app("v1"), route: { weight: 9, other: 1 } }] }, { operator: { "f:l": {} } }),
      { l: [{ ...app("v2"), route: { weight: 9 } }] },
    ],
    [
      "an injected item is left to its owner in a list that the server merges",
      jq('.spec.l[] | select(.name == "proxy")'),
      { l: [app("v2")] },
      web({ l: [SIDECAR, app("v1")] }, { fairlead: { "f:l": KEYED } }),
      { l: [app("v2")] },
    ],
  ])("%s", async (_, selectors, declared, live, expected) => {
    expect(await ignoring(selectors, web(declared), live)).toEqual(web(expected));
  });
});

it.each<[IgnoreRule, boolean]>([
  [{ group: "apps", kind: "Deployment", name: "web", namespace: "shop" }, true],
  [{ group: "*", kind: "*", name: "" }, true],
  [{ group: "app?", kind: "{Deployment,StatefulSet}" }, true],
  [{ kind: "Deployment" }, false],
  [{ group: "apps", kind: "deployment" }, false],
  [{ group: "apps", kind: "Deployment", name: "w*" }, false],
  [{ group: "apps", kind: "Deployment", namespace: "other" }, false],
])("matches %j: %s", async (rule, matches) => {
  const ignore = await (await loadIgnorer([{ ...rule, ...pointer("/spec/a") }]))([]);
  expect(ignore(web({ a: 1 }), web({ a: 2 }))).toEqual(web({ a: matches ? 2 : 1 }));
});

it.each<[unknown, string]>([
  ["Deployment", "ignoreDifferences[0] must be a mapping."],
  [pointer("/a"), "ignoreDifferences[0] needs a kind."],
  [{ kind: "A", name: 1 }, "name must be a string"],
  [{ kind: "A", jsonPointer: ["/a"] }, '"jsonPointer" is not a field of a rule'],
  [{ kind: "A", jsonPointers: "/a" }, "jsonPointers must be a list of strings"],
  [{ kind: "A", ...pointer("spec/a") }, '"spec/a" is not a JSON pointer'],
  [{ kind: "A", ...pointer("/a~b") }, '"/a~b" is not a JSON pointer'],
  [{ kind: "A", ...jq(".a |") }, "for A: the expression '.a |' is not valid jq: syntax error"],
  [{ kind: "A", ...jq("nope(1)") }, "nope/1 is not defined"],
])("refuses %j", async (rule, message) => {
  const error = { code: "input", message: expect.stringContaining(message) };
  await expect(loadIgnorer([rule as IgnoreRule])).rejects.toMatchObject(error);
});

describe("a jq expression", () => {
  it.each([
    [".spec.password | ascii_upcase", "must select fields, as .spec.replicas does, and not compute a value"],
    [".spec.password | halt_error", "must select fields, as .spec.replicas does, and not compute a value"],
    ["repeat(.) | empty", "ran for more than 3s"],
  ])(
    "such as %s is an error that quotes no value",
    async (expression, problem) => {
      const secret = web({ password: "hunter2" });
      await expect(ignoring(jq(expression), secret, secret)).rejects.toMatchObject({
        code: "input",
        message: `ignoreDifferences for Deployment: the expression '${expression}', on Deployment/web, ${problem}.`,
      });
    },
    120_000,
  );

  it("sees no environment", async () => {
    vi.stubEnv("TOKEN", "hunter2");
    onTestFinished(() => void vi.unstubAllEnvs());
    const selectors = jq("select($ENV == {} and env == {}) | .spec.a");
    expect(await ignoring(selectors, web({ a: 1 }), web({ a: 2 }))).toEqual(web({ a: 2 }));
  });
});

it("ignores a field in each of very many items", async () => {
  const names = Array.from({ length: 10_000 }, (_, index) => `item-${index}`);
  const listOf = (value: number) => ({ l: names.map((name) => ({ name, value })) });
  const owned = Object.fromEntries(names.map((name) => [`k:{"name":"${name}"}`, { "f:value": {} }]));
  const ignored = await ignoring(TRUSTED, web(listOf(1)), web(listOf(2), { operator: { "f:l": owned } }));
  expect(ignored.spec).toEqual(listOf(2));
});
