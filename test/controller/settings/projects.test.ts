import { describe, expect, test } from "vitest";
import { IN_CLUSTER } from "../../../src/argo/api/names.ts";
import { makeRef } from "../../../src/core/identity.ts";
import { withMetadata } from "../../support/objects.ts";
import { application, createResolver, project, REPO, resolved, typedSecret } from "./fixtures.ts";

const PROD = "https://prod.invalid";
const prod = (fields = {}) => typedSecret("cluster", "prod", { name: "prod", server: PROD, ...fields });
const allows = (charting: Promise<unknown>) =>
  charting.then(
    () => true,
    (error) => (/^The project shop (denies|does not allow)/.test(error.message) ? false : Promise.reject(error)),
  );

describe("sourceRepos", () => {
  const HUB = "https://hub.invalid";
  test.for<[string[], string, boolean]>([
    [[], REPO, false],
    [["*"], "/srv/git/shop", true],
    [[`${HUB}/a/b`], `${HUB}/A/b.git`, true],
    [[`${HUB}/a/*`], `${HUB}/a/b`, true],
    [[`${HUB}/a/*`], `${HUB}/a/b/c`, false],
    [[`${HUB}/a/**`], `${HUB}/a/b/c`, true],
    [[`${HUB}/*`], `${HUB}/`, true],
    [[`${HUB}/{a,b{1,2}}/[!x]?`], `${HUB}/b2/yz`, true],
    [[`${HUB}/{a,b{1,2}}/[!x]?`], `${HUB}/b2/xz`, false],
    [["git@hub.invalid:a/*"], "ssh://git@hub.invalid:22/a/b.git", true],
    [["git@hub.invalid:a/*"], `${HUB}/a/b`, false],
    [[`${HUB}/My%20Team/*`], `${HUB}/My%20Team/web`, true],
    [["hub.invalid/*"], "oci://hub.invalid/charts", true],
    [["oci://*"], `${HUB}/a`, false],
    [["https://*.hub.invalid/*"], "https://other.invalid#.hub.invalid/a", false],
    [[`!${HUB}/a/*`], `${HUB}/b/c`, true],
    [["*", "!*"], REPO, false],
    [["*", "!oci://example.com/charts/db"], "oci://example.com/charts/db:1.2.3", false],
    ...[
      `${HUB}/a/b`,
      `${HUB}/a/b.git/`,
      `${HUB}//a/b`,
      `${HUB}:443/a/b`,
      `${HUB}/a/%62`,
      `${HUB}/a/b?x`,
      `${HUB}./a/b`,
      "https:hub.invalid/a/b",
      "https://me:a%2Fb@hub.invalid/a/b",
    ].map((url): [string[], string, boolean] => [["*", `!${HUB}/a/b`], url, false]),
  ])("%j and %s: %s", async ([sourceRepos, repoURL, expected]) => {
    expect(await allows(resolved([project({ sourceRepos })], { source: { repoURL } }))).toBe(expected);
  });

  test.for([`${HUB}/a/../b`, `${HUB}/a/%2e%2e/b`, `${HUB}\\@x/a`, "https://a%2fb.invalid/c"])(
    "refuses %s",
    async (url) => {
      await expect(resolved([project()], { source: { repoURL: url } })).rejects.toThrow(
        "A repository's address must be",
      );
    },
  );

  test("checks each source, and shows no password", async () => {
    const sources = [{ repoURL: REPO }, { repoURL: "https://me:hunter2@hub.invalid/a" }];
    await expect(resolved([project({ sourceRepos: [REPO] })], { sources })).rejects.toThrow(
      "The project shop does not allow the repository https://hub.invalid/a in its sourceRepos.",
    );
    await expect(resolved([project()], { sources: [{ path: "." }] })).rejects.toThrow(
      "spec.sources[0] needs a repoURL",
    );
  });

  test("takes the project's own repositories, unless it denies them", async () => {
    const own = typedSecret("repository", "web", { url: REPO, project: "shop" });
    expect(await allows(resolved([project({ sourceRepos: [] }), own]))).toBe(true);
    expect(await allows(resolved([project({ sourceRepos: [`!${REPO}`] }), own]))).toBe(false);
  });
});

describe("destinations", () => {
  const ALL = { server: "*", namespace: "*" };
  test.for<[object[], boolean]>([
    [[], false],
    [[{ server: PROD, namespace: "w*" }], true],
    [[{ name: "pro?", namespace: "web" }], true],
    [[{ server: PROD, namespace: "db" }], false],
    [[{ server: IN_CLUSTER, namespace: "*" }], false],
    [[{ server: "*", namespace: "!db" }], true],
    [[ALL, { server: "*", namespace: "!web" }], false],
    [[ALL, { server: IN_CLUSTER, namespace: "!web" }], true],
    [[ALL, { server: `!${PROD}`, namespace: "*" }], false],
    [[ALL, { server: `!${PROD}`, namespace: "db" }], true],
    [[ALL, { name: "!prod", namespace: "db" }], false],
  ])("%j: %s, by server or by name", async ([destinations, expected]) => {
    for (const cluster of [{ server: `${PROD}/` }, { name: "prod" }]) {
      const destination = { ...cluster, namespace: "web" };
      expect(await allows(resolved([project({ destinations }), prod()], { destination }))).toBe(expected);
    }
  });

  test("a project's own cluster needs no destination, and can be its only one", async () => {
    const objects = [project({ destinations: [], permitOnlyProjectScopedClusters: true }), prod({ project: "shop" })];
    expect((await resolved(objects, { destination: { name: "prod", namespace: "web" } })).target.server).toBe(PROD);
    await expect(resolved(objects)).rejects.toThrow("permitOnlyProjectScopedClusters");
  });
});

test.for<[object, string, string | undefined, string | undefined]>([
  [{}, "apps/Deployment", "web", undefined],
  [{}, "Namespace", undefined, "does not allow Namespace one in its clusterResourceWhitelist"],
  [{ clusterResourceWhitelist: [{ group: "", kind: "Namespace", name: "o*" }] }, "Namespace", undefined, undefined],
  [
    { clusterResourceWhitelist: [{ group: "", kind: "Namespace", name: "t*" }] },
    "Namespace",
    undefined,
    "does not allow Namespace one in its clusterResourceWhitelist",
  ],
  [
    { clusterResourceWhitelist: [{ group: "*", kind: "*" }], clusterResourceBlacklist: [{ group: "", kind: "Node" }] },
    "Node",
    undefined,
    "denies Node one in its clusterResourceBlacklist",
  ],
  [{ namespaceResourceWhitelist: null }, "Pod", "web", undefined],
  [{ namespaceResourceWhitelist: [] }, "Pod", "web", "does not allow the kind Pod in its namespaceResourceWhitelist"],
  [{ namespaceResourceBlacklist: [{ group: "", kind: "*" }] }, "batch/Job", "web", undefined],
  [
    { namespaceResourceBlacklist: [{ group: "bat*", kind: "*" }] },
    "batch/Job",
    "web",
    "denies the kind batch/Job in its namespaceResourceBlacklist",
  ],
  [
    { destinations: [{ server: "*", namespace: "web" }] },
    "Pod",
    "db",
    "does not allow the namespace db of the cluster in-cluster in its destinations",
  ],
])("%j on a %s in %s", async ([spec, kind, namespace, expected]) => {
  const { forbids } = await resolved([project(spec)]);
  expect(forbids(makeRef(kind, "one", namespace))).toBe(expected && `the project shop ${expected}`);
});

test.for<[string[], boolean]>([
  [[], false],
  [["team-*"], true],
  [["/^team-[ab]$/"], true],
  [["/^team-[bc]$/"], false],
])("sourceNamespaces %j: %s", async ([sourceNamespaces, expected]) => {
  const resolveProject = await createResolver([project({ sourceNamespaces })]);
  const asking = expect(() => resolveProject(application({}, "team-a")));
  (expected ? asking.not : asking).toThrow("The project shop takes no Applications from the namespace team-a.");
});

test("only an Application outside the controller's namespace has that in its instance name", async () => {
  const resolveProject = await createResolver([project({ sourceNamespaces: ["team-a"] })]);
  const { name } = application().metadata;
  expect(resolveProject(application()).instanceName).toBe(name);
  expect(resolveProject(application({}, "team-a")).instanceName).toBe(`team-a_${name}`);
});

test("the built-in default allows everything in the first namespace, until there is a real one", async () => {
  const resolveProject = await createResolver([]);
  expect(resolveProject(application({ project: "" })).forbids(makeRef("Node", "one"))).toBeUndefined();
  expect(() => resolveProject(application({ project: "default" }, "team-a"))).toThrow("sourceNamespaces");
  expect(() => resolveProject(application())).toThrow("The project shop does not exist.");
  await expect(resolved([project({ sourceRepos: [] }, "default")], { project: "default" })).rejects.toThrow(
    "sourceRepos",
  );
});

test.for<[object, string]>([
  [{ sourceRepos: "*" }, "spec.sourceRepos must be of type array"],
  [{ sourceRepos: ["*", "![a"] }, '"[a" is not a valid pattern'],
  [{ destinations: [{ server: "*", namespace: "!{a,b" }] }, '"{a,b" is not a valid pattern'],
  [{ namespaceResourceBlackList: [] }, "spec.namespaceResourceBlackList is not a known field"],
  [{ clusterResourceBlacklist: [{ apiGroup: "a", kind: "B" }] }, "[0].apiGroup is not a known field"],
  [{ destinationServiceAccounts: [{ server: "*", defaultServiceAccount: "*" }] }, "must be a name"],
  [
    { destinationServiceAccounts: [{ server: "*", namespace: "db", defaultServiceAccount: "a" }] },
    "no service account",
  ],
])("%j stops that project's apps alone", async ([spec, message]) => {
  const resolveProject = await createResolver([project(spec)]);
  expect(() => resolveProject(application())).toThrow(/^The project shop /);
  expect(() => resolveProject(application())).toThrow(message);
  expect(resolveProject(application({ project: "default" })).unsupported).toEqual([]);
});

test("names only the unsupported fields that would do something", async () => {
  const harmless = { roles: [{ name: "ci" }], description: "Shop", orphanedResources: {}, signatureKeys: [] };
  expect((await resolved([project(harmless)])).unsupported).toEqual([]);
  expect((await resolved([project({ orphanedResources: { warn: true } })])).unsupported).toEqual([
    "The project shop has orphanedResources.warn, which is not supported.",
  ]);
});

test("a project inherits the denials of the global projects that select it", async () => {
  const config = { globalProjects: "[{projectName: base, labelSelector: {matchLabels: {tier: prod}}}]" };
  const base = project({ namespaceResourceBlacklist: [{ group: "", kind: "Pod" }] }, "base");
  const selected = withMetadata({ labels: { tier: "prod" } }, project());
  expect((await resolved([base, selected], {}, config)).forbids(makeRef("Pod", "one", "web"))).toContain("denies");
  expect((await resolved([base, project()], {}, config)).forbids(makeRef("Pod", "one", "web"))).toBeUndefined();
  await expect(resolved([selected], {}, config)).rejects.toThrow("The project base, which shop inherits");
});

describe("sync windows", () => {
  const time = (clock: string) => Date.parse(`2026-07-01T${clock}Z`);
  const window = (kind: string, fields = {}) => ({
    kind,
    schedule: "0 10 * * *",
    duration: "1h",
    applications: ["*"],
    ...fields,
  });
  const gate = async (...syncWindows: object[]) => (await resolved([project({ syncWindows })])).windowAt;

  test("a window holds from its start until its end", async () => {
    const windowAt = await gate(window("deny"));
    const closed = 'A sync window of the project shop denies syncs during "0 10 * * *" for 1h.';
    expect(windowAt(time("09:59:59.999"), "manual")).toEqual({ changesAt: time("10:00:00") });
    expect(windowAt(time("10:00:00"), "manual")).toEqual({ closed, changesAt: time("11:00:00") });
    expect(windowAt(time("11:00:00"), "manual")).toEqual({ changesAt: time("10:00:00") + 24 * 3600_000 });
    expect(windowAt(time("10:59:59.999"), "manual")).toEqual({ closed, changesAt: time("11:00:00") });
    expect((await gate())(0, "manual")).toEqual({});
  });

  const LATER = { schedule: "0 20 * * *" };
  const MANUAL = { manualSync: true };
  test.for<[string, object[], string[]]>([
    ["an active allow", [window("allow"), window("allow", LATER)], ["automated", "manual"]],
    ["an inactive allow", [window("allow", LATER)], []],
    ["an inactive allow with manualSync", [window("allow", { ...LATER, ...MANUAL })], ["manual"]],
    ["a deny over an allow", [window("allow", MANUAL), window("deny")], []],
    ["a deny with manualSync", [window("deny", MANUAL), window("allow", LATER)], ["manual"]],
    ["manualSync on one deny of two", [window("deny", MANUAL), window("deny")], []],
    ["a time zone, in summer", [window("deny", { schedule: "0 12 * * *", timeZone: "Europe/Berlin" })], []],
    ["a day of the month or of the week", [window("deny", { schedule: "0 10 15 * WED" })], []],
    ["steps and ?", [window("deny", { schedule: "0 2/4 ? * 1-5" })], []],
    ["a day that never comes", [window("allow", { schedule: "0 0 30 2 *" })], []],
    ["another app's", [window("deny", { applications: ["db"] })], ["automated", "manual"]],
    ["a namespace", [window("deny", { applications: ["db"], namespaces: ["w*"] })], []],
    ["a cluster's other name", [window("deny", { applications: [], clusters: ["in-cluster"] })], []],
    ["andOperator, half met", [window("deny", { namespaces: ["db"], andOperator: true })], ["automated", "manual"]],
    ["andOperator, met", [window("deny", { clusters: [IN_CLUSTER], andOperator: true })], []],
  ])("%s", async ([, windows, open]) => {
    const windowAt = await gate(...windows);
    const closed = (["automated", "manual"] as const).map((sync) => [sync, windowAt(time("10:30:00"), sync).closed]);
    expect(closed.filter(([, why]) => !why).map(([sync]) => sync)).toEqual(open);
    expect(closed.join()).not.toContain("mended");
  });

  test.for<[object, string]>([
    [{ kind: "Deny" }, "allow or deny"],
    [{ schedule: "@daily" }, "five fields"],
    [{ schedule: "61 * * * *" }, "five fields"],
    [{ duration: "1d" }, "duration"],
    [{ timeZone: "Mars/Olympus" }, "not a time zone"],
    [{ applications: [] }, "needs applications"],
  ])("%j closes the window", async ([fields, problem]) => {
    const windowAt = await gate(window("deny", { ...MANUAL, ...fields }));
    expect(windowAt(time("15:00:00"), "manual").closed).toContain(problem);
  });
});

test("the digest follows what concerns the app, and nothing else", async () => {
  const digest = async (...given: Parameters<typeof resolved>) => (await resolved(...given)).digest;
  const window = (app: string) => ({ kind: "deny", schedule: "0 0 * * *", duration: "1h", applications: [app] });
  const login = (fields = {}) => typedSecret("repository", "web", { url: REPO, password: "a", ...fields });
  const plain = await digest([project()]);
  const same = [
    digest([project({ description: "Shop", syncWindows: [window("db")] }), project({}, "other")]),
    digest([project(), prod(), login({ project: "other" })], {}, { url: "https://cd.invalid" }),
  ];
  const different = [
    digest([project({ syncWindows: [window("web")] })]),
    digest([project({ namespaceResourceWhitelist: [] })]),
    digest([project(), login()]),
    digest([project(), login({ password: "b" })]),
    digest([project(), prod({ server: IN_CLUSTER, namespaces: "web" })]),
    digest([project()], {}, { "kustomize.buildOptions": "--enable-helm" }),
  ];
  expect(await Promise.all(same)).toEqual([plain, plain]);
  expect(new Set([plain, ...(await Promise.all(different))]).size).toBe(different.length + 1);
});
