/** Previews a merge: it finds the Applications of both sides, renders those that the change reaches, and predicts. */
import { posix } from "node:path";
import { parseAppSetConfig } from "../argo/settings/parameters.ts";
import { OfflineRenderer } from "../check/renderer.ts";
import type { CheckFinding } from "../check/report.ts";
import { getScanContext, type RepoScan } from "../check/scan.ts";
import { createAssumingResolver, readSettingsFiles } from "../check/settings.ts";
import { openWorkTree, type WorkTree } from "../check/work-tree.ts";
import { FairleadError, truncateList } from "../core/errors.ts";
import { formatOrigin } from "../core/object.ts";
import { redactMessages } from "../core/redact.ts";
import { getTargetRevision } from "../core/revision.ts";
import { compareText } from "../plan/order/graph.ts";
import { LOCAL_DEPENDENCY } from "../source/fetch/dependencies.ts";
import { LocalClone, type MergeBase } from "./clone.ts";
import { type AppRequests, listRequests, renderAffected, type ScannedSide, type Sides } from "./compare.ts";
import { pairMembers } from "./fleet.ts";
import { ChangedPaths } from "./inputs.ts";
import { reviewIfLive } from "./live/public.ts";
import { predictApplications } from "./predict.ts";
import type { EncryptedFileChange, PreviewFinding, PreviewOptions, PreviewReport } from "./report.ts";
import { createFleetRedactor, diffEncryptedFile } from "./secrets.ts";
import { RepoSide, type SideDeps } from "./side.ts";

export async function previewRepository(path: string, options: PreviewOptions): Promise<PreviewReport> {
  const { fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const workTree = await openWorkTree(path, signal);
  const renderer = new OfflineRenderer({ mayFetch, signal, isUntrusted: true });
  try {
    const { sides, mergeBase, changed, assumed } = await scanSides(workTree, renderer, { ...options, signal });
    const scans = [sides.base.scan, sides.head.scan] as const;
    if (scans.every(({ apps, sets, findings }) => apps.length + sets.length + findings.length === 0)) {
      const advice = "Give the folder of their manifests, or the whole repository.";
      throw new FairleadError("input", `${path} holds no Application and no ApplicationSet. ${advice}`);
    }
    const findings = findNewFindings(...scans, changed);
    const members = pairMembers(
      ...scans,
      new Set(sides.head.scan.findings.flatMap(({ origin }) => origin?.file ?? [])),
    );
    const requests = listRequests(members, sides);
    const rendered = await renderAffected(requests, sides);

    const apps = [...rendered.keys()];
    const getRedactor = createFleetRedactor(
      apps,
      scans.flatMap(({ argoObjects }) => argoObjects.map(({ object }) => object)),
    );
    const listEncrypted = [...rendered].map(
      async ([app, each]) => [app, await diffEncryptedFiles(each, sides, changed)] as const,
    );
    const previews = predictApplications({
      apps,
      members,
      getRedactor,
      rules: parseAppSetConfig(sides.head.scan.settings.parameters),
      removedProjects: listRemovedProjects(...scans),
      encryptedFiles: new Map(await Promise.all(listEncrypted)),
    });
    const live = await reviewIfLive({ previews, rendered, sides, getRedactor, assumed }, options);
    for (const [app, preview] of live) previews.set(app, preview);

    const applications = [...previews.values()].sort(
      (a, b) => compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin)),
    );
    const general = {
      findings: [...findings, ...(await describePinned(requests, sides))],
      assumptions: [...assumed].sort(),
    };
    return {
      version: 1,
      base: { ref: mergeBase.ref, commit: mergeBase.commit },
      applications,
      ...redactMessages(general, getRedactor()),
    };
  } finally {
    await renderer.close();
  }
}

/** The charts that the user has fetched, where they are what the controller would fetch for both sides. */
async function listFreshCharts(workTree: WorkTree, clone: LocalClone, { commit }: MergeBase): Promise<string[]> {
  if (workTree.fetchedCharts.length === 0) return [];
  const changed = await clone.listChanges(commit);
  const isFresh = async (entry: string): Promise<boolean> => {
    const folder = entry.slice(0, Math.max(`/${entry}/`.lastIndexOf("/charts/"), 0));
    const files = ["Chart.yaml", "Chart.lock", "requirements.yaml"].map((name) => posix.join(folder, name));
    const texts = await Promise.all(files.map((file) => workTree.tree.read(file).catch(() => "")));
    return !files.some((file) => changed.has(file)) && !texts.some((text) => text.includes(LOCAL_DEPENDENCY));
  };
  const verdicts = await Promise.all(workTree.fetchedCharts.map(isFresh));
  return workTree.fetchedCharts.filter((_, index) => verdicts[index]);
}

async function scanSides(
  given: WorkTree,
  renderer: OfflineRenderer,
  options: PreviewOptions & { signal: AbortSignal },
) {
  const { repoURLs = [], fetch: mayFetch = false, plugins, pluginTimeout, signal } = options;
  const clone = new LocalClone(given, signal);
  const [mergeBase, settingsFiles] = await Promise.all([
    clone.findMergeBase(options.base),
    readSettingsFiles(options.config),
  ]);
  const charts = await listFreshCharts(given, clone, mergeBase);
  const [workTree, exported] = await Promise.all([
    clone.exportWorkTree(await renderer.createFolder(), charts),
    clone.exportCommit(mergeBase.commit, await renderer.createFolder(), charts),
  ]);
  const revisions = new Map<string, Promise<WorkTree>>();
  const exportOther = async (commit: string) =>
    (await clone.exportCommit(commit, await renderer.createFolder())).workTree;
  const deps: SideDeps = {
    renderer,
    mayFetch,
    signal,
    given: settingsFiles,
    plugins: { plugins, pluginTimeout },
    changed: new ChangedPaths(exported.changed),
    followed: mergeBase.followed,
    nowhere: await renderer.createFolder(),
    async openRevision(revision) {
      const commit = await clone.resolveRevision(revision);
      if (commit && !revisions.has(commit)) revisions.set(commit, exportOther(commit));
      return commit ? revisions.get(commit) : undefined;
    },
  };
  const assumed = new Set([`The clusters have what ${mergeBase.ref} declares.`]);
  const scanSide = async (
    files: RepoSide,
    urls: readonly string[],
    assume: (text: string) => void,
  ): Promise<ScannedSide> => {
    const scan = await files.scan(urls);
    const resolveProject = createAssumingResolver(scan.settings, assume, () => {});
    return { files, scan, context: { ...getScanContext(scan, settingsFiles), resolveProject } };
  };
  const base = await scanSide(new RepoSide(exported.workTree, mergeBase.commit.slice(0, 12), deps), repoURLs, () => {});
  // The base says which address means this repository, since the branch may have removed the evidence.
  const { guessed } = base.scan.ownUrls;
  const headFiles = new RepoSide(workTree, MERGED, deps, base.files);
  const head = await scanSide(headFiles, guessed ? [guessed] : repoURLs, (text) => assumed.add(text));
  if (guessed) assumed.add(`${guessed} is this repository, since its paths are here.`);
  return { sides: { base, head }, mergeBase, changed: deps.changed, assumed };
}

/** Stands for the commit that the merge will make. */
const MERGED = "merge-commit";

/** What is wrong with the work tree's files, sets and settings, and was not on the base. */
function findNewFindings(base: RepoScan, head: RepoScan, changed: ChangedPaths): PreviewFinding[] {
  const list = ({ findings, sets, settings }: RepoScan): (CheckFinding & { readonly subject?: string })[] => [
    ...findings.map((finding) => ({ ...finding, subject: finding.origin?.file })),
    ...settings.findings,
    ...sets.flatMap(({ set, findings, generated }) => {
      const subject = `ApplicationSet/${set.object.metadata.name}`;
      return findings.map((each) => ({
        ...each,
        message: `${subject}: ${each.message}`,
        subject: generated ? undefined : subject,
      }));
    }),
  ];
  // A file or a set that was broken stays the base's fault, whatever its error is now.
  const toId = ({ type, subject, message }: ReturnType<typeof list>[number]): string => `${type} ${subject ?? message}`;
  const known = new Set(list(base).map(toId));
  return list(head).flatMap((finding): PreviewFinding[] => {
    const { type, message, origin, subject } = finding;
    const isTouched =
      subject !== undefined &&
      changed.reach({ paths: [origin?.file ?? "."], isUnbounded: false, hasRemoteSource: false });
    if (known.has(toId(finding)) || type.startsWith("needs-"))
      return isTouched ? [{ type: "not-rendered", severity: "warning", message, origin }] : [];
    const fails = type === "broken" || subject !== undefined;
    return [{ type: fails ? "render-failed" : "note", severity: fails ? "failure" : "warning", message, origin }];
  });
}

function listRemovedProjects(base: RepoScan, head: RepoScan): string[] {
  const kept = new Set(["default", ...head.settings.projects.map(({ name }) => name)]);
  // A parent that is broken prunes nothing.
  const isKnown = head.apps.every(
    ({ app, rendered }) => !rendered?.failure || !hasOutput(base, app.object.metadata.name),
  );
  return isKnown ? base.settings.projects.flatMap(({ name }) => (kept.has(name) ? [] : name)) : [];
}

function hasOutput({ apps }: RepoScan, name: string | undefined): boolean {
  return apps.some(({ app, rendered }) => app.object.metadata.name === name && rendered?.output);
}

async function diffEncryptedFiles(
  requests: AppRequests,
  sides: Sides,
  changed: ChangedPaths,
): Promise<EncryptedFileChange[]> {
  if (!requests.base || !requests.head) return [];
  const lists = await Promise.all(
    (
      [
        ["base", requests.base],
        ["head", requests.head],
      ] as const
    ).map(async ([side, request]) => {
      const { files } = sides[side];
      return files.texts.listFiles((await files.listInputs(request)).paths).filter((file) => changed.all.has(file));
    }),
  );
  const diffs = [...new Set(lists.flat())]
    .sort()
    .map(async (file) =>
      diffEncryptedFile(file, await sides.base.files.texts.read(file), await sides.head.files.texts.read(file)),
    );
  return (await Promise.all(diffs)).flatMap((each) => each ?? []);
}

/** Names the apps whose files change, and that stay as they are since they follow another revision. */
async function describePinned(all: readonly AppRequests[], { head: { files } }: Sides): Promise<PreviewFinding[]> {
  const names: string[] = [];
  for (const { member, head } of all) {
    const revisions = head ? files.listPinned(head).map(getTargetRevision) : [];
    if (!head || !member.base || revisions.length === 0) continue;
    if ((await files.isReached(head, { withPinned: true })) && !(await files.isReached(head)))
      names.push(`${member.name} (${[...new Set(revisions)].join(", ")})`);
  }
  const message = `These follow another revision, and so do not get the change to their files: ${truncateList(names, 20).join(", ")}.`;
  return names.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}
