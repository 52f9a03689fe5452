import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { noteAwaited } from "../../resource/deadline.ts";
import { FairleadError } from "../../resource/errors.ts";
import { redactorForValues } from "../../resource/redact.ts";
import { findDamage, type Inventory, reportDamage } from "./inventory.ts";
import { type Environment, type Exit, type Program, runProgram } from "./program.ts";
import { withoutQuotations } from "./quotations.ts";
import type { RenderContext } from "./source.ts";
import { removeLeftovers, temporaryPrefix } from "./temporary.ts";
import { type Tenant, tenantEnvironment } from "./tenant.ts";
import { withoutCredentials } from "./url.ts";

export interface RunOptions {
  /** Default: the scratch folder. */
  readonly cwd?: string;
  /** Added to the context's. */
  readonly env?: Environment;
}

const MAX_LINES_SHOWN = 30;
const MAX_LINE_LENGTH = 2000;

/** What one render needs while it lasts: a private scratch folder, and programs whose words are made fit to show. */
export class Workspace {
  readonly context: RenderContext;
  readonly env: Environment;
  readonly tenant: Tenant | undefined;
  readonly #secrets = new Set<string>();
  readonly #finders: (() => Promise<void>)[] = [];
  readonly #aliases = new Map<string, string>();
  readonly #inventories: Inventory[] = [];
  #scratch: Promise<string> | undefined;
  #files = 0;

  constructor(context: RenderContext, tenant?: Tenant) {
    this.context = context;
    this.tenant = tenant;
    this.env = context.env ?? process.env;
  }

  scratch(): Promise<string> {
    this.#scratch ??= this.#createScratch();
    return this.#scratch;
  }

  /** Gives the file's name within the scratch folder, which holds no character that a program would read as syntax. */
  async write(content: string, shownAs?: string): Promise<string> {
    const name = `input-${++this.#files}.tmp`;
    await writeFile(join(await this.scratch(), name), content, { mode: 0o600 });
    if (shownAs !== undefined) this.alias(name, shownAs);
    return name;
  }

  /** Gives the full path of a file of keys or certificates. ssh takes none with a CR, or without a last line break. */
  async writeSecret(text: string): Promise<string> {
    return join(await this.scratch(), await this.write(`${text.replaceAll("\r", "").trim()}\n`));
  }

  /** Notes fetched files that must stay whole for as long as the work lasts. */
  relyOn(inventory: Inventory): void {
    this.#inventories.push(inventory);
  }

  /** Throws if any of them has gone or changed. */
  async refuseDamage(): Promise<void> {
    for (const inventory of this.#inventories) {
      const damage = await findDamage(inventory);
      if (damage) throw reportDamage(damage);
    }
  }

  /** Keeps a value out of whatever a program says. */
  hide(secret: string): void {
    this.#secrets.add(secret);
  }

  /** The same for values that are costly to find. They are looked for only if a program has something to say. */
  hideOnDemand(find: () => Promise<readonly string[]>): void {
    let finding: Promise<void> | undefined;
    this.#finders.push(() => {
      finding ??= find().then((secrets) => {
        for (const secret of secrets) this.hide(secret);
      });
      return finding;
    });
  }

  /** Shows a path of the cache or the scratch folder by the name that the user knows. */
  alias(path: string, shownAs: string): void {
    this.#aliases.set(path, shownAs);
  }

  tidy(message: string): string {
    const longestFirst = [...this.#aliases].sort(([a], [b]) => b.length - a.length);
    return withoutCredentials(longestFirst.reduce((text, [path, name]) => text.replaceAll(path, () => name), message));
  }

  /** Has a timeout that cuts off this work say what was awaited, as in "git to fetch …". */
  awaiting<T>(what: string, work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      noteAwaited(this.context.signal?.reason, this.tidy(what));
      throw error;
    });
  }

  readonly warn = (message: string): void => this.context.onWarning?.(this.tidy(message));

  async attempt(program: Program, args: readonly string[], { cwd, env }: RunOptions = {}): Promise<Exit> {
    const { tenant, context } = this;
    const scratch = await this.scratch();
    const base = tenant ? tenantEnvironment(this.env, scratch) : this.env;
    const maxBytes = program === "git" ? undefined : tenant?.maxBytes;
    const launch = () =>
      runProgram(program, args, { cwd: cwd ?? scratch, env: { ...base, ...env }, signal: context.signal, maxBytes });
    // Its name differs at each try, and the same failure should read the same.
    if (tenant) this.alias(`${scratch}/`, "");
    const exit = await (tenant ? tenant.inTurn(launch) : launch());
    if (exit.stderr.trim() !== "") await Promise.all(this.#finders.map((find) => find()));
    return exit;
  }

  /** The output of a program that succeeded. Otherwise it throws `failure`, followed by what the program said. */
  outputOf({ ok, stdout, stderr }: Exit, failure: string): string {
    if (ok) return stdout;
    throw new FairleadError("input", [`${failure}:`, ...this.#linesOf(stderr).map((line) => `  ${line}`)].join("\n"));
  }

  /** Passes on what a program that succeeded had to say. */
  relay(program: Program, { ok, stderr }: Exit): void {
    if (!ok) return;
    for (const line of new Set(this.#linesOf(stderr))) {
      this.warn(`${program}: ${line.replace(/^(?:# )?warning: /i, "")}`);
    }
  }

  async close(): Promise<void> {
    const folder = await this.#scratch?.catch(() => undefined);
    if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }

  async #createScratch(): Promise<string> {
    // What a killed run left may hold its values. A tenant's folder is cleared as a whole.
    if (!this.tenant) await removeLeftovers(tmpdir(), "render");
    return realpath(await mkdtemp(join(this.tenant?.folder ?? tmpdir(), temporaryPrefix("render"))));
  }

  #linesOf(stderr: string): string[] {
    if (stderr.trim() === "") return [];
    const redact = redactorForValues(this.#secrets);
    const lines = redact(withoutQuotations(this.tidy(stderr)))
      .split(/\r?\n/)
      .filter((line) => line.trim() !== "" && !line.startsWith("Use --debug flag"))
      .map((line) => line.slice(0, MAX_LINE_LENGTH).trimEnd());
    // The cause may come first, as in a stack trace, or last, after warnings.
    const half = MAX_LINES_SHOWN / 2;
    return lines.length > MAX_LINES_SHOWN ? [...lines.slice(0, half), "…", ...lines.slice(-half)] : lines;
  }
}
