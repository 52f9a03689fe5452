/** Checks and runs a set's generators, with those that are nested in a matrix or a merge. */
import { type FieldPath, type Fields, getFields, getIn, getList, toDigest } from "../../../core/json.ts";
import { SECOND } from "../../../core/units.ts";
import { matchesSelector } from "../../../core/view.ts";
import { formatPath } from "../../../source/parse/objects.ts";
import { flattenParams, mergeMaps, toTextMap } from "../../template/values.ts";
import {
  AppSetError,
  type AppSetGenerator,
  blameField,
  type GeneratorOptions,
  parseGenerators,
  parseSetField,
  SELECTOR,
  toAppSetError,
  UnsupportedError,
} from "../spec.ts";
import type { TemplateRenderer } from "../templates.ts";
import { checkGit, readGitParams } from "./git.ts";
import { type GeneratorIds, toPullRequestId } from "./lineage.ts";
import {
  buildClusterParams,
  crossRows,
  type GeneratorInputs,
  indexByMergeKey,
  mergeRows,
  type ParamsRow,
  toElements,
} from "./params.ts";
import { readPluginRows } from "./plugin.ts";
import { readPullRequestRows, toPullRequestQuery } from "./pull-request.ts";
import { type FoundRow, getProvider, toScmHost } from "./remote.ts";
import { readScmProviderRows, toRepositoriesQuery } from "./scm-provider.ts";

const MOST_ROWS = 10_000;
const STEPS_A_ROW = 25;

/** Where a generator is in its set. */
interface GeneratorPosition {
  readonly path: FieldPath;
  /** In the second generator of a matrix: the row of the first, which its own fields may use. */
  readonly outer?: Fields;
  /** The `keys` of that row. */
  readonly outerKeys?: readonly string[];
}

/** Finds, with nothing fetched, what is wrong with an item of `generators` and those inside it. */
export function checkGenerators(item: Fields, path: FieldPath): void {
  parseSetField(SELECTOR, item.selector ?? {}, [...path, "selector"]);
  for (const { kind, options } of parseGenerators(item, path)) {
    const here = [...path, kind];
    if (kind === "git") blameField(here, () => checkGit(options));
    if (kind === "pullRequest" || kind === "scmProvider") blameField(here, () => getProvider(options));
    if (kind !== "matrix" && kind !== "merge") continue;
    const { length } = options.generators;
    if (kind === "matrix" && length !== 2) throw new AppSetError(here, `it takes two generators, and has ${length}`);
    if (kind === "merge" && (length < 2 || options.mergeKeys.length === 0)) {
      throw new AppSetError(here, "it takes two generators or more, and at least one of mergeKeys");
    }
    for (const [index, inner] of options.generators.entries()) checkGenerators(inner, [...here, "generators", index]);
  }
}

/** Whether a generator's rows come and go with pull requests, so that to have none is no sign of a mistake. */
function followsPullRequests({ kind, options }: AppSetGenerator): boolean {
  if (kind !== "matrix" && kind !== "merge") return kind === "pullRequest";
  const deciding = kind === "matrix" ? options.generators : options.generators.slice(0, 1);
  return deciding.some((item) => parseGenerators(item, []).some(followsPullRequests));
}

/** One run of a set's generators. */
export class GeneratorRun implements GeneratorIds {
  readonly emptyGenerators = new Map<string, string>();
  readonly knownIds = new Set<string>();
  hasListedPullRequests = false;
  /** What each Git generator has found, by its options. A matrix often asks the same for every row. */
  readonly #found = new Map<string, readonly Fields[]>();
  readonly #inputs: GeneratorInputs;
  readonly #templates: TemplateRenderer;

  constructor(inputs: GeneratorInputs, templates: TemplateRenderer) {
    this.#inputs = inputs;
    this.#templates = templates;
  }

  /** Runs one generator. `item` has the generator, and its selector. */
  async generateRows(generator: AppSetGenerator, item: Fields, at: GeneratorPosition): Promise<ParamsRow[]> {
    await this.#templates.budget.pause();
    const position = { ...at, path: [...at.path, generator.kind] };
    const selector = this.#fill(item.selector, { ...at, path: [...at.path, "selector"] });
    const found = await this.#generateAll(generator, position).catch((error) =>
      Promise.reject(toAppSetError(position.path, error)),
    );
    const all = found ?? [];
    blameField(position.path, () => this.#templates.budget.spend(all.length * STEPS_A_ROW));
    const rows = selector ? all.filter(({ params }) => matchesSelector(selector, flattenParams(params))) : all;
    const id = this.#identify(generator, position, at.outerKeys?.length ? item.selector : selector);
    if (rows.length > 0 || (found && followsPullRequests(generator))) this.knownIds.add(id);
    else this.emptyGenerators.set(id, formatPath(position.path));
    if (generator.kind !== "pullRequest") return rows.map((row) => ({ ...row, lineage: [id, ...row.lineage] }));
    this.hasListedPullRequests ||= found !== undefined;
    return rows.map((row) => {
      const own = toPullRequestId(id, row.keys.join());
      this.knownIds.add(own);
      return { ...row, lineage: [id, own], keys: [own] };
    });
  }

  /**
   * A generator's id, made of its position and what it reads. So one that reads something else for each row of a matrix
   * has several.
   */
  #identify(generator: AppSetGenerator, position: GeneratorPosition, selector: unknown): string {
    const offset = position.path.filter((step) => typeof step === "number").join(".");
    // Exclusions come and go, and each new id is a write of every Application.
    const { directories, files, ...rest } = this.#describeReads(generator, position);
    const patterns = [directories, files].map((all) => getList(all).filter((each) => !getIn(each, "exclude")));
    return `${offset}@${toDigest([generator.kind, rest, patterns, selector]).slice(0, 8)}`;
  }

  #describeReads({ kind, options }: AppSetGenerator, position: GeneratorPosition): Fields {
    const { outer = {}, outerKeys = [] } = position;
    if (kind === "pullRequest") {
      const filled = this.#fillQuery(options, position);
      const { host, repository } = toPullRequestQuery(filled, toScmHost(filled, options));
      return { api: host.api, repository };
    }
    if (kind === "scmProvider") {
      const filled = this.#fillQuery(options, position);
      const { host, owner } = toRepositoriesQuery(filled, toScmHost(filled, options));
      return { api: host.api, owner };
    }
    const row = { ...pickRowIdentity(outer), ...(outerKeys.length > 0 && { outerKeys }) };
    if (kind !== "git" && kind !== "clusters" && kind !== "plugin") return row;
    // What is filled in from a pull request or a branch may have its commit in it.
    if (outerKeys.length > 0) return { ...options, values: undefined, template: undefined, row };
    return getFields(this.#fillQuery(options, position));
  }

  /** Undefined if the generator goes on without a repository that was not found. */
  async #generateAll(generator: AppSetGenerator, position: GeneratorPosition): Promise<ParamsRow[] | undefined> {
    const { kind, options } = generator;
    if (kind === "matrix") return this.#runMatrix(options, position);
    if (kind === "merge") return this.#runMerge(options, position);
    const found =
      kind === "list" ? this.#expandList(options, position).map(toRow) : await this.#read(generator, position);
    if (!found) return undefined;
    const rows: ParamsRow[] = [];
    for (const { params, key } of found) {
      await this.#templates.budget.pause();
      const withValues = this.#withValues(params, kind === "list" ? {} : options.values, position);
      rows.push({ params: withValues, lineage: [], keys: key === undefined ? [] : [key] });
    }
    if (kind === "clusters" && options.flatList)
      return [{ params: { clusters: rows.map(({ params }) => params) }, lineage: [], keys: [] }];
    checkCount(rows.length, position.path);
    return rows;
  }

  async #read({ kind, options }: AppSetGenerator, position: GeneratorPosition): Promise<FoundRow[] | undefined> {
    const { ask } = this.#inputs;
    if (kind === "git") return (await this.#readGit(this.#fillQuery(options, position))).map(toRow);
    if (kind === "clusters")
      return buildClusterParams(this.#inputs.clusters(), this.#fillQuery(options, position).selector).map(toRow);
    if (kind === "plugin") return readPluginRows(this.#fillQuery(options, position), ask);
    if (kind === "pullRequest") {
      const filled = this.#fillQuery(options, position);
      return readPullRequestRows(filled, toScmHost(filled, options), { ask, isGo: this.#templates.isGo });
    }
    if (kind !== "scmProvider") return [];
    const filled = this.#fillQuery(options, position);
    return readScmProviderRows(filled, toScmHost(filled, options), ask);
  }

  async #readGit(git: GeneratorOptions<"git">): Promise<readonly Fields[]> {
    if (this.#inputs.gitRefusal) throw new UnsupportedError(this.#inputs.gitRefusal);
    const key = toDigest(git);
    const known = this.#found.get(key);
    if (known) return known;
    const { isGo, budget } = this.#templates;
    const pollEvery = git.requeueAfterSeconds === undefined ? undefined : git.requeueAfterSeconds * SECOND;
    const tree = await this.#inputs.tree({ repoURL: git.repoURL, revision: git.revision || "HEAD", pollEvery });
    const found = await readGitParams(git, tree, { isGo, budget, hasStrictGlobs: this.#inputs.hasStrictGlobs });
    this.#found.set(key, found);
    return found;
  }

  #expandList({ elements, elementsYaml }: GeneratorOptions<"list">, { path, outer }: GeneratorPosition): Fields[] {
    const given = this.#fill(elements, { path: [...path, "elements"], outer });
    if (!elementsYaml) return given;
    const document = this.#templates.renderYaml(elementsYaml, outer, [...path, "elementsYaml"]);
    return [...given, ...toElements(document ?? [], "elementsYaml")];
  }

  async #runMatrix(
    { generators: [first = {}, second = {}] }: GeneratorOptions<"matrix">,
    { path, outer, outerKeys = [] }: GeneratorPosition,
  ): Promise<ParamsRow[]> {
    const rows: ParamsRow[] = [];
    for (const a of await this.#runNested(first, { path: [...path, "generators", 0], outer, outerKeys })) {
      const position = {
        path: [...path, "generators", 1],
        outer: mergeMaps(a.params, outer ?? {}),
        outerKeys: [...outerKeys, ...a.keys],
      };
      for (const b of await this.#runNested(second, position)) rows.push(crossRows(a, b, this.#templates.isGo));
      checkCount(rows.length, path);
    }
    return rows;
  }

  async #runMerge(
    { generators, mergeKeys }: GeneratorOptions<"merge">,
    position: GeneratorPosition,
  ): Promise<ParamsRow[]> {
    const keyed: Map<string, ParamsRow>[] = [];
    for (const [index, item] of generators.entries()) {
      const path = [...position.path, "generators", index];
      const rows = await this.#runNested(item, { ...position, path });
      keyed.push(blameField(path, () => indexByMergeKey(rows, mergeKeys)));
    }
    return mergeRows(keyed);
  }

  #runNested(item: Fields, position: GeneratorPosition): Promise<ParamsRow[]> {
    const [generator, other] = parseGenerators(item, position.path);
    if (!generator || other)
      throw new AppSetError(position.path, "it names two generators. Start each with a - of its own");
    return this.generateRows(generator, item, position);
  }

  #fill<T>(value: T, { path, outer }: GeneratorPosition): T {
    return outer ? this.#templates.fill(value, outer, path) : value;
  }

  /** The options that say what to read. The rest are rendered later, and must not be rendered twice. */
  #fillQuery<T extends { readonly values?: Fields }>(options: T, position: GeneratorPosition): T {
    return this.#fill({ ...options, values: undefined, template: undefined }, position);
  }

  #toTemplateParams(params: Fields): Fields {
    return this.#templates.isGo ? params : flattenParams(params);
  }

  #withValues(found: Fields, values: Fields = {}, { path, outer = {} }: GeneratorPosition): Fields {
    const params = this.#toTemplateParams(found);
    if (Object.keys(values).length === 0) return params;
    const rendered = this.#templates.fill(values, mergeMaps(params, outer), [...path, "values"]);
    return { ...params, ...this.#toTemplateParams({ values: toTextMap(rendered) }) };
  }
}

const toRow = (params: Fields): FoundRow => ({ params });

/** What tells a row from the others, and stays when its file is edited. */
function pickRowIdentity(params: Fields): Fields {
  const { path, server, name } = params;
  return { path, filename: params["path.filename"], server, name };
}

export function checkCount(rows: number, path: FieldPath): void {
  if (rows > MOST_ROWS)
    throw new AppSetError(path, `it gives more than ${MOST_ROWS.toLocaleString("en-US")} rows, which is the limit`);
}
