/**
 * Looks into a kustomization's remote bases, which Kustomize fetches by itself. Only so can what they name in turn be
 * checked against the project, and their secret values be kept out of an error.
 */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { toJson } from "../../../core/json.ts";
import { MASK } from "../../../core/redact.ts";
import { type GitLogin, type GitSetting, prepareGitEnv } from "../../fetch/git/client.ts";
import { parseGitRemote } from "../../fetch/git/refs.ts";
import { confine, readPathType, type SourceDir } from "../../fetch/source-dir.ts";
import type { ProgramEnv, ProgramExit } from "../../workspace/program.ts";
import { createNotPermittedError, explainForbiddenDownload } from "../downloads.ts";
import type { RenderJob } from "../job.ts";
import { isFileUrl, isHttpUrl, parseRemoteBase, type RemoteBase } from "./remote-base.ts";
import { type KustomizationScan, scanKustomization } from "./scan.ts";
import { readSecretInputs } from "./secrets.ts";

const MAX_BASES = 100;
/** A protocol that git refuses. A repository that was not looked into is sent there. */
const UNCHECKED = "unchecked-base";

/** Where Kustomize quotes a patch. The first group is what leads up to it. */
const PATCH_QUOTATIONS = [
  /(with config: `)[\s\S]*(?=\n`: )/g,
  /(\[patch: ")(?:[^"\\]|\\.)*/g,
  /(set at the same time|one of patch and path in|a target for patch|JsonOp=|Patch=|: decoding )[\s\S]*/g,
  // It takes an inline patch that it cannot parse for a path.
  /((?:failure on|resources from) ')[^'\n]*[\n{][\s\S]*/g,
];

/** The remote bases of one render, at any depth. */
export class RemoteBases {
  readonly #job: RenderJob;
  readonly #repoURL: string | undefined;
  readonly #own: KustomizationScan;
  readonly #inflatesCharts: boolean;
  readonly #checkouts = new Map<string, string | ProgramExit>();
  readonly #read: { readonly dir: SourceDir; readonly scan: KustomizationScan }[] = [];
  /** The repositories that the project permits, those of them that were fetched, and those that must not be cloned. */
  readonly #permitted = new Set<string>();
  readonly #fetched = new Set<string>();
  readonly #unchecked = new Map<string, ProgramExit | undefined>();
  /** Why the project does not permit a repository of which it does permit files. */
  readonly #refusals = new Map<string, FairleadError>();
  #hasUnread = false;

  constructor(job: RenderJob, repoURL: string | undefined, own: KustomizationScan, inflatesCharts: boolean) {
    this.#job = job;
    this.#repoURL = repoURL;
    this.#own = own;
    this.#inflatesCharts = inflatesCharts;
  }

  /** Throws if the project forbids what the source's own files name. It fetches nothing. */
  checkOwn(): void {
    this.#checkDownloads(this.#own);
    for (const entry of this.#own.remotes) this.#admit(entry);
  }

  /** Throws if the project forbids anything that would be fetched. Otherwise it gives the environment for Kustomize. */
  async authorize(): Promise<ProgramEnv> {
    if (!this.#job.workspace.tenant) return this.#prepareEnv();
    await this.#readAll();
    const blocked = [...this.#unchecked.keys()].filter((url) => !this.#fetched.has(url));
    // These rules go by the start of a URL, and the longest wins.
    const spared = [...this.#fetched].filter((url) => blocked.some((start) => url.startsWith(start)));
    return this.#prepareEnv([
      ...blocked.map((url): GitSetting => [`url.${UNCHECKED}://.insteadOf`, url]),
      ...spared.map((url): GitSetting => [`url.${url}.insteadOf`, url]),
    ]);
  }

  /** Kustomize's exit, made fit to show. A user's bases are fetched only now, as nothing else needs them. */
  async redact(exit: ProgramExit): Promise<ProgramExit> {
    const { workspace } = this.#job;
    if (exit.ok || this.#own.remotes.length === 0) return exit;
    if (exit.stderr.includes(UNCHECKED)) {
      for (const [url, refusal] of this.#refusals) if (exit.stderr.includes(url)) throw refusal;
      const cause = [...this.#unchecked].find(([url, failure]) => failure && exit.stderr.includes(url))?.[1];
      if (cause) return cause;
    }
    let isWhole = true;
    try {
      if (!workspace.tenant) await this.#readAll();
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      isWhole = false;
    }
    for (const { dir, scan } of this.#read) {
      for (const secret of await readSecretInputs(dir, scan, undefined)) workspace.hide(secret);
    }
    if (isWhole && !this.#hasUnread) return exit;
    // Nothing says which values are secret in what was not read.
    return { ...exit, stderr: PATCH_QUOTATIONS.reduce((text, each) => text.replace(each, `$1${MASK}`), exit.stderr) };
  }

  async #readAll(): Promise<void> {
    const scans = [this.#own];
    const seen = new Set<string>();
    for (const scan of scans) {
      this.#checkDownloads(scan);
      const entries = [...new Set(scan.remotes)].filter((entry) => !seen.has(entry));
      // All are checked before any is fetched.
      const bases = entries.map((entry) => ({ entry, base: this.#admit(entry) }));
      for (const { entry, base } of bases) {
        seen.add(entry);
        const dir = base && (await this.#open(entry, base));
        this.#hasUnread ||= !dir;
        if (!dir) continue;
        if (scans.length > MAX_BASES) {
          throw new FairleadError("input", `There are more than ${MAX_BASES} remote bases, which is the limit.`);
        }
        const found = await scanKustomization(dir, undefined);
        this.#read.push({ dir, scan: found });
        scans.push(found);
      }
    }
  }

  #checkDownloads({ downloads, chartRepos }: KustomizationScan): void {
    const { tenant } = this.#job.workspace;
    for (const url of downloads) {
      const why = explainForbiddenDownload(url, tenant);
      if (why) throw createNotPermittedError("file", url, why);
    }
    for (const repository of this.#inflatesCharts ? chartRepos : []) {
      const access = tenant?.resolveDependency?.({ name: "", repository });
      if (access && "refusal" in access) throw createNotPermittedError("chart repository", repository, access.refusal);
    }
  }

  /** The base to look into, or nothing for a file. It throws if the project permits the entry as neither. */
  #admit(entry: string): RemoteBase | undefined {
    const { tenant } = this.#job.workspace;
    const base = parseRemoteBase(entry);
    if (!tenant) return isFileUrl(entry) ? undefined : base;
    const why = base && tenant.forbids(base.repository);
    if (base && !why && !isFileUrl(entry)) {
      this.#permitted.add(base.repository);
      return base;
    }
    if (!isHttpUrl(entry)) throw createNotPermittedError("remote base", entry, why ?? "it names no repository");
    const whyNotFile = explainForbiddenDownload(entry, tenant);
    if (whyNotFile) throw createNotPermittedError("remote base", entry, (!isFileUrl(entry) && why) || whyNotFile);
    if (base && why && !isFileUrl(entry))
      this.#refusals.set(base.repository, createNotPermittedError("remote base", entry, why));
    if (base) this.#unchecked.set(base.repository, this.#unchecked.get(base.repository));
    return undefined;
  }

  /** The base's folder, unless there is none. Then it is for Kustomize to say what is wrong. */
  async #open(entry: string, base: RemoteBase): Promise<SourceDir | undefined> {
    const key = toJson({ ...base, path: "" });
    const root = this.#checkouts.get(key) ?? (await this.#fetch(base));
    this.#checkouts.set(key, root);
    if (typeof root !== "string") {
      // A URL may still be that of a file.
      if (!isHttpUrl(entry)) this.#job.workspace.requireOutput(root, `git could not fetch the remote base ${entry}`);
      this.#unchecked.set(base.repository, root);
      return undefined;
    }
    this.#fetched.add(base.repository);
    const dir = { root, path: join(root, base.path) };
    await confine(dir, dir.path, `The remote base ${entry}`);
    return (await readPathType(dir.path)) === "folder" ? dir : undefined;
  }

  /** Fetches a base as Kustomize does, and gives its root or how git failed. */
  async #fetch({ repository, ref, hasSubmodules }: RemoteBase): Promise<string | ProgramExit> {
    const { workspace } = this.#job;
    const cwd = await mkdtemp(join(await workspace.ensureScratch(), "base-"));
    workspace.alias(cwd, `${repository}/`);
    const env = { ...(await this.#prepareEnv()), GIT_LFS_SKIP_SMUDGE: "1" };
    const commands = [
      ["init", "--quiet", "--template="],
      ["remote", "add", "--", "origin", repository],
      ["fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", ref],
      ["checkout", "--quiet", "--detach", "FETCH_HEAD"],
      ...(hasSubmodules ? [["submodule", "--quiet", "update", "--init", "--recursive"]] : []),
    ];
    for (const args of commands) {
      const exit = await workspace.run("git", args, { cwd, env });
      if (!exit.ok) return { ...exit, stderr: `git could not fetch ${repository}:\n${exit.stderr}` };
    }
    return cwd;
  }

  /** Git's environment, with the source's login, as in Argo CD, and that of each base that the project permits. */
  #prepareEnv(settings: readonly GitSetting[] = []): Promise<ProgramEnv> {
    const { workspace, dir } = this.#job;
    const { tenant } = workspace;
    const urls = tenant && this.#repoURL && this.#own.remotes.length > 0 ? [this.#repoURL, ...this.#permitted] : [];
    const logins = urls.flatMap((url, index): GitLogin[] => {
      const credentials = tenant?.credentialsFor(url);
      return credentials || index === 0 ? [{ remote: parseGitRemote(url), credentials, wholeHost: index === 0 }] : [];
    });
    return prepareGitEnv(workspace, logins, dir.root === undefined, settings);
  }
}
