/** Checks a repository: it reports on every Application and set that its files lead to. */

import { NOTIFICATIONS_CONFIG_MAP } from "../argo/notifications/config.ts";
import { CONFIG_MAP } from "../argo/settings/config.ts";
import type { UnsupportedSetting } from "../argo/settings/objects.ts";
import { FairleadError } from "../core/errors.ts";
import { formatOrigin, type Manifest } from "../core/object.ts";
import { createRedactor, redactMessages } from "../core/redact.ts";
import { compareText } from "../plan/order/graph.ts";
import { withoutCredentials } from "../source/url.ts";
import { type CheckContext, checkApplication } from "./application.ts";
import { createTreeFetcher } from "./applicationset.ts";
import { filterByRole, getManifestName } from "./discovery.ts";
import { checkSubscriptions } from "./notifications.ts";
import { createRemoteOpener } from "./remote.ts";
import { OfflineError, OfflineRenderer } from "./renderer.ts";
import type { Checked, CheckFinding, CheckOptions, CheckReport } from "./report.ts";
import { buildDeclaredRollout, checkDependencies } from "./rollouts.ts";
import { getScanContext, type RepoScan, type ScanDeps, scanRepository } from "./scan.ts";
import { createAssumingResolver, readSettingsFiles } from "./settings.ts";
import { openWorkTree } from "./work-tree.ts";

export async function checkRepository(path: string, options: CheckOptions): Promise<CheckReport> {
  const { repoURLs = [], fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const [workTree, given] = await Promise.all([openWorkTree(path, signal), readSettingsFiles(options.config)]);
  const renderer = new OfflineRenderer({ mayFetch, signal });
  const plugins = { plugins: options.plugins, pluginTimeout: options.pluginTimeout };
  const fetchTree = createTreeFetcher(signal);
  const deps: ScanDeps = {
    workTree,
    given,
    repoURLs,
    signal,
    render: (request, isOwn) =>
      renderer.render({ ...request, ...plugins }, async ({ source, isGit }) =>
        isGit && isOwn(source.repoURL) ? renderer.checkOut(workTree) : undefined,
      ),
    openRemote: createRemoteOpener(mayFetch, signal),
    async openTree(revision, isOwn) {
      if (isOwn(revision.repoURL)) return workTree.tree;
      if (mayFetch) return fetchTree(revision);
      throw new OfflineError(revision.repoURL);
    },
  };
  const found = await scanRepository(deps).finally(() => renderer.close());
  const hasNotifications = found.argoObjects.some(({ object }) => object.metadata.name === NOTIFICATIONS_CONFIG_MAP);
  if (found.apps.length + found.sets.length + found.findings.length > 0 || hasNotifications) {
    const secrets = [...given, ...found.argoObjects].map(({ object }) => object);
    return redactMessages(buildReport(found, given, workTree.scope === "."), createRedactor(secrets));
  }
  const advice = "Give the folder of their manifests, or the whole repository.";
  throw new FairleadError("input", `${path} holds no Application and no ApplicationSet. ${advice}`);
}

function buildReport(found: RepoScan, given: readonly Manifest[], isWhole: boolean): CheckReport {
  const { settings, argoObjects, ownUrls } = found;
  const assumed = new Set<string>();
  // What a project or a Secret asks for in vain is told once, and not for each of its apps.
  const unsupported = new Map<string, UnsupportedSetting>();
  const resolveProject = createAssumingResolver(
    settings,
    (assumption) => assumed.add(assumption),
    (setting) => unsupported.set(setting.message, setting),
  );
  const context: CheckContext = { ...getScanContext(found, given), owners: new Map(), resolveProject };
  const rollout = buildDeclaredRollout(found, isWhole);
  const applications = found.apps.map(({ app, set, rendered }) => {
    const objects = rendered?.output?.manifests.map(({ object }) => object);
    const findings = redactMessages(
      [
        ...checkApplication(app, context, rendered),
        ...checkDependencies(app, rollout),
        ...checkSubscriptions(app, settings, (each) => assumed.add(each)),
      ],
      createRedactor(objects ?? []),
    );
    const maker = set && { applicationSet: getManifestName(set) };
    return { ...toChecked(app, findings), ...maker, ...(objects && { objects: objects.length }) };
  });
  const applicationSets = found.sets.map(({ set, findings, applications }) => ({
    ...toChecked(set, findings),
    ...(applications && { applications: applications.length }),
  }));
  const holders = filterByRole([...given, ...argoObjects], "project", "secret");
  const unsupportedFindings = [...unsupported.values()].map(({ kind, name, message }): CheckFinding => {
    const holder = holders.find((each) => each.object.kind === kind && getManifestName(each) === name);
    return { type: "unsupported", message, origin: holder?.origin };
  });
  return {
    version: 1,
    applications: applications.sort(compareByName),
    applicationSets: applicationSets.sort(compareByName),
    projects: [...new Set(settings.projects.map(({ name }) => name))].sort(),
    findings: [...found.findings, ...settings.findings, ...unsupportedFindings].map(withoutUrlCredentials),
    assumptions: [
      ...(ownUrls.guessed ? [`${ownUrls.guessed} is this repository, since its paths are here.`] : []),
      "Every revision of this repository is as the files are now.",
      settings.configFiles.length > 0
        ? `${CONFIG_MAP} is as in ${settings.configFiles.join(" and ")}.`
        : `${CONFIG_MAP} is empty, since none was found.`,
      ...[...assumed].sort(),
    ],
  };
}

function toChecked(manifest: Manifest, findings: readonly CheckFinding[]): Checked {
  const has = (type: CheckFinding["type"]): boolean => findings.some((each) => each.type === type);
  const isUnrendered = (["broken", "needs-network", "needs-plugin", "needs-secrets"] as const).some(has);
  const verdict = has("unsupported") ? "unsupported" : isUnrendered ? "not-rendered" : "works";
  const { origin } = manifest;
  return { name: getManifestName(manifest), origin, verdict, findings: findings.map(withoutUrlCredentials) };
}

function withoutUrlCredentials(finding: CheckFinding): CheckFinding {
  return { ...finding, message: withoutCredentials(finding.message) };
}

function compareByName(a: Checked, b: Checked): number {
  return compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin));
}
