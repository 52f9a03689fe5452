import { describe, expect, test } from "vitest";
import { buildCopy, holdOriginal, pickDeclared, releaseCopy } from "../../src/argo/adoption/copies.ts";
import type { SyncTrial, Trial } from "../../src/argo/adoption/first-sync.ts";
import { type AdoptionState, findMoves } from "../../src/argo/adoption/moves.ts";
import { type AdoptionSurvey, planAdoption } from "../../src/argo/adoption/plan.ts";
import type { SettingsPair } from "../../src/argo/adoption/settings.ts";
import type { FleetObject } from "../../src/argo/handover/member.ts";
import { toSettingsObject } from "../../src/argo/settings/objects.ts";
import { mergePatch } from "../../src/core/json.ts";
import type { KubeObject } from "../../src/core/object.ts";
import type { Difference } from "../../src/plan/diff/difference.ts";
import { deployment, object } from "../support/objects.ts";

const API = "argoproj.io/v1alpha1";
const CASCADE = "resources-finalizer.argocd.argoproj.io";
const SKIP = "argocd.argoproj.io/skip-reconcile";
const REPOSITORY = "https://git.example.com/shop.git";
const WEB = { group: "apps", kind: "Deployment", namespace: "shop", name: "web" };
const HOOK = { group: "batch", kind: "Job", namespace: "shop", name: "migrate" };

const amend = (base: object, patch: object) => mergePatch(base, patch) as FleetObject;

function application(name = "shop", patch: object = {}) {
  const spec = {
    project: "default",
    source: { repoURL: REPOSITORY, path: name },
    destination: { server: "https://kubernetes.default.svc", namespace: "shop" },
    syncPolicy: { automated: {} },
  };
  const metadata = { name, namespace: "argocd", uid: name, finalizers: [CASCADE] };
  return amend({ apiVersion: API, kind: "Application", metadata, spec }, patch);
}

const listed = (name: string) => ({ group: "argoproj.io", kind: "Application", namespace: "argocd", name });
const parent = (children: string[], patch: object = {}) =>
  amend(
    application("root", {
      spec: { destination: { namespace: "argocd" } },
      status: { resources: children.map(listed) },
    }),
    patch,
  );
const SET = amend(object(API, "ApplicationSet", "shops", { spec: { generators: [{ list: {} }] } }), {
  metadata: { namespace: "argocd", uid: "set" },
});
const MEMBER = application("shop", { metadata: { ownerReferences: [{ uid: "set", controller: true }] } });
const failing = (message: string) => ({ status: { conditions: [{ type: "ErrorOccurred", status: "True", message }] } });
const moved = (original: FleetObject) => amend(original, { metadata: { namespace: "fairlead", uid: "copy" } });

/** The first original is the one that is asked for. */
function stateOf(originals: FleetObject[], more: Partial<AdoptionState> = {}): AdoptionState {
  const root = { kind: originals[0]?.kind ?? "Application", name: originals[0]?.metadata.name ?? "shop" };
  return {
    root,
    originals,
    copies: [],
    from: "argocd",
    namespace: "fairlead",
    controller: "Fairlead",
    server: "",
    ...more,
  };
}

function copyAll(state: AdoptionState) {
  return findMoves(state).map((move) => buildCopy(move, move.original, state));
}

function trial(fields: Partial<SyncTrial> = {}): SyncTrial {
  const empty = { unsupported: [], children: [], differences: [], refusals: [], unread: [] };
  return { type: "sync", ...empty, hooks: [HOOK], isTracked: true, ...fields };
}

function settings(before: KubeObject[] = [], after: KubeObject[] = []): SettingsPair {
  const toSnapshot = (namespace: string, all: KubeObject[]) => ({
    namespace,
    projects: all.filter(({ kind }) => kind === "AppProject").map(toSettingsObject),
    secrets: all.filter(({ kind }) => kind === "Secret").map(toSettingsObject),
    trust: { authorities: {} },
  });
  return { before: toSnapshot("argocd", before), after: toSnapshot("fairlead", after), missingConfigMaps: [] };
}

function secret(type: string, data: Record<string, string>) {
  const encoded = Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)]));
  return amend(object("v1", "Secret", type, { data: encoded }), {
    metadata: { labels: { "argocd.argoproj.io/secret-type": type } },
  });
}

type Given = Partial<Omit<AdoptionSurvey, "trials">> & { trials?: Record<string, Trial>; force?: boolean };

function plan(state: AdoptionState, { trials, force, ...survey }: Given = {}) {
  const usual = {
    "Application/shop": trial(),
    "Application/root": trial(),
    "ApplicationSet/shops": { type: "set", names: ["shop"] },
  };
  const all = new Map(Object.entries({ ...usual, ...trials }));
  const base = { isServed: { from: false, namespace: true }, settings: settings(), refusedWrites: [] };
  return planAdoption(state, { ...base, ...survey, trials: all }, force);
}

const listSteps = (state: AdoptionState, given?: Given) =>
  plan(state, given)
    .steps.map(({ action, name }) => `${action} ${name}`)
    .join(", ");
const forShop = (fields: Partial<SyncTrial>): Given => ({ trials: { "Application/shop": trial(fields) } });
const declaring = (namespace: string): Given => {
  const child = { object: application("shop", { metadata: { namespace } }), origin: { file: "apps.yaml", line: 3 } };
  return { trials: { "Application/root": trial({ children: [child] }) } };
};
const RESTART: Difference = {
  ref: WEB,
  action: "update",
  before: deployment("web"),
  after: deployment("web", { tag: "v2" }),
};
const LEFTOVER: Difference = { ref: WEB, action: "prune", before: deployment("web") };

describe("the steps", () => {
  const plain = stateOf([application()]);
  const [copy] = copyAll(plain);
  const held = holdOriginal(application(), plain);
  const set = stateOf([SET, MEMBER]);
  const tree = stateOf([parent(["shop"]), application()]);
  const HOOKED = { metadata: { finalizers: ["post-delete-finalizer.argocd.argoproj.io"] } };
  const STRAY = { operation: { initiatedBy: { automated: true } } };

  test.for<[string, AdoptionState, string]>([
    ["from the start", plain, "create shop, hold shop, update shop, delete shop, release shop"],
    ["after the copy", { ...plain, copies: [copy] }, "hold shop, update shop, delete shop, release shop"],
    ["after the hold", stateOf([held], { copies: [copy] }), "update shop, delete shop, release shop"],
    [
      "when a finalizer is back",
      stateOf([amend(held, HOOKED)], { copies: [copy] }),
      "hold shop, update shop, delete shop, release shop",
    ],
    [
      "past a sync that was asked for after the hold",
      stateOf([amend(held, STRAY)], { copies: [copy] }),
      "update shop, delete shop, release shop",
    ],
    ["after the deletion", stateOf([], { copies: [copy] }), "release shop"],
    ["after the end", stateOf([], { copies: [releaseCopy(copy)] }), ""],
    [
      "of a set",
      set,
      "create shops, hold shops, await shops, create shop, hold shop, update shop, delete shop, update shops, delete shops, release shop, release shops",
    ],
    [
      "of a set whose originals have gone",
      { ...set, originals: [], copies: copyAll(set) },
      "release shop, release shops",
    ],
    [
      "of a parent",
      tree,
      "create root, hold root, create shop, hold shop, update shop, delete shop, update root, delete root, release shop, release root",
    ],
    [
      "of its own parent",
      stateOf([parent(["root"])]),
      "hold root, create root, update root, delete root, release root",
    ],
  ])("%s", ([, state, expected]) => {
    expect(plan(state).problems).toEqual([]);
    expect(listSteps(state)).toBe(expected);
  });

  test("leave a parent held until its manifests name the new namespace", () => {
    const late = { ...tree, originals: [], copies: copyAll(tree) };
    expect(plan(late, declaring("argocd")).edits).toEqual([
      { kind: "Application", name: "shop", parent: "root", origin: "apps.yaml:3" },
    ]);
    expect(listSteps(late, declaring("argocd"))).toBe("release shop");
    expect(listSteps(late, declaring("fairlead"))).toBe("release shop, release root");
  });

  test("know a set's hold after Argo CD has written it back with empty templates", () => {
    const generators = [
      { matrix: { generators: [], template: { metadata: {}, spec: { project: "" } } } },
      { list: {} },
    ];
    const seen = amend(holdOriginal(SET, set), { spec: { generators }, ...failing("Matrix support only two") });
    const state = { ...set, originals: [seen], copies: copyAll(stateOf([SET])) };
    expect(listSteps(state, { trials: { "ApplicationSet/shops": { type: "set", names: [] } } })).toBe(
      "update shops, delete shops, release shops",
    );
    expect(releaseCopy(copyAll(state)[0]).spec).toEqual(SET.spec);
  });

  test("go on to the end once the original has gone, whatever a commit has changed since", () => {
    expect(listSteps(stateOf([], { copies: [copy] }), forShop({ differences: [RESTART] }))).toBe("release shop");
  });
});

describe("a problem", () => {
  const shop = (patch: object = {}, more?: Partial<AdoptionState>) => stateOf([application("shop", patch)], more);
  const project = object(API, "AppProject", "default", { spec: { sourceRepos: [] } });
  const login = secret("repo-creds", { url: "https://git.example.com", username: "ci", password: "hunter2-secret" });
  const cluster = secret("cluster", { server: "https://prod.example.com" });
  const unknown = { type: "unknown", message: "no plugin" } as const;
  const arriving = copyAll(shop({}, { from: "other", namespace: "argocd" }));

  test.for<[string, AdoptionState, Given, RegExp, boolean]>([
    ["NotFound", stateOf([]), {}, /neither in argocd nor in fairlead/, false],
    ["NoController", shop(), { isServed: { from: false, namespace: false } }, /running for fairlead/, false],
    ["SameController", shop(), { isServed: { from: true, namespace: true } }, /serves argocd already/, false],
    ["NameTaken", shop({}, { copies: [moved(application())] }), {}, /finalizers.*kubectl delete/, false],
    ["OtherMove", stateOf(arriving), {}, /adopt shop --from other -n argocd/, false],
    ["Deleting", shop({ metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } }), {}, /being deleted/, false],
    ["OperationRunning", shop({ operation: { sync: {} } }), {}, /app terminate argocd\/shop/, false],
    ["HasParent", stateOf([application(), parent(["shop"])]), {}, /adopt root --from argocd/, false],
    ["HasParent", stateOf([MEMBER, SET]), {}, /adopt applicationset\/shops/, false],
    ["HasParent", shop({}, { copies: [moved(parent(["shop"]))] }), {}, /pause the parent/, false],
    ["SetError", stateOf([amend(SET, failing("no such repository")), MEMBER]), {}, /no such repository/, true],
    ["WriteRefused", shop(), { refusedWrites: ["forbidden"] }, /forbidden/, false],
    ["SettingsMissing", shop(), { settings: settings([project]) }, /get appproject default -n argocd/, true],
    ["SettingsMissing", shop(), { settings: settings([login]) }, /Secret repo-creds/, true],
    [
      "SettingsMissing",
      shop({ spec: { destination: { server: "https://prod.example.com" } } }),
      { settings: settings([cluster]) },
      /Secret cluster/,
      true,
    ],
    ["NotChecked", shop(), { settings: undefined }, /may not read all the settings/, true],
    ["NotChecked", shop(), { trials: { "Application/shop": unknown } }, /no plugin/, true],
    [
      "NotChecked",
      stateOf([parent(["shop"]), application()]),
      { trials: { "Application/root": unknown } },
      /its children/,
      false,
    ],
    [
      "InvalidSpec",
      shop(),
      { trials: { "Application/shop": { type: "invalid", message: "not allowed" } } },
      /not allowed/,
      false,
    ],
    ["SyncRefused", shop(), forShop({ refusals: ["Deployment/web is invalid"] }), /web is invalid/, true],
    [
      "SyncChanges",
      shop(),
      forShop({ differences: [RESTART] }),
      /web, which restarts its pods\n- run the hook Job\/migrate/,
      true,
    ],
    ["SyncChanges", shop(), forShop({ isTracked: false }), /would:\n- run the hook/, true],
    [
      "SyncChanges",
      shop({ spec: { syncPolicy: { automated: { prune: true } } } }),
      forShop({ differences: [LEFTOVER] }),
      /prune Deployment\/web/,
      true,
    ],
    [
      "SyncChanges",
      stateOf([SET, MEMBER]),
      { trials: { "ApplicationSet/shops": { type: "set", names: ["blog"] } } },
      /make the Application blog\n- not generate shop/,
      true,
    ],
  ])("%s stops the move (%#)", ([reason, state, given, text, isForcible]) => {
    const { problems, steps } = plan(state, given);
    expect(problems.map((each) => each.reason)).toEqual([reason]);
    expect(`${problems[0].message} ${problems[0].remedy}`).toMatch(text);
    expect(JSON.stringify(problems)).not.toContain("hunter2");
    expect(steps).toEqual([]);
    expect(plan(state, { ...given, force: true }).steps.length > 0).toBe(isForcible);
  });

  test("is named together with all others", () => {
    const { problems } = plan(shop({ operation: { sync: {} } }), {
      isServed: { from: false, namespace: false },
      settings: settings([project]),
    });
    expect(problems.map(({ reason }) => reason)).toEqual(["NoController", "OperationRunning", "SettingsMissing"]);
  });

  test.for<[string, AdoptionState, Given]>([
    ["Leftovers", shop(), forShop({ differences: [LEFTOVER] })],
    ["SyncChanges", shop({ spec: { syncPolicy: null } }), forShop({ differences: [RESTART] })],
    ["Unsupported", shop(), forShop({ unsupported: ["spec.other is not supported"] })],
    ["SettingsDiffer", shop(), { settings: settings([project], [amend(project, { spec: { sourceRepos: ["*"] } })]) }],
    [
      "ManifestOutdated",
      stateOf([application(), parent(["shop"], { metadata: { annotations: { [SKIP]: "true" } } })]),
      {},
    ],
  ])("%s is only a warning", ([reason, state, given]) => {
    const { problems, warnings } = plan(state, given);
    expect(problems).toEqual([]);
    expect(warnings.map((each) => each.reason)).toContain(reason);
  });
});

describe("a copy", () => {
  const history = [{ id: 0, revision: "a1", deployedAt: "2030-01-01T00:00:00Z" }];
  const sync = { status: "Synced", revision: "a1" };
  const copyOf = (original: FleetObject, more?: Partial<AdoptionState>) => copyAll(stateOf([original], more))[0];

  test("has the history, the objects and the marks of notifications, and the original's finalizers only once released", () => {
    const annotations = {
      "notified.notifications.argoproj.io": "{}",
      "argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/shop",
      "argocd.argoproj.io/deletion-approved": "2030-01-01T00:00:00Z",
    };
    const finalizers = [CASCADE, "post-delete-finalizer.argocd.argoproj.io", "example.com/own"];
    const status = { history, sync, controllerNamespace: "argocd", resources: [WEB, { ...HOOK, hook: true }] };
    const original = application("shop", { metadata: { annotations, finalizers }, status });
    const copy = copyOf(holdOriginal(original, stateOf([])));
    expect(copy.metadata).toMatchObject({ finalizers: [], annotations: { [SKIP]: "true" } });
    expect(copy.status).toEqual({ history, resources: [WEB] });
    expect(releaseCopy(copy).metadata.finalizers).toEqual([CASCADE, "example.com/own"]);
    expect(releaseCopy(copy).metadata.annotations).toEqual({
      "fairlead.dev/moved-from": "argocd",
      "notified.notifications.argoproj.io": "{}",
      "argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:fairlead/shop",
      "argocd.argoproj.io/refresh": "normal",
    });
    expect(Object.keys(pickDeclared(copy, original).metadata.annotations).sort()).toEqual([
      SKIP,
      "fairlead.dev/moving-from",
    ]);
  });

  test("stays paused if the original was", () => {
    const paused = holdOriginal(application("shop", { metadata: { annotations: { [SKIP]: "true" } } }), stateOf([]));
    expect(releaseCopy(copyOf(paused)).metadata.annotations[SKIP]).toBe("true");
  });

  test.for<[string, object[], string]>([
    ["children", [listed("shop")], "fairlead"],
    ["itself", [listed("root")], "argocd"],
    ["a workload beside them", [listed("shop"), { ...WEB, namespace: "argocd" }], "argocd"],
  ])("of a parent that declares %s", ([, resources, namespace]) => {
    const copy = copyOf(parent([], { status: { resources, history } }));
    expect(copy).toMatchObject({ spec: { destination: { namespace } } });
    expect(copy.status).toEqual({ resources: [] });
  });

  test("asks Argo CD for a sync with no hooks, which for a parent is not of the commit with the old namespace", () => {
    const back = { controller: "Argo CD" } as const;
    const syncStrategy = { apply: {} };
    expect(copyOf(application("shop", { status: { sync } }), back).operation.sync).toEqual({
      revision: "a1",
      syncStrategy,
    });
    expect(copyOf(parent(["shop"], { status: { sync } }), back).operation.sync).toEqual({ syncStrategy });
    expect(
      copyOf(application("shop", { status: { sync }, spec: { syncPolicy: null } }), back).operation,
    ).toBeUndefined();
  });
});
