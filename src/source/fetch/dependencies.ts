/** Fetches a chart's dependencies, each with the credentials of its own repository and no others. */

import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import validRange from "semver/ranges/valid.js";
import { FairleadError } from "../../core/errors.ts";
import { getList, getTexts, toJson } from "../../core/json.ts";
import { findGoFields } from "../parse/fields.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import type { DependencyRef } from "../source.ts";
import { parseAlias } from "../url.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { canShareRun, type HelmRemote, openHelmRepos } from "./helm-repos.ts";
import { readPathType } from "./source-dir.ts";

export const LOCAL_DEPENDENCY = "file://";

/** An entry of a chart's dependencies or of its lock, with how it is reached. */
export interface ChartDependency extends DependencyRef, HelmRemote {
  readonly version: string;
  readonly isLocked: boolean;
}

export interface DependencyOptions {
  readonly passCredentials?: boolean;
  /** What an error starts with. */
  readonly failure: string;
}

/**
 * Reads a chart's dependencies and its lock, and throws if the project refuses one. As in Argo CD, one that has no proxy
 * of its own takes that of `repoURL`, where the chart comes from.
 */
export async function readDependencies(
  chart: string,
  repoURL: string | undefined,
  workspace: Workspace,
): Promise<ChartDependency[]> {
  const { tenant } = workspace;
  const { proxy, noProxy } = (repoURL && tenant?.credentialsFor(repoURL)) || {};
  return (await readEntries(chart)).map((entry): ChartDependency => {
    const { name, repository } = entry;
    if (!tenant || !repository || repository.startsWith(LOCAL_DEPENDENCY)) return { ...entry, location: repository };
    const access = tenant.resolveDependency?.({ name, repository }) ?? { url: repository };
    if ("refusal" in access) {
      throw new FairleadError("input", `The chart's dependency from ${repository} cannot be used: ${access.refusal}.`);
    }
    tenant.recorder?.recordFetch(access.url);
    const credentials = access.credentials?.proxy ? access.credentials : { ...access.credentials, proxy, noProxy };
    return { ...entry, location: access.url, alias: parseAlias(repository), credentials };
  });
}

/** The paths of a chart's dependencies that are folders, from the chart. */
export async function listLocalDependencies(chart: string): Promise<string[]> {
  const local = (await readEntries(chart)).filter(({ repository }) => repository.startsWith(LOCAL_DEPENDENCY));
  return local.map(({ repository }) => repository.slice(LOCAL_DEPENDENCY.length));
}

/** Every entry that Helm may see. Go takes a key in any case, so an entry with several counts for each. */
async function readEntries(chart: string) {
  const entries: Omit<ChartDependency, keyof HelmRemote>[] = [];
  for (const name of ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"]) {
    const file = join(chart, name);
    if (!(await readPathType(file))) continue;
    const [document] = parseYaml(await readText(file), file);
    for (const each of findGoFields(document, "dependencies").flatMap((list) => getList(list))) {
      const repositories = getTexts(findGoFields(each, "repository"));
      const known = { version: String(findGoFields(each, "version")[0] ?? ""), isLocked: name.endsWith(".lock") };
      for (const repository of repositories.length > 0 ? repositories : [""]) {
        const names = findGoFields(each, "name").map(String);
        entries.push(...(names.length > 0 ? names : [""]).map((name) => ({ ...known, name, repository })));
      }
    }
  }
  return entries;
}

/** Puts a chart's dependencies into its `charts` folder. */
export async function buildDependencies(
  chart: string,
  dependencies: readonly ChartDependency[],
  workspace: Workspace,
  { passCredentials, failure }: DependencyOptions,
): Promise<void> {
  const build = async (folder: string, remotes: readonly HelmRemote[]): Promise<void> => {
    const access = await openHelmRepos(remotes, workspace, passCredentials);
    workspace.requireOutput(await access.run(["dependency", "build", "--", folder]), failure);
  };
  if (canShareRun(dependencies)) return build(chart, dependencies);

  const wanted = selectVersions(dependencies, failure);
  await removeArchives(join(chart, "charts"), wanted);
  for (const dependency of wanted.filter(({ location }) => location)) {
    const holder = await writeHolder(chart, dependency, workspace);
    await build(holder, [dependency]);
    await cp(join(holder, "charts"), join(chart, "charts"), { recursive: true });
  }
}

/** The dependencies at the versions of the lock, if there is one. Helm writes a lock in the order of the chart's list. */
function selectVersions(dependencies: readonly ChartDependency[], failure: string): ChartDependency[] {
  const declared = dependencies.filter(({ isLocked }) => !isLocked);
  const locked = dependencies.filter(({ isLocked }) => isLocked);
  if (locked.length === 0) return declared;
  const isLockedAt = ({ name, version, repository }: ChartDependency, index: number): boolean => {
    const entry = locked[index];
    if (entry?.name !== name || (entry.repository !== repository && parseAlias(repository) === undefined)) return false;
    const range = validRange(version.replaceAll(",", " "));
    return !range || !repository || satisfies(entry.version, range, { includePrerelease: true, loose: true });
  };
  if (locked.length !== declared.length || !declared.every(isLockedAt)) {
    throw new FairleadError("input", `${failure}: the lock is out of date. Run \`helm dependency update\`.`);
  }
  return declared.map((each, index) => ({ ...each, version: locked[index]?.version ?? each.version }));
}

/** Removes the archives of earlier builds, as Helm does. Those of dependencies with no repository stay. */
async function removeArchives(folder: string, dependencies: readonly ChartDependency[]): Promise<void> {
  await mkdir(folder, { recursive: true });
  const vendored = dependencies.filter(({ location }) => !location).map(({ name }) => name);
  for (const file of await readdir(folder)) {
    const name = /^(.*?)(?:-v?\d+\.\d.*)?\.tgz$/.exec(file)?.[1];
    if (name !== undefined && !vendored.includes(name)) await rm(join(folder, file), { recursive: true });
  }
}

/** Writes a chart that has nothing but one dependency, so that Helm fetches that one by itself. */
async function writeHolder(chart: string, dependency: ChartDependency, workspace: Workspace): Promise<string> {
  const { name, version, location } = dependency;
  const repository = location.startsWith(LOCAL_DEPENDENCY)
    ? LOCAL_DEPENDENCY + resolve(chart, location.slice(LOCAL_DEPENDENCY.length))
    : location;
  const folder = await mkdtemp(join(await workspace.ensureScratch(), "dependency-"));
  const metadata = {
    apiVersion: "v2",
    name: "holder",
    version: "0.0.0",
    dependencies: [{ name, version, repository }],
  };
  await writeFile(join(folder, "Chart.yaml"), toJson(metadata));
  return folder;
}
