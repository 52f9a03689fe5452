/** The pure parts of the pull request, SCM provider and plugin generators. */

import { describe, expect, test } from "vitest";
import { planAppSetChanges, prepareDeletion } from "../../../src/argo/appset/changes.ts";
import { getPollInterval } from "../../../src/argo/appset/generators/remote.ts";
import { toBranchSlug } from "../../../src/argo/appset/generators/slug.ts";
import { Fleet } from "../../../src/argo/handover/fleet.ts";
import { toFleetMember } from "../../../src/argo/handover/member.ts";
import { parseAppSetConfig } from "../../../src/argo/settings/parameters.ts";
import { withMetadata } from "../../support/objects.ts";
import { generated, git, list, matrix, setOf } from "./sets.ts";

const pullRequests = (more = {}, own = {}) => ({
  pullRequest: { github: { owner: "acme", repo: "shop", ...own }, ...more },
});
const pull = (number: number, more = {}) => ({
  ...{ number, title: "A change", author: "ann", branch: `b${number}`, targetBranch: "main", commit: "a", labels: [] },
  ...more,
});
const giving = (answer: unknown, more = {}) => ({ ask: async () => answer, ...more });
const named = (name: string, more = {}) => ({
  template: { metadata: { name }, spec: { project: "default" } },
  ...more,
});
const BY_NUMBER = named("pr-{{.number}}");
const namesOf = (applications) => applications.map(({ metadata }) => metadata.name);

// The slugs are those that github.com/gosimple/slug 1.15.0 gives with Argo CD's settings.
test.for([
  ["feat/JIRA-12_Add.thing", "feat-jira-12-add-thing"],
  ["--a__b--", "a-b"],
  ["r&d@it's", "randdatits"],
  ["größe/café-Łódź", "grosse-cafe-lodz"],
  ["исправить-ёж", "ispravit-iozh"],
  ["ship🚀it", "shipit"],
  [`${"a".repeat(45)}-bbbbbbbb`, "a".repeat(45)],
  [`${"a".repeat(45)}-bbbb-c`, `${"a".repeat(45)}-bbbb`],
  ["a".repeat(60), "a".repeat(50)],
])("the slug of %s is %s", ([branch, slug]) => {
  expect(toBranchSlug(branch)).toBe(slug);
});

test("a generator polls every half hour, or never with 0", () => {
  const intervals = [undefined, 10, 0].map((requeueAfterSeconds) => getPollInterval({ requeueAfterSeconds }));
  expect(intervals).toEqual([1_800_000, 10_000, undefined]);
});

test.for([
  [[{}], ["pr-1", "pr-2"]],
  [[{ branchMatch: "1" }], ["pr-1"]],
  [[{ branchMatch: "1", targetBranchMatch: "^release" }], []],
  [
    [{ branchMatch: "1" }, { titleMatch: "(?i)^wip" }],
    ["pr-1", "pr-2"],
  ],
])("the filters %j leave %j", async ([filters, names]) => {
  const inputs = giving([pull(1), pull(2, { title: "WIP: more", targetBranch: "release-1" })]);
  expect(namesOf((await generated(setOf([pullRequests({ filters })], BY_NUMBER), inputs)).applications)).toEqual(names);
});

test.for([
  [pullRequests({ filters: [{ titleMatch: "(" }] }), "is not a valid regular expression"],
  [pullRequests({}, { label: ["a"] }), "pullRequest.github.label: it is not a known field"],
  [{ scmProvider: { github: { organization: "a" }, cloneProtocol: "git" } }, "cloneProtocol must be ssh or https"],
] as const)("%j is refused", async ([generator, message]) => {
  await expect(generated(setOf([generator]), giving([]))).rejects.toThrow(message);
});

test("without goTemplate the parameters are flat", async () => {
  const flat = (generator: object, name: string, answer: unknown) =>
    generated(setOf([generator], named(name, { goTemplate: false })), giving(answer));
  const pulls = await flat(pullRequests({ values: { a: "x{{number}}" } }), "{{values.a}}-{{branch_slug}}", [pull(1)]);
  const plugin = { plugin: { configMapRef: { name: "a" }, input: { parameters: { env: "qa" } } } };
  const rows = await flat(plugin, "{{team.ids.0}}-{{generator.input.parameters.env}}", [{ team: { ids: [4] } }]);
  expect(namesOf([...pulls.applications, ...rows.applications])).toEqual(["x1-b1", "4-qa"]);
});

test("a matrix fills in a query, and says if that chose the host", async () => {
  const queries = [];
  const ask = async (query) => void queries.push(query) ?? [];
  const rows = list({ repo: "blog", api: "https://git.invalid" });
  const generators = [{ repo: "{{.repo}}" }, { api: "{{.api}}" }].map((own) => matrix(rows, pullRequests({}, own)));
  await generated(setOf(generators), { ask });
  expect(queries).toMatchObject([
    { repository: "acme/blog", host: { isApiTemplated: false } },
    { repository: "acme/shop", host: { isApiTemplated: true, api: "https://git.invalid" } },
  ]);
});

describe("a set", () => {
  async function plan(set, inputs, live = []) {
    return planAppSetChanges({
      ...{ set, generation: await generated(set, inputs), commits: [], rules: parseAppSetConfig({}) },
      live: new Map(live.map((each) => [each.metadata.name, each])),
      ...{ ignorer: (wanted) => wanted, findHolds: () => [], isDeclaredByApplication: () => false },
    });
  }
  const membersOf = async (set, inputs) =>
    (await plan(set, inputs)).writes.map(({ wanted }) => ({ ...wanted, status: { sync: { status: "Synced" } } }));
  const FILES = { files: { "b1/a.yaml": "", "b2/a.yaml": "" } };
  const atHead = git({ revision: "{{.head_sha}}", files: [{ path: "{{.branch}}/a.yaml" }] });
  const merge = (...generators: object[]) => ({ merge: { mergeKeys: ["number"], generators } });
  const SHAPES = [
    ["alone", pullRequests()],
    ["with a selector", { ...pullRequests(), selector: { matchLabels: { author: "ann" } } }],
    ["first in a matrix", matrix(pullRequests(), atHead)],
    ["second in a matrix", matrix(list({ env: "a" }), pullRequests())],
    ["first in a merge", merge(pullRequests(), list({ number: "9" }))],
  ] as const;

  test.for(SHAPES)("with the generator %s deletes for the last pull request", async ([, generator]) => {
    const set = setOf([generator], BY_NUMBER);
    const changes = await plan(set, giving([], FILES), await membersOf(set, giving([pull(1)], FILES)));
    expect([namesOf(changes.deletions), changes.withheld]).toEqual([["pr-1"], undefined]);
  });

  test.for(SHAPES)("with the generator %s keeps its ids at a new commit", async ([, generator]) => {
    const set = setOf([generator], BY_NUMBER);
    const live = await membersOf(set, giving([pull(1)], FILES));
    expect((await plan(set, giving([pull(1, { commit: "b", title: "New" })], FILES), live)).writes).toEqual([]);
  });

  test("deletes what Argo CD made for a pull request that has closed", async () => {
    const set = setOf([pullRequests()], BY_NUMBER);
    const [member] = await membersOf(set, giving([pull(1)]));
    const adopted = { ...member, metadata: { ...member.metadata, annotations: {} } };
    expect(namesOf((await plan(set, giving([]), [adopted])).deletions)).toEqual(["pr-1"]);
  });

  test("deletes for a closed pull request while another gives nothing, cannot be made, or is broken", async () => {
    const set = setOf([matrix(pullRequests(), atHead)], BY_NUMBER);
    const [one, two] = await membersOf(set, giving([pull(1), pull(2)], FILES));
    expect(namesOf((await plan(set, giving([pull(2)]), [one, two])).deletions)).toEqual(["pr-1"]);
    expect(namesOf((await plan(set, giving([pull(2)], FILES), [one])).deletions)).toEqual(["pr-1"]);
    const broken = { ...two, status: { sync: { status: "Unknown" } } };
    expect(namesOf((await plan(set, giving([pull(2)], FILES), [one, broken])).deletions)).toEqual(["pr-1"]);
  });

  test("leaves a closed pull request's objects to go as a person's deletion does, but not those of a rename", async () => {
    const [made] = await membersOf(setOf([pullRequests()], named("old")), giving([pull(1)]));
    const old = withMetadata({ finalizers: ["resources-finalizer.argocd.argoproj.io"] }, made);
    const set = setOf([pullRequests()], named("new"));
    const isDropped = async (answer) => {
      const deleted = prepareDeletion(old, await plan(set, giving(answer), [old]));
      return new Fleet([set, deleted].map(toFleetMember), { isPaused: () => false }, "home").isDropped(deleted);
    };
    expect([await isDropped([]), await isDropped([pull(1)])]).toEqual([false, true]);
  });

  test("keeps what another generator made when an empty list of pull requests takes its place", async () => {
    const live = await membersOf(setOf([list({ number: "1" })], BY_NUMBER), giving([]));
    expect(await plan(setOf([pullRequests()], BY_NUMBER), giving([]), live)).toMatchObject({ deletions: [] });
  });

  test.for([
    ["a repository that is not found", pullRequests({ continueOnRepoNotFoundError: true }), undefined],
    ["an open pull request whose files are gone", matrix(pullRequests(), atHead), [pull(1)]],
    ["a plugin that gives nothing", { plugin: { configMapRef: { name: "a" } } }, []],
  ] as const)("keeps the Applications of %s", async ([, generator, answer]) => {
    const set = setOf([generator], BY_NUMBER);
    const changes = await plan(set, giving(answer), await membersOf(set, giving([pull(1)], FILES)));
    expect(changes).toMatchObject({ deletions: [], withheld: expect.stringContaining("gives nothing") });
  });
});
