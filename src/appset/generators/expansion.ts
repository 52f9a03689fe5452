import { SECOND } from "../../resource/duration.ts";
import { at, digestOf, type Fields, fieldsAt, listAt, type Path } from "../../resource/json.ts";
import { selects } from "../../resource/selector.ts";
import { formatPath } from "../../source/objects.ts";
import { blamed, inField, SetError } from "../problem.ts";
import { checked, type Generator, generatorsIn, type Options, SELECTOR } from "../spec.ts";
import type { Templates } from "../template/templates.ts";
import { flattened, merged, textMap } from "../template/values.ts";
import type { World } from "../world.ts";
import { clusterParams } from "./clusters.ts";
import { byMergeKey, crossed, overridden, type Row } from "./combining.ts";
import { checkGit, gitParams } from "./git.ts";
import { elementsIn } from "./list.ts";

const MOST_ROWS = 10_000;
const STEPS_A_ROW = 25;

/** Where a generator stands. */
interface Seat {
  readonly path: Path;
  /** In the second generator of a matrix: the row of the first, which its own fields may use. */
  readonly outer?: Fields;
}

/** Finds, with nothing fetched, what is wrong with an item of `generators` and those inside it. */
export function checkGenerators(item: Fields, path: Path): void {
  checked(SELECTOR, item.selector ?? {}, [...path, "selector"]);
  for (const { kind, options } of generatorsIn(item, path)) {
    const here = [...path, kind];
    if (kind === "git") inField(here, () => checkGit(options));
    if (kind !== "matrix" && kind !== "merge") continue;
    const { length } = options.generators;
    if (kind === "matrix" && length !== 2) throw new SetError(here, `it takes two generators, and has ${length}`);
    if (kind === "merge" && (length < 2 || options.mergeKeys.length === 0)) {
      throw new SetError(here, "it takes two generators or more, and at least one of mergeKeys");
    }
    for (const [index, inner] of options.generators.entries()) checkGenerators(inner, [...here, "generators", index]);
  }
}

/** One run of a set's generators. */
export class Expansion {
  /** The field of each generator that gave nothing, by its id. */
  readonly barren = new Map<string, string>();
  readonly fruitful = new Set<string>();
  /** What each Git generator has found, by what it sought. A matrix often seeks the same for every row. */
  readonly #found = new Map<string, readonly Fields[]>();
  readonly #world: World;
  readonly #templates: Templates;

  constructor(world: World, templates: Templates) {
    this.#world = world;
    this.#templates = templates;
  }

  /** `item` has the generator, and its selector. */
  async rowsOf(generator: Generator, item: Fields, { path: itemPath, outer }: Seat): Promise<Row[]> {
    const seat = { path: [...itemPath, generator.kind], outer };
    const selector = this.#filled(item.selector, { path: [...itemPath, "selector"], outer });
    const all = await this.#unselected(generator, seat).catch((error) => Promise.reject(blamed(seat.path, error)));
    inField(seat.path, () => this.#templates.budget.spend(all.length * STEPS_A_ROW));
    const rows = selector ? all.filter(({ params }) => selects(selector, flattened(params))) : all;
    const id = this.#idOf(generator, seat, selector);
    if (rows.length === 0) this.barren.set(id, formatPath(seat.path));
    else this.fruitful.add(id);
    return rows.map(({ params, lineage }) => ({ params, lineage: [id, ...lineage] }));
  }

  /** Its position and what it reads, so one that reads something else for each row of a matrix is several. */
  #idOf({ kind, options }: Generator, seat: Seat, selector: unknown): string {
    const position = seat.path.filter((step) => typeof step === "number").join(".");
    const reads = kind === "git" || kind === "clusters" ? this.#sought(options, seat) : identityOf(seat.outer ?? {});
    // Exclusions come and go, and each new id is a write of every Application.
    const { directories, files, ...rest } = fieldsAt(reads);
    const patterns = [directories, files].map((all) => listAt(all).filter((each) => !at(each, "exclude")));
    return `${position}@${digestOf([kind, rest, patterns, selector]).slice(0, 8)}`;
  }

  async #unselected(generator: Generator, seat: Seat): Promise<Row[]> {
    const { kind, options } = generator;
    if (kind === "matrix") return this.#matrix(options, seat);
    if (kind === "merge") return this.#merge(options, seat);
    const elements = await this.#elements(generator, seat);
    checkCount(elements.length, seat.path);
    return elements.map((params) => ({ params, lineage: [] }));
  }

  async #elements({ kind, options }: Generator, seat: Seat): Promise<Fields[]> {
    if (kind === "list") return this.#listed(options, seat).map((each) => this.#shaped(each));
    if (kind === "clusters") {
      const clusters = clusterParams(this.#world.clusters(), this.#sought(options, seat).selector);
      const each = clusters.map((params) => this.#withValues(params, options.values, seat));
      return options.flatList ? [{ clusters: each }] : each;
    }
    if (kind !== "git") return [];
    const found = await this.#inGit(this.#sought(options, seat));
    return found.map((params) => this.#withValues(params, options.values, seat));
  }

  async #inGit(git: Options<"git">): Promise<readonly Fields[]> {
    const key = digestOf(git);
    const known = this.#found.get(key);
    if (known) return known;
    const { isGo, budget } = this.#templates;
    const pollEvery = git.requeueAfterSeconds === undefined ? undefined : git.requeueAfterSeconds * SECOND;
    const tree = await this.#world.tree({ repoURL: git.repoURL, revision: git.revision || "HEAD", pollEvery });
    const found = await gitParams(git, tree, { isGo, budget, hasStrictGlobs: this.#world.hasStrictGlobs });
    this.#found.set(key, found);
    return found;
  }

  #listed({ elements, elementsYaml }: Options<"list">, { path, outer }: Seat): Fields[] {
    const given = this.#filled(elements, { path: [...path, "elements"], outer });
    if (!elementsYaml) return given;
    const document = this.#templates.yaml(elementsYaml, outer, [...path, "elementsYaml"]);
    return [...given, ...elementsIn(document ?? [], "elementsYaml")];
  }

  async #matrix({ generators: [first = {}, second = {}] }: Options<"matrix">, { path, outer }: Seat): Promise<Row[]> {
    const rows: Row[] = [];
    for (const a of await this.#inner(first, { path: [...path, "generators", 0], outer })) {
      const seat = { path: [...path, "generators", 1], outer: merged(a.params, outer ?? {}) };
      for (const b of await this.#inner(second, seat)) rows.push(crossed(a, b, this.#templates.isGo));
      checkCount(rows.length, path);
    }
    return rows;
  }

  async #merge({ generators, mergeKeys }: Options<"merge">, seat: Seat): Promise<Row[]> {
    const keyed: Map<string, Row>[] = [];
    for (const [index, item] of generators.entries()) {
      const path = [...seat.path, "generators", index];
      const rows = await this.#inner(item, { ...seat, path });
      keyed.push(inField(path, () => byMergeKey(rows, mergeKeys)));
    }
    return overridden(keyed);
  }

  #inner(item: Fields, seat: Seat): Promise<Row[]> {
    const [generator, other] = generatorsIn(item, seat.path);
    if (!generator || other) throw new SetError(seat.path, "it names two generators. Start each with a - of its own");
    return this.rowsOf(generator, item, seat);
  }

  #filled<T>(value: T, { path, outer }: Seat): T {
    return outer ? this.#templates.fill(value, outer, path) : value;
  }

  /** The options that say what to read. The rest are rendered later, and must not be rendered twice. */
  #sought<T extends Options<"git" | "clusters">>(options: T, seat: Seat): T {
    return this.#filled({ ...options, values: undefined, template: undefined }, seat);
  }

  #shaped(params: Fields): Fields {
    return this.#templates.isGo ? params : flattened(params);
  }

  #withValues(found: Fields, values: Fields = {}, { path, outer = {} }: Seat): Fields {
    const params = this.#shaped(found);
    if (Object.keys(values).length === 0) return params;
    const rendered = this.#templates.fill(values, merged(params, outer), [...path, "values"]);
    return { ...params, ...this.#shaped({ values: textMap(rendered) }) };
  }
}

/** What tells a row from the others, and stays when its file is edited. */
function identityOf(params: Fields): Fields {
  const { path, server, name } = params;
  return { path, filename: params["path.filename"], server, name };
}

export function checkCount(rows: number, path: Path): void {
  if (rows > MOST_ROWS)
    throw new SetError(path, `it gives more than ${MOST_ROWS.toLocaleString("en-US")} rows, which is the limit`);
}
