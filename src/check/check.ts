/** Checks a repository: it scans the files, and reports on each Application and set. */
import { CONFIG_MAP } from "../argo/settings/config.ts";
import type { UnsupportedSetting } from "../argo/settings/objects.ts";
import { FairleadError } from "../core/errors.ts";
import { formatOrigin, type Manifest } from "../core/object.ts";
import { createRedactor, type Redact, redactMessages } from "../core/redact.ts";
import { compareText } from "../plan/order/graph.ts";
import { withoutCredentials } from "../source/url.ts";
import { type CheckContext, checkApplication, createSharedResourceCheck, decideVerdict } from "./application.ts";
import { filterByRole, getManifestName } from "./argo-objects.ts";
import { type OfflineRenderResult, WorkTreeRenderer } from "./renderer.ts";
import type { Checked, CheckFinding, CheckOptions, CheckReport } from "./report.ts";
import { type RepoScan, scanRepository } from "./scan.ts";
import { createAssumingResolver, readSettingsFiles } from "./settings.ts";
import { openWorkTree } from "./work-tree.ts";

export async function checkRepository(path: string, options: CheckOptions): Promise<CheckReport> {
  const { repoURLs = [], fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const [workTree, given] = await Promise.all([openWorkTree(path, signal), readSettingsFiles(options.config)]);
  const renderer = new WorkTreeRenderer(workTree, { mayFetch, signal });
  const found = await scanRepository({ workTree, renderer, given, repoURLs, mayFetch, signal }).finally(() =>
    renderer.close(),
  );
  if (found.apps.length + found.sets.length + found.findings.length > 0) {
    const secrets = [...given, ...found.argoObjects].map(({ object }) => object);
    return redactMessages(buildReport(found, given), createRedactor(secrets));
  }
  throw new FairleadError(
    "input",
    `${path} holds no Application and no ApplicationSet. Give the folder of their manifests, or the whole repository.`,
  );
}

function buildReport(found: RepoScan, given: readonly Manifest[]): CheckReport {
  const { settings, argoObjects, ownUrls } = found;
  const assumed = new Set<string>();
  // What a project or a Secret asks for in vain is told once, and not for each of its apps.
  const unsupported = new Map<string, UnsupportedSetting>();
  const resolveProject = createAssumingResolver(
    settings,
    (assumption) => assumed.add(assumption),
    (setting) => unsupported.set(setting.message, setting),
  );
  const context: CheckContext = {
    home: settings.home ?? "argocd",
    checkShared: createSharedResourceCheck(),
    healthCheck: settings.argoCdConfig.config.healthCheck,
    storageClasses: filterByRole([...argoObjects, ...given], "class").map(({ object }) => object),
    resolveProject,
  };
  const applications = found.apps.map(({ app, set, rendered }) => ({
    ...toChecked(app, redactMessages(checkApplication(app, rendered, context), createOutputRedactor(rendered))),
    ...(set && { applicationSet: getManifestName(set) }),
    ...(rendered && "manifests" in rendered && { objects: rendered.manifests.length }),
  }));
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

function createOutputRedactor(rendered: OfflineRenderResult | undefined): Redact {
  return createRedactor(rendered && "manifests" in rendered ? rendered.manifests.map(({ object }) => object) : []);
}

function toChecked(manifest: Manifest, findings: readonly CheckFinding[]): Checked {
  const { origin } = manifest;
  return {
    name: getManifestName(manifest),
    origin,
    verdict: decideVerdict(findings),
    findings: findings.map(withoutUrlCredentials),
  };
}

function withoutUrlCredentials(finding: CheckFinding): CheckFinding {
  return { ...finding, message: withoutCredentials(finding.message) };
}

function compareByName(a: Checked, b: Checked): number {
  return compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin));
}
