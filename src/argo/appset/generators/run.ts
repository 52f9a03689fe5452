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
import {
  buildClusterParams,
  crossRows,
  type GeneratorInputs,
  indexByMergeKey,
  mergeRows,
  type ParamsRow,
  toElements,
} from "./params.ts";

const MOST_ROWS = 10_000;
const STEPS_A_ROW = 25;

/** Where a generator is in its set. */
interface GeneratorPosition {
  readonly path: FieldPath;
  /** In the second generator of a matrix: the row of the first, which its own fields may use. */
  readonly outer?: Fields;
}

/** Finds, with nothing fetched, what is wrong with an item of `generators` and those inside it. */
export function checkGenerators(item: Fields, path: FieldPath): void {
  parseSetField(SELECTOR, item.selector ?? {}, [...path, "selector"]);
  for (const { kind, options } of parseGenerators(item, path)) {
    const here = [...path, kind];
    if (kind === "git") blameField(here, () => checkGit(options));
    if (kind !== "matrix" && kind !== "merge") continue;
    const { length } = options.generators;
    if (kind === "matrix" && length !== 2) throw new AppSetError(here, `it takes two generators, and has ${length}`);
    if (kind === "merge" && (length < 2 || options.mergeKeys.length === 0)) {
      throw new AppSetError(here, "it takes two generators or more, and at least one of mergeKeys");
    }
    for (const [index, inner] of options.generators.entries()) checkGenerators(inner, [...here, "generators", index]);
  }
}

/** One run of a set's generators. */
export class GeneratorRun {
  /** The field of each generator that gave nothing, by its id. */
  readonly emptyGenerators = new Map<string, string>();
  readonly nonEmptyGenerators = new Set<string>();
  /** What each Git generator has found, by its options. A matrix often asks the same for every row. */
  readonly #found = new Map<string, readonly Fields[]>();
  readonly #inputs: GeneratorInputs;
  readonly #templates: TemplateRenderer;

  constructor(inputs: GeneratorInputs, templates: TemplateRenderer) {
    this.#inputs = inputs;
    this.#templates = templates;
  }

  /** Runs one generator. `item` has the generator, and its selector. */
  async generateRows(
    generator: AppSetGenerator,
    item: Fields,
    { path: itemPath, outer }: GeneratorPosition,
  ): Promise<ParamsRow[]> {
    await this.#templates.budget.pause();
    const position = { path: [...itemPath, generator.kind], outer };
    const selector = this.#fill(item.selector, { path: [...itemPath, "selector"], outer });
    const all = await this.#generateAll(generator, position).catch((error) =>
      Promise.reject(toAppSetError(position.path, error)),
    );
    blameField(position.path, () => this.#templates.budget.spend(all.length * STEPS_A_ROW));
    const rows = selector ? all.filter(({ params }) => matchesSelector(selector, flattenParams(params))) : all;
    const id = this.#identify(generator, position, selector);
    if (rows.length === 0) this.emptyGenerators.set(id, formatPath(position.path));
    else this.nonEmptyGenerators.add(id);
    return rows.map(({ params, lineage }) => ({ params, lineage: [id, ...lineage] }));
  }

  /**
   * A generator's id, made of its position and what it reads. So one that reads something else for each row of a matrix
   * has several.
   */
  #identify({ kind, options }: AppSetGenerator, position: GeneratorPosition, selector: unknown): string {
    const offset = position.path.filter((step) => typeof step === "number").join(".");
    const reads =
      kind === "git" || kind === "clusters"
        ? this.#fillQuery(options, position)
        : pickRowIdentity(position.outer ?? {});
    // Exclusions come and go, and each new id is a write of every Application.
    const { directories, files, ...rest } = getFields(reads);
    const patterns = [directories, files].map((all) => getList(all).filter((each) => !getIn(each, "exclude")));
    return `${offset}@${toDigest([kind, rest, patterns, selector]).slice(0, 8)}`;
  }

  async #generateAll(generator: AppSetGenerator, position: GeneratorPosition): Promise<ParamsRow[]> {
    const { kind, options } = generator;
    if (kind === "matrix") return this.#runMatrix(options, position);
    if (kind === "merge") return this.#runMerge(options, position);
    const elements = await this.#generateParams(generator, position);
    checkCount(elements.length, position.path);
    return elements.map((params) => ({ params, lineage: [] }));
  }

  async #generateParams({ kind, options }: AppSetGenerator, position: GeneratorPosition): Promise<Fields[]> {
    if (kind === "list") return this.#expandList(options, position).map((each) => this.#toTemplateParams(each));
    if (kind === "clusters") {
      const clusters = buildClusterParams(this.#inputs.clusters(), this.#fillQuery(options, position).selector);
      const each = await this.#addValues(clusters, options.values, position);
      return options.flatList ? [{ clusters: each }] : each;
    }
    if (kind !== "git") return [];
    const found = await this.#readGit(this.#fillQuery(options, position));
    return this.#addValues(found, options.values, position);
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
    { path, outer }: GeneratorPosition,
  ): Promise<ParamsRow[]> {
    const rows: ParamsRow[] = [];
    for (const a of await this.#runNested(first, { path: [...path, "generators", 0], outer })) {
      const position = { path: [...path, "generators", 1], outer: mergeMaps(a.params, outer ?? {}) };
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
  #fillQuery<T extends GeneratorOptions<"git" | "clusters">>(options: T, position: GeneratorPosition): T {
    return this.#fill({ ...options, values: undefined, template: undefined }, position);
  }

  #toTemplateParams(params: Fields): Fields {
    return this.#templates.isGo ? params : flattenParams(params);
  }

  async #addValues(all: readonly Fields[], values: Fields | undefined, position: GeneratorPosition): Promise<Fields[]> {
    const rows: Fields[] = [];
    for (const found of all) {
      await this.#templates.budget.pause();
      rows.push(this.#withValues(found, values, position));
    }
    return rows;
  }

  #withValues(found: Fields, values: Fields = {}, { path, outer = {} }: GeneratorPosition): Fields {
    const params = this.#toTemplateParams(found);
    if (Object.keys(values).length === 0) return params;
    const rendered = this.#templates.fill(values, mergeMaps(params, outer), [...path, "values"]);
    return { ...params, ...this.#toTemplateParams({ values: toTextMap(rendered) }) };
  }
}

/** What tells a row from the others, and stays when its file is edited. */
function pickRowIdentity(params: Fields): Fields {
  const { path, server, name } = params;
  return { path, filename: params["path.filename"], server, name };
}

export function checkCount(rows: number, path: FieldPath): void {
  if (rows > MOST_ROWS)
    throw new AppSetError(path, `it gives more than ${MOST_ROWS.toLocaleString("en-US")} rows, which is the limit`);
}
