import { describe, expect, test } from "vitest";
import type { Application } from "../../src/argo/api/application.ts";
import { assessTree, type RevisionProgress } from "../../src/argo/wait/assess.ts";
import { decideTreeWait, RECOVERY_GRACE } from "../../src/argo/wait/decide.ts";
import { buildTree, formatTreeRef, type TreeObject, type TreeView, toTreeRef } from "../../src/argo/wait/tree.ts";
import type { Ancestry } from "../../src/source/fetch/git/ancestry.ts";
import { toRepoIdentity } from "../../src/source/url.ts";
import {
  AUTOMATED,
  byFairlead,
  CAUSE,
  changed,
  condition,
  FAILED,
  HEALTHY,
  health,
  NEW,
  OLD,
  OUT_OF_SYNC,
  REFRESHING,
  resources,
  running,
  SOURCE,
  state,
} from "../client/applications/samples.ts";

const LATER = "c".repeat(40);
const OTHER = "https://git.example.com/other.git";

const app = (name: string, ...patches: object[]) => changed(HEALTHY, { metadata: { name, uid: name } }, ...patches);
const at = (revision: string) => ({ status: { sync: { revision } } });
const triedAt = (revision: string) => state({ syncResult: { revision } });
const from = (source: object) => ({ spec: { source }, status: { sync: { comparedTo: { source } } } });
const child = (name: string, fields: object = {}) => ({
  ...{ group: "argoproj.io", kind: "Application", namespace: "apps", name, status: "Synced" },
  ...fields,
});
const parentOf = (...names: string[]) => resources(...names.map((name) => child(name)));
const ownedBySet = { metadata: { ownerReferences: [{ uid: "fleet", controller: true }] } };
const parentOfSet = resources(child("fleet", { kind: "ApplicationSet" }));

function set(error?: string, annotations: object = {}): TreeObject {
  const conditions = [
    { type: "ErrorOccurred", status: error ? "True" : "False", reason: "Why", message: error },
    { type: "ResourcesUpToDate", status: error ? "False" : "True" },
  ];
  const metadata = { name: "fleet", namespace: "apps", uid: "fleet", generation: 1, annotations };
  return { apiVersion: "argoproj.io/v1alpha1", kind: "ApplicationSet", metadata, status: { conditions } } as TreeObject;
}

const generatedAt = (id: string) => ({
  "fairlead.dev/observed": "1",
  "fairlead.dev/progress": JSON.stringify({ commits: [{ repoURL: SOURCE.repoURL, revision: "main", id }] }),
});
const SET_REFRESHING = { "argocd.argoproj.io/application-set-refresh": "true" };

function withSources(...revisions: string[]) {
  const sources = [{ repoURL: "https://charts.example.com", chart: "web" }, { ...SOURCE, repoURL: OTHER }, SOURCE];
  const sync = { revision: null, revisions: ["1.0.0", ...revisions], comparedTo: { source: null, sources } };
  return { spec: { source: null, sources }, status: { sync } };
}

interface Situation {
  /** The first is the root. */
  readonly objects: readonly TreeObject[];
  /** What git says of OLD. NEW is awaited, and LATER descends from it. */
  readonly old?: Ancestry;
  readonly isFound?: boolean;
  readonly hasRevision?: boolean;
  /** The objects as the requests for a refresh left them. Default: as they are. */
  readonly requests?: readonly TreeObject[];
  readonly elapsed?: number;
}

function check({ objects, old, isFound = true, hasRevision = true, requests = objects, elapsed = 0 }: Situation) {
  const view: TreeView = {
    server: "https://cluster.example.com",
    find: (ref) => objects.find((each) => formatTreeRef(toTreeRef(each)) === formatTreeRef(ref)) ?? "absent",
    listApplications: () => objects.filter((each): each is Application => each.kind === "Application"),
  };
  const revision: RevisionProgress = {
    commit: {
      id: NEW,
      repositories: new Set(isFound ? [toRepoIdentity(SOURCE.repoURL)] : []),
      findAncestry: ({ id }) =>
        id === OLD ? (old ?? { type: "behind", isInRepository: true }) : { type: "contains", isInRepository: true },
    },
    findRefreshRequest: ({ metadata }) => requests.find((each) => each.metadata.uid === metadata.uid),
  };
  const assessments = assessTree(buildTree(view, objects.slice(0, 1), true).nodes, hasRevision ? revision : undefined);
  const commit = hasRevision ? { id: NEW, isFound, errors: [] } : undefined;
  const input = { assessments, commit, recursive: true, timeout: 0, failedPhaseRetryLimit: 0 };
  const { failingSince } = decideTreeWait(new Map(), { ...input, elapsed: 0 });
  const { end } = decideTreeWait(failingSince, { ...input, elapsed });
  const summaries = assessments.map(({ node, summary, cause }) => `${node.ref.name}: ${summary} ${cause}`).join("\n");
  return { assessments, outcome: end?.outcome ?? "waiting", text: end?.message ?? summaries };
}

const root = app("root", parentOf("web"));
const OFF_BRANCH: Ancestry = { type: "off-branch", isInRepository: false };
const UNKNOWN: Ancestry = { type: "unknown", reason: "git could not fetch" };
const inherited = byFairlead(app("web", AUTOMATED, FAILED, triedAt(OLD), condition("SyncError")));

const refusedFor = (owner: string) =>
  app("web", AUTOMATED, FAILED, state({ message: `Job/x belongs to the app Application/apps/${owner}. Remove it` }));
const pair = app("root", parentOf("web", "old"));
const DELETING = { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } };

describe("a wait for a commit", () => {
  // biome-ignore format: A table.
  test.for<[string, Situation, string, string]>([
    ["all at the commit", { objects: [root, app("web")] }, "succeeded", "All 2 Applications are Synced and Healthy at bbbbbbb"],
    ["a descendant", { objects: [root, app("web", at(LATER))] }, "succeeded", "or a descendant"],
    ["no new operation", { objects: [app("web", triedAt(OLD))] }, "succeeded", "apps/web is Synced"],
    ["a stale Healthy", { objects: [root, app("web", at(OLD))] }, "waiting", "web: it to see bbbbbbb (it is at aaaaaaa)"],
    ["a pending refresh", { objects: [app("web", REFRESHING)] }, "waiting", "the controller to refresh it"],
    ["a watch that lags", { objects: [app("web")], requests: [app("web", { metadata: { resourceVersion: "9" } })] }, "waiting", "to refresh it"],
    ["a running operation", { objects: [app("web", running())] }, "waiting", "the operation to end"],
    ["a status with no commit", { objects: [app("web", at("main"))] }, "waiting", "a status that names its commit"],
    ["a failure at the commit", { objects: [root, app("web", FAILED)] }, "failed", `apps/web (below root) failed to sync.\n  ${CAUSE}`],
    ["a failure, while another waits", { objects: [app("root", parentOf("db", "web")), app("db", running()), app("web", FAILED)] }, "failed", CAUSE],
    ["a failure at an older commit", { objects: [app("web", FAILED, at(OLD), triedAt(OLD))] }, "waiting", "it to see"],
    ["an older failure that the commit fixes", { objects: [app("web", AUTOMATED, FAILED, triedAt(OLD), OUT_OF_SYNC)] }, "waiting", "OutOfSync"],
    ["a failed hook, and a later commit that changes nothing", { objects: [app("web", FAILED, at(LATER))] }, "failed", CAUSE],
    ["an older failure that another app may clear", { objects: [root, inherited] }, "waiting", CAUSE],
    ["an older failure that has not cleared", { objects: [root, inherited], elapsed: RECOVERY_GRACE }, "failed", CAUSE],
    ["an older failure that nothing can clear", { objects: [inherited] }, "failed", CAUSE],
    ["an object of an app that is dropped", { objects: [root, refusedFor("old")] }, "waiting", "belongs to"],
    ["an object of an app that is being deleted", { objects: [pair, refusedFor("old"), app("old", DELETING)], elapsed: RECOVERY_GRACE }, "waiting", "belongs to"],
    ["an object of an app that stays", { objects: [pair, refusedFor("old"), app("old")] }, "failed", "belongs to"],
    ["an object that is never given up", { objects: [root, refusedFor("old")], elapsed: RECOVERY_GRACE }, "failed", "belongs to"],
    ["a source that cannot be rendered", { objects: [app("web", at(""), condition("ComparisonError"))] }, "failed", "no such path"],
    ["a parent that has not seen it", { objects: [app("root", parentOf("web"), at(OLD)), app("web", FAILED)] }, "waiting", "web: Application apps/root"],
    ["a child that its parent has yet to update", { objects: [app("root", resources(child("web", { status: "OutOfSync" })), running()), app("web", FAILED)] }, "waiting", "apps/root to update it"],
    ["a failed child that its parent waits for", { objects: [app("root", parentOf("web"), running()), app("web", FAILED)] }, "failed", CAUSE],
    ["a child that does not exist yet", { objects: [root] }, "waiting", "apps/root to create it"],
    ["a child that has left the source", { objects: [app("root", resources(child("web", { requiresPruning: true }))), app("web", FAILED)] }, "succeeded", "apps/root is"],
    ["a cycle", { objects: [app("root", parentOf("root", "web")), app("web", parentOf("root"))] }, "succeeded", "All 2"],
    ["a manual app", { objects: [app("web", OUT_OF_SYNC)] }, "waiting", "fairlead app sync apps/web"],
    ["a suspended child", { objects: [root, app("web", health("Suspended"))] }, "suspended", "apps/web (below root) is Suspended"],
    ["a suspended old version", { objects: [app("web", AUTOMATED, health("Suspended"), OUT_OF_SYNC)] }, "waiting", "it to be Synced"],
    ["another repository", { objects: [root, app("web", from({ repoURL: OTHER }), at(OLD))] }, "succeeded", "1 at bbbbbbb or a descendant, and 1 pinned"],
    ["another spelling of the repository", { objects: [app("web", from({ repoURL: "git@git.example.com:shop" }), at(OLD))] }, "waiting", "it to see"],
    ["a chart, which is not refreshed", { objects: [root, app("web", from({ chart: "web" }), at("1.0.0"))], requests: [root] }, "succeeded", "All 2"],
    ["a pinned commit", { objects: [root, app("web", from({ targetRevision: OLD }), at(OLD))] }, "succeeded", "All 2"],
    ["a tag", { objects: [root, app("web", at(OLD))], old: { type: "pinned", isInRepository: true } }, "succeeded", "All 2"],
    ["several sources", { objects: [app("web", withSources(OLD, NEW))] }, "succeeded", "at bbbbbbb"],
    ["several sources, of which its own is behind", { objects: [app("web", withSources(NEW, OLD))] }, "waiting", "it to see"],
    ["a branch without the commit", { objects: [root, app("web", at(OLD))], old: OFF_BRANCH }, "failed", "which does not contain bbbbbbb"],
    ["ancestry that git cannot tell", { objects: [root, app("web", at(OLD))], old: UNKNOWN }, "failed", "may or may not contain"],
    ["a commit that nobody has", { objects: [app("web", at(OLD), health("Degraded"))], old: OFF_BRANCH, isFound: false }, "failed", "No repository of these Applications has"],
    ["a commit that a new child may have", { objects: [app("root", at(OLD), OUT_OF_SYNC, running())], old: OFF_BRANCH, isFound: false }, "waiting", "the operation to end"],
    ["a set at the commit", { objects: [app("root", parentOfSet), set(undefined, generatedAt(NEW)), app("web", ownedBySet)] }, "succeeded", "All 2"],
    ["a set that has not seen it", { objects: [app("root", parentOfSet), set("old", generatedAt(OLD)), app("web", ownedBySet, FAILED)] }, "waiting", "fleet: it to see"],
    ["a set that has failed", { objects: [app("root", parentOfSet), set("bad file", generatedAt(NEW))] }, "failed", "Why: bad file"],
    ["a generated app that has failed", { objects: [app("root", parentOfSet), set(), app("web", ownedBySet, FAILED)] }, "failed", "(below root > fleet)"],
    ["a generated app that is being deleted", { objects: [app("root", parentOfSet), set(), app("web", ownedBySet, FAILED, { metadata: { deletionTimestamp: "now" } })] }, "waiting", "it to be deleted"],
    ["a set of Argo CD's with its old error", { objects: [app("root", parentOfSet), set("old", SET_REFRESHING)] }, "waiting", "Its last status has Why: old"],
    ["a set of Argo CD's with a new error", { objects: [app("root", parentOfSet), set("new", SET_REFRESHING)], requests: [app("root"), set("old")] }, "failed", "Why: new"],
  ])("%s", ([, situation, outcome, text]) => {
    expect(check(situation)).toMatchObject({ outcome, text: expect.stringContaining(text) });
  });

  test("refreshes a child only once its parent has answered", () => {
    const toRefresh = (requests: TreeObject[]) =>
      check({ objects: [root, app("web")], requests }).assessments.map(({ refresh }) => refresh);
    expect(toRefresh([])).toEqual(["first", undefined]);
    expect(toRefresh([root])).toEqual([undefined, "first"]);
  });
});

test.for<[string, TreeObject, string]>([
  ["at its parent's commit", app("web"), "succeeded"],
  ["that has failed", app("web", FAILED), "failed"],
  ["that is Healthy at an earlier commit", app("web", at(OLD)), "waiting"],
  ["that has failed at an earlier commit", app("web", FAILED, at(OLD), triedAt(OLD)), "waiting"],
  ["of another branch", app("web", from({ targetRevision: "prod" }), at(OLD)), "succeeded"],
])("with no commit to wait for, a child %s", ([, web, outcome]) => {
  expect(check({ objects: [root, web], hasRevision: false }).outcome).toBe(outcome);
});
