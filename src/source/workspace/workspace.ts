/** The scratch folder and the programs of one fetch or render, and how a tenant's are kept from this machine's files, settings and logins. */

import { mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { noteAwaited } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { createValueRedactor, MASK, type SecretValue } from "../../core/redact.ts";
import { createDamageError, type FileInventory, findDamage } from "../fetch/inventory.ts";
import type { FetchedDir } from "../fetch/source-dir.ts";
import type { SopsKeyring } from "../sops/keyring.ts";
import type { DependencyAccess, DependencyRef, RenderContext, RepositoryCredentials, Source } from "../source.ts";
import { withoutCredentials } from "../url.ts";
import { getTemporaryPrefix, removeLeftovers } from "./leftovers.ts";
import {
  type ProgramEnv,
  ProgramError,
  type ProgramExit,
  type ProgramName,
  type ProgramOptions,
  rewordError,
  runProgram,
} from "./program.ts";
import { createTmpfsFolder } from "./tmpfs.ts";

/** Is told, before it happens, what a render takes besides its options. */
export interface InputRecorder {
  /** Records a file or a whole folder, which need not exist. */
  recordRead(path: string): void;
  /** Records that it may read anywhere in the repository, or use the commit's name. */
  markUnbounded(): void;
  /** Records something from the network. This may throw to refuse it. */
  recordFetch(url: string): void;
}

/** Takes the inputs of a source that is not rendered. */
export interface InputSurvey extends InputRecorder {
  /** Whether any file that has been recorded so far holds this text. */
  mentions(text: string): Promise<boolean>;
}

export interface RenderTenant {
  readonly recorder?: InputRecorder;
  /** Where scratch folders go. */
  readonly folder: string;
  /** Where the folders for secret text go, if not where they would for the user. */
  readonly tmpfs?: string;
  /** The keys that its encrypted files may be opened with. */
  readonly keyring: SopsKeyring;
  readonly allowLocalRepos: boolean;
  /** The limit on one source's manifests. */
  readonly maxBytes: number;
  /** Why a repository that the files name may not be used, as a clause. */
  forbids(url: string): string | undefined;
  /** Why the file at this URL may not be read, as a clause. Default: as for a repository. */
  forbidsDownload?(url: string): string | undefined;
  credentialsFor(url: string): RepositoryCredentials | undefined;
  resolveDependency?(dependency: DependencyRef): DependencyAccess;
  /** The source's whole repository or chart, if it has been fetched already. */
  findFetched(source: Source): FetchedDir | undefined;
  /** Runs a program once the limits allow it. Every program is started through this. `folders` are the workspace's own. */
  run(
    program: ProgramName,
    args: readonly string[],
    options: ProgramOptions,
    folders: readonly string[],
  ): Promise<ProgramExit>;
}

/** The variables that a tenant inherits: those that find programs and the way out to the network. */
const INHERITED = /^(?:PATH|SSL_CERT_(?:FILE|DIR)|(?:HTTPS?|NO)_PROXY|(?:https?|no)_proxy)$/;

/** A tenant's environment. Its own home hides the user's settings, and keeps Helm's cache from the next tenant. */
function buildTenantEnv(base: ProgramEnv, scratch: string): ProgramEnv {
  return {
    ...Object.fromEntries(Object.entries(base).filter(([name]) => INHERITED.test(name))),
    HOME: scratch,
    TMPDIR: scratch,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CEILING_DIRECTORIES: dirname(scratch),
  };
}

/**
 * The places where programs quote their input, which may hold values that nothing else knows to be secret. The first
 * group is what leads up to a quotation, and the rest of the match is the quotation.
 */
const QUOTATIONS = [
  // Go's YAML parsers, on a value that starts with *, { or ! and has no quotes.
  /(unknown anchor ').*(?=' referenced)/g,
  /(invalid map key: ).*/g,
  /(cannot (?:decode|unmarshal) !!?\w* `).*(?=`)/g,
  /(unsupported map key of type: .*?, key: ).*/gi,
  // Kustomize, on a generator's literals and env files, and on a node of the wrong kind.
  /(literal sources \[)[\s\S]*(?=\]: )/g,
  /(invalid literal source )[\s\S]*(?=, expected key=value)/g,
  /(line \[)[\d ]+(?=\] has invalid utf8)/g,
  /(invalid utf8 bytes ?: ).*/g,
  /(node contents:)[\s\S]*/g,
  // A line of source that sets a password, as Jsonnet shows it.
  /((?:password|passwd|secret|token|api_?key)["']? ?[:=] ?["'])[^"'\n]+/gi,
];

/** The link in the scratch folder to the one in memory. */
const TMPFS_LINK = "tmpfs";
const MAX_LINES_SHOWN = 30;
const MAX_LINE_LENGTH = 2000;

/** What one render needs while it lasts: a private scratch folder, and programs whose words are made fit to show. */
export class Workspace {
  readonly context: RenderContext;
  readonly env: ProgramEnv;
  readonly tenant: RenderTenant | undefined;
  /** The values that were decrypted or read from a Secret. Wherever they end up in a manifest is marked. */
  readonly sensitiveValues: SecretValue[] = [];
  readonly #secrets = new Set<string>();
  readonly #finders: (() => Promise<readonly string[]>)[] = [];
  readonly #aliases = new Map<string, string>();
  readonly #inventories: FileInventory[] = [];
  #scratch: Promise<string> | undefined;
  #tmpfs: Promise<string> | undefined;
  #files = 0;

  constructor(context: RenderContext, tenant?: RenderTenant) {
    this.context = context;
    this.tenant = tenant;
    this.env = context.env ?? process.env;
  }

  ensureScratch(): Promise<string> {
    this.#scratch ??= this.#createScratch();
    return this.#scratch;
  }

  /** A scratch folder in memory, for text that must reach no disk and be gone even after a kill. */
  ensureTmpfs(): Promise<string> {
    this.#tmpfs ??= this.#createTmpfs();
    return this.#tmpfs;
  }

  /** Writes a scratch file, and gives its name, which holds no character that a program would read as syntax. */
  write(content: string, shownAs?: string): Promise<string> {
    return this.#writeAs(`input-${++this.#files}.tmp`, content, shownAs);
  }

  /** As `write`, for text that may be secret. */
  async writeInMemory(content: string, shownAs?: string): Promise<string> {
    await this.ensureTmpfs();
    return this.#writeAs(`${TMPFS_LINK}/input-${++this.#files}.tmp`, content, shownAs);
  }

  /** Writes keys or certificates in memory, and gives the full path. ssh takes none with a CR, or with no last line break. */
  async writeSecret(text: string): Promise<string> {
    return join(await this.ensureScratch(), await this.writeInMemory(`${text.replaceAll("\r", "").trim()}\n`));
  }

  /** Notes fetched files that must stay whole for as long as the work lasts. */
  trackFiles(inventory: FileInventory): void {
    this.#inventories.push(inventory);
  }

  /** Throws if any tracked file has gone or changed. */
  async refuseDamage(): Promise<void> {
    for (const inventory of this.#inventories) {
      const damage = await findDamage(inventory);
      if (damage) throw createDamageError(damage);
    }
  }

  /** Keeps a value out of whatever a program says. */
  hide(secret: string): void {
    this.#secrets.add(secret);
  }

  addSensitiveValues(values: readonly SecretValue[]): void {
    for (const value of values) {
      this.sensitiveValues.push(value);
      this.hide(value.text);
    }
  }

  /** Hides values that are costly to find. They are looked for only if a program has something to say. */
  hideOnDemand(find: () => Promise<readonly string[]>): void {
    let finding: Promise<readonly string[]> | undefined;
    this.#finders.push(() => {
      finding ??= find();
      return finding;
    });
  }

  /** Shows a path of the cache or the scratch folder by the name that the user knows. */
  alias(path: string, shownAs: string): void {
    this.#aliases.set(path, shownAs);
  }

  cleanMessage(message: string): string {
    const longestFirst = [...this.#aliases].sort(([a], [b]) => b.length - a.length);
    return withoutCredentials(longestFirst.reduce((text, [path, name]) => text.replaceAll(path, () => name), message));
  }

  /** Has a timeout that cuts off this work say what was awaited, as in "git to fetch …". */
  labelWait<T>(what: string, work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      noteAwaited(this.context.signal?.reason, this.cleanMessage(what));
      throw error;
    });
  }

  readonly warn = (message: string): void => this.context.onWarning?.(this.cleanMessage(message));

  /** Runs a program, by default in the scratch folder. `env` is added to the context's. */
  async run(
    program: ProgramName,
    args: readonly string[],
    { cwd, env, input }: Partial<Pick<ProgramOptions, "cwd" | "env" | "input">> = {},
  ) {
    const { tenant, context } = this;
    const scratch = await this.ensureScratch();
    const base = tenant ? buildTenantEnv(this.env, scratch) : this.env;
    const maxBytes = program === "git" ? undefined : tenant?.maxBytes;
    const options = { cwd: cwd ?? scratch, env: { ...base, ...env }, input, signal: context.signal, maxBytes };
    // Its name differs at each try, and the same failure should read the same.
    if (tenant) this.alias(`${scratch}/`, "");
    const folders = this.#tmpfs ? [scratch, await this.#tmpfs] : [scratch];
    const exit = await (tenant ? tenant.run(program, args, options, folders) : runProgram(program, args, options));
    if (exit.stderr.trim() === "") return exit;
    for (const find of this.#finders) for (const secret of await find()) this.hide(secret);
    return exit;
  }

  /** The output of a program that succeeded. Otherwise it throws `failure`, followed by what the program said. */
  requireOutput({ ok, stdout, stderr }: ProgramExit, failure: string): string {
    if (ok) return stdout;
    throw new ProgramError([`${failure}:`, ...this.formatStderr(stderr)].join("\n  "));
  }

  /** As `requireOutput`, and passes on as warnings what a program that succeeded had to say. */
  requireOutputAndWarn(program: ProgramName, exit: ProgramExit, failure: string): string {
    const output = this.requireOutput(exit, failure);
    for (const line of new Set(this.formatStderr(exit.stderr))) {
      this.warn(`${program}: ${line.replace(/^(?:# )?warning: /i, "")}`);
    }
    return output;
  }

  async close(): Promise<void> {
    for (const creating of [this.#tmpfs, this.#scratch]) {
      const folder = await creating?.catch(() => undefined);
      if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  async #writeAs(name: string, content: string, shownAs: string | undefined): Promise<string> {
    await writeFile(join(await this.ensureScratch(), name), content, { mode: 0o600 });
    if (shownAs !== undefined) this.alias(name, shownAs);
    return name;
  }

  async #createTmpfs(): Promise<string> {
    const folder = await createTmpfsFolder(this.tenant?.tmpfs);
    await symlink(folder, join(await this.ensureScratch(), TMPFS_LINK));
    this.alias(`${folder}/`, "");
    return folder;
  }

  async #createScratch(): Promise<string> {
    // What a killed run left may hold its values. A tenant's folder is cleared as a whole.
    if (!this.tenant) await removeLeftovers(tmpdir(), "render");
    return realpath(await mkdtemp(join(this.tenant?.folder ?? tmpdir(), getTemporaryPrefix("render"))));
  }

  /** The lines of what a program said, made fit to show. */
  formatStderr(stderr: string): string[] {
    if (stderr.trim() === "") return [];
    const masked = QUOTATIONS.reduce((text, quote) => text.replace(quote, `$1${MASK}`), this.cleanMessage(stderr));
    const lines = createValueRedactor(this.#secrets)(masked)
      .split(/\r?\n/)
      .filter((line) => line.trim() !== "" && !line.startsWith("Use --debug flag"))
      .map((line) => line.slice(0, MAX_LINE_LENGTH).trimEnd());
    // The cause may come first, as in a stack trace, or last, after warnings.
    const half = MAX_LINES_SHOWN / 2;
    return lines.length > MAX_LINES_SHOWN ? [...lines.slice(0, half), "…", ...lines.slice(-half)] : lines;
  }
}

export type WorkspaceTask<T> = (workspace: Workspace) => Promise<T>;

/** Closes the workspace after the work, whose errors it makes fit to show. Work on files that were damaged fails. */
export async function runInWorkspace<T>(workspace: Workspace, work: WorkspaceTask<T>): Promise<T> {
  try {
    return await work(workspace).finally(() => workspace.refuseDamage());
  } catch (error) {
    workspace.context.signal?.throwIfAborted();
    throw toDisplayError(error, workspace);
  } finally {
    await workspace.close();
  }
}

function toDisplayError(error: unknown, workspace: Workspace): unknown {
  if (!(error instanceof Error)) return error;
  const message = workspace.cleanMessage(error.message);
  if (error instanceof FairleadError) return rewordError(error, message);
  // A full disk, or a folder that may not be read, is no bug.
  return "syscall" in error ? new FairleadError("input", `The source cannot be rendered: ${message}`) : error;
}
