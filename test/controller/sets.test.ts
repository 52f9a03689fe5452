import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { planAppSetChanges } from "../../src/argo/appset/changes.ts";
import { parseAppSetConfig } from "../../src/argo/settings/parameters.ts";
import { cluster, generated, git, list, matrix, named, REPO, setOf } from "../argo/appset/sets.ts";
import { annotated, withMetadata } from "../support/objects.ts";

const COMPARED = { sync: { status: "Synced" } };
const FOLDERS = git({ directories: [{ path: "{{.name}}/*" }] });
const BY_FOLDER = { template: { metadata: { name: "{{.name}}-{{.path.basename}}" } } };
const filesOf = (...folders: string[]) => ({ files: Object.fromEntries(folders.map((folder) => [`${folder}/a`, ""])) });
const namesOf = (applications) => applications.map(({ metadata }) => metadata.name);

async function planChanges(set, live = [], inputs = {}, parameters = {}) {
  const byName = new Map(live.map((each) => [each.metadata.name, each]));
  return planAppSetChanges({
    set,
    generation: await generated(set, inputs),
    live: byName,
    ignorer: (wanted) => wanted,
    commits: [{ repoURL: REPO, revision: "HEAD", id: "2222" }],
    rules: parseAppSetConfig(parameters),
    findHolds: () => [],
    isDeclaredByApplication: () => false,
  });
}

/** The set's Applications, made and compared. */
async function membersOf(set, inputs = {}) {
  const { writes } = await planChanges(set, [], inputs);
  return writes.map(({ wanted }) => ({ ...wanted, status: COMPARED }));
}

test.each([
  ["sync", ["a", "c"], ["b"]],
  ["create-only", ["c"], []],
  ["create-update", ["a", "c"], []],
  ["create-delete", ["c"], ["b"]],
])("the policy %s writes %j and deletes %j", async (applicationsSync, written, deleted) => {
  const before = await membersOf(setOf([named("a", "b")]));
  const template = { metadata: { name: "{{.name}}" }, spec: { project: "other" } };
  const set = setOf([named("a", "c")], { template, syncPolicy: { applicationsSync } });
  expect(namesOf((await planChanges(set, before)).writes.map(({ wanted }) => wanted))).toEqual(written);
  expect(namesOf((await planChanges(set, [...before, (await membersOf(set))[1]])).deletions)).toEqual(deleted);
});

test.each([
  [{}, "create-only", [false, false]],
  [{ policy: "create-update" }, undefined, [true, false]],
  [{ policy: "create-update" }, "sync", [true, false]],
  [{ policy: "create-update", "enable.policy.override": "true" }, "sync", [true, true]],
  [{ "enable.policy.override": "false" }, "create-only", [true, true]],
  [{ policy: "create-updates" }, "sync", [false, false]],
])("with the parameters %j, the policy %s updates and deletes: %j", async (given, applicationsSync, expected) => {
  const parameters = Object.fromEntries(
    Object.entries(given).map(([key, value]) => [`applicationsetcontroller.${key}`, value]),
  );
  const template = { metadata: { name: "{{.name}}" }, spec: { project: "other" } };
  const set = setOf([named("a")], { template, syncPolicy: { applicationsSync } });
  const { writes, deletions } = await planChanges(set, await membersOf(setOf([named("a", "b")])), {}, parameters);
  expect([writes.length > 0, deletions.length > 0]).toEqual(expected);
});

test("the labels that the parameters preserve stay", async () => {
  const set = setOf([named("a")]);
  const live = (await membersOf(set)).map((each) => withMetadata({ labels: { a: "1", b: "2", c: "3" } }, each));
  const { writes } = await planChanges(set, live, {}, { "applicationsetcontroller.global.preserved.labels": "a, c" });
  expect(writes[0].wanted.metadata.labels).toEqual({ a: "1", c: "3" });
});

describe("a generator that gives nothing", () => {
  const perTeam = setOf([matrix(named("x", "y"), FOLDERS)], BY_FOLDER);
  const perCluster = setOf([matrix({ clusters: { selector: { matchLabels: { env: "prod" } } } }, FOLDERS)], BY_FOLDER);
  const TEAMS = filesOf("x/a", "y/b");
  const BY_BASENAME = { template: { metadata: { name: "{{.path.basename}}" } } };
  const over = (...paths: string[]) =>
    setOf(
      paths.map((path) => git({ directories: [{ path }] })),
      BY_BASENAME,
    );
  const steered = (...teams: string[]) =>
    setOf(
      [matrix(list(...teams.map((team) => ({ team }))), git({ directories: [{ path: "{{.team}}/*" }] }))],
      BY_BASENAME,
    );
  const prod = (...names: string[]) => ({
    ...filesOf("x/a", "y/a"),
    clusters: names.map((name) => cluster(name, { env: "prod" })),
  });

  test.each([
    ["alone", [setOf([named("a", "b")])], [setOf([named()])], []],
    ["or has gone", [setOf([named("a")])], [setOf([])], []],
    [
      "beside another that has lost a row",
      [setOf([named("a"), named("b", "c")])],
      [setOf([named(), named("b")])],
      ["c"],
    ],
    ["for one row of a matrix", [perTeam, filesOf("x/a", "y/a", "y/b")], [perTeam, filesOf("y/a")], ["y-b"]],
    ["after a generator is put before it", [over("x/*"), TEAMS], [over("y/*", "x/*"), filesOf("y/b")], [], ["b"]],
    ["after the row that steers it is mistyped", [steered("x", "y"), TEAMS], [steered("z", "y"), TEAMS], []],
    ["after its pattern is mistyped", [over("x/*", "y/*"), TEAMS], [over("y/*", "z/*"), TEAMS], []],
    ["as the first of a matrix", [perCluster, prod("x", "y")], [perCluster, prod()], []],
  ])("%s keeps its Applications", async (_, [oldSet, oldWorld], [set, inputs], deleted, added = []) => {
    const others = (await membersOf(set, inputs)).filter(({ metadata }) => added.includes(metadata.name));
    const live = [...(await membersOf(oldSet, oldWorld)), ...others];
    const { deletions, withheld } = await planChanges(set, live, inputs);
    expect(namesOf(deletions)).toEqual(deleted);
    expect(withheld).toMatch(/gives nothing, so the Applications? .* not deleted/);
    const allowing = await planChanges(annotated({ "fairlead.dev/allow-empty": "true" }, set), live, inputs);
    expect([allowing.withheld, allowing.deletions.length > deleted.length]).toEqual([undefined, true]);
  });

  test("keeps those that Argo CD made, whose generator is not known", async () => {
    const live = (await membersOf(setOf([named("a"), named("b")]))).map((each) =>
      withMetadata({ annotations: {} }, each),
    );
    expect((await planChanges(setOf([named(), named("b")]), live)).deletions).toEqual([]);
  });
});

test("an obsolete Application stays until the new Applications exist and have been compared", async () => {
  const [old] = await membersOf(setOf([named("old")]));
  const set = setOf([named("new")]);
  const [compared] = await membersOf(set);
  const beside = (status: object, metadata = {}) =>
    planChanges(set, [old, { ...withMetadata(metadata, compared), status }]);
  expect(await planChanges(set, [old])).toMatchObject({ deletions: [], postponed: expect.stringContaining("old") });
  expect(await planChanges(setOf([named("Bad_Name")]), [old])).toMatchObject({ deletions: [], writes: [] });
  expect(await beside(undefined)).toMatchObject({ deletions: [], postponed: expect.stringContaining("of new") });
  expect((await beside(COMPARED, { deletionTimestamp: "2030-01-01T00:00:00Z" })).postponed).toMatch(
    /deletion of new must end/,
  );
  expect(await beside({ ...COMPARED, conditions: [{ type: "InvalidSpecError", message: "No." }] })).toMatchObject({
    deletions: [],
    withheld: expect.any(String),
  });
  const at = (revision: string) => ({
    sync: { status: "Synced", revision, comparedTo: { source: { repoURL: REPO } } },
  });
  expect([(await beside(at("1111"))).deletions, (await beside(at("2222"))).deletions]).toEqual([[], [old]]);
  const sync = { status: "Unknown" };
  expect(await beside({ sync })).toMatchObject({ deletions: [], withheld: expect.stringContaining("delete old") });
  expect((await beside({ sync, resources: [{ kind: "ConfigMap", name: "a" }] })).deletions).toEqual([old]);
  expect((await planChanges(set, [old, compared])).deletions).toEqual([old]);
});

test("it adopts an Application that has no controller, and only claims another set's", async () => {
  const set = setOf([named("free", "taken")]);
  const [free, taken] = await membersOf(set);
  const other = { kind: "ApplicationSet", name: "other", uid: "other-uid", controller: true };
  const live = [withMetadata({ ownerReferences: [] }, free), withMetadata({ ownerReferences: [other] }, taken)];
  const { writes, claims } = await planChanges(set, live);
  expect(
    writes.map(({ wanted }) => wanted.metadata.ownerReferences.map(({ uid, controller }) => [uid, controller])),
  ).toEqual([
    [["set-uid", true]],
    [
      ["other-uid", true],
      ["set-uid", undefined],
    ],
  ]);
  expect(claims).toEqual([{ name: "taken", message: "The Application taken belongs to ApplicationSet other." }]);
  expect(
    (await planChanges(setOf([named("a")]), [...live, ...(await membersOf(setOf([named("a")])))])).deletions,
  ).toEqual([]);
});

test("a claim ends when the name is no longer generated, and an obsolete Application that is claimed is let go", async () => {
  const set = setOf([named("a")]);
  const [a, b, c] = await membersOf(setOf([named("a", "b", "c")]));
  const [own, other] = [b.metadata.ownerReferences[0], { kind: "ApplicationSet", name: "other", uid: "other-uid" }];
  const live = [
    a,
    withMetadata({ ownerReferences: [own, other] }, b),
    withMetadata(
      {
        ownerReferences: [
          { ...other, controller: true },
          { ...own, controller: false },
        ],
      },
      c,
    ),
  ];
  const { writes, deletions } = await planChanges(set, live);
  expect(deletions).toEqual([]);
  expect(writes.map(({ wanted }) => wanted.metadata.ownerReferences)).toMatchObject([[other], [other]]);
});

test.each([
  ["whose deletion is withheld", [], "sync"],
  ["that the policy does not update", ["a"], "create-only"],
])("preserveResourcesOnDeletion reaches an Application %s", async (_, names, applicationsSync) => {
  const set = setOf([named(...names)], { syncPolicy: { applicationsSync, preserveResourcesOnDeletion: true } });
  const { writes } = await planChanges(set, await membersOf(setOf([named("a")])));
  expect(writes.map(({ wanted }) => wanted.metadata.finalizers)).toEqual([[]]);
});

test("from any Applications, it comes to rest with just those that it generates", async () => {
  const names = fc.subarray([..."abcdef"], { minLength: 1 });
  const check = async (before: string[], after: string[]) => {
    const set = setOf([named(...after)]);
    const live = new Map((await membersOf(setOf([named(...before)]))).map((each) => [each.metadata.name, each]));
    for (let step = 0; step < 2; step++) {
      const { writes, deletions } = await planChanges(set, [...live.values()]);
      for (const { wanted } of writes) live.set(wanted.metadata.name, { ...wanted, status: COMPARED });
      for (const name of namesOf(deletions)) live.delete(name);
    }
    expect([...live.keys()].sort()).toEqual(after);
    expect(await planChanges(set, [...live.values()])).toEqual({
      writes: [],
      deletions: [],
      invalid: [],
      claims: [],
      keepsObjects: false,
      obsolete: [],
    });
  };
  await fc.assert(fc.asyncProperty(names, names, check), { seed: 9, numRuns: 100 });
});
