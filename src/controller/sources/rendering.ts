import { ANNOTATIONS } from "../../application/names.ts";
import { digestOf } from "../../resource/json.ts";
import { rendersOf } from "../../resource/release.ts";
import { parsePatches } from "../../source/render/helm/patch-list.ts";
import { renderChecked, type Typed } from "../../source/render/render.ts";
import type { Source } from "../../source/render/source.ts";
import type { Log } from "../log.ts";
import { Footprint, isTouched } from "./footprint.ts";
import { merge } from "./merge.ts";
import type { Desired, Recipe } from "./sources.ts";
import type { Files, Pinned, Refresh, Stock } from "./stock.ts";
import type { Workshop } from "./workshop.ts";

/** What all readers have in common. */
export interface Means {
  readonly stock: Stock;
  readonly workshop: Workshop;
  readonly log: Log;
  readonly allowLocalRepos: boolean;
  readonly pollEvery?: number;
  /** Aborts when the sources are closed. */
  readonly life: AbortSignal;
}

export interface Occasion {
  readonly refresh?: Refresh;
  /** Of the same recipe at other revisions. Its manifests stand if nothing that they came from has changed. */
  readonly earlier?: Rendering;
}

interface Outcome {
  readonly desired: Desired;
  readonly files: readonly Files[];
  readonly footprint: Footprint;
}

/** One rendering of a recipe, which holds its files until `life` aborts. */
export class Rendering {
  readonly desired: Promise<Desired>;
  /** Digests of what it has asked of the recipe on the way: about the repositories that its files name, and the cluster. */
  #repositories = new Map<string, string>();
  #capabilities: string | undefined;
  #outcome: Outcome | undefined;

  constructor(recipe: Recipe, pinned: readonly Pinned[], means: Means, life: AbortSignal, occasion: Occasion) {
    this.desired = this.#make(recipe, pinned, means, life, occasion);
  }

  /** Whether this recipe answers those questions in the same way. */
  async holdsFor(recipe: Recipe): Promise<boolean> {
    if ([...this.#repositories].some(([url, digest]) => accessDigest(recipe, url) !== digest)) return false;
    if (this.#capabilities === undefined) return true;
    // A cluster that does not answer has not changed.
    if ((await recipe.capabilities().then(digestOf, () => this.#capabilities)) !== this.#capabilities) return false;
    const renders = rendersOf(this.#outcome?.desired.manifests ?? []);
    return renders.length === 0 || ((await recipe.verifyRenders?.(renders).catch(() => true)) ?? true);
  }

  async #make(
    recipe: Recipe,
    pinned: readonly Pinned[],
    means: Means,
    signal: AbortSignal,
    { refresh, earlier }: Occasion,
  ) {
    const files = await Promise.all(pinned.map((each) => means.stock.filesOf(each, signal, refresh)));
    const inherited = earlier && (await this.#inherit(earlier, recipe, files));
    const render = (whole: readonly Files[]) => this.#render(recipe, pinned, whole, means, signal);
    this.#outcome = inherited ?? (await means.stock.readWhole(pinned, signal, refresh, render));
    return this.#outcome.desired;
  }

  async #inherit(earlier: Rendering, recipe: Recipe, files: readonly Files[]): Promise<Outcome | undefined> {
    const outcome = earlier.#outcome;
    if (!outcome || isTouched(outcome.footprint, recipe, outcome.files, files)) return undefined;
    if (!(await earlier.holdsFor(recipe))) return undefined;
    this.#repositories = earlier.#repositories;
    this.#capabilities = earlier.#capabilities;
    return { ...outcome, files, desired: { ...outcome.desired, revisions: files.map(({ revision }) => revision) } };
  }

  async #render(recipe: Recipe, pinned: readonly Pinned[], files: readonly Files[], means: Means, signal: AbortSignal) {
    const { name, namespace, project, config } = recipe;
    const footprint = new Footprint(files);
    const sources: readonly Source[] = pinned.map(({ origin }) => origin.source);
    const access = {
      ...this.#noting(recipe),
      witness: footprint,
      placeOf: (source: Source) => files[sources.indexOf(source)],
    };
    const context = {
      ...{ name, namespace, project, sources, signal, ...recipe.releaseOptions },
      kustomizeBuildOptions: config.kustomizeBuildOptions,
      patches: parsePatches(recipe.patches ?? "", ANNOTATIONS.patches),
      onWarning: (message: string) => means.log({ level: "info", message, application: recipe.application }),
      capabilities: async () => {
        const capabilities = await recipe.capabilities();
        this.#capabilities = digestOf(capabilities);
        return capabilities;
      },
    };
    const rendered: Typed[] = [];
    for (const { origin } of pinned) {
      rendered.push(await means.workshop.render(origin, context, access, (each) => renderChecked(origin.source, each)));
    }
    const desired = {
      ...merge(
        rendered.map(({ manifests }) => manifests),
        namespace,
      ),
      revisions: files.map(({ revision }) => revision),
      types: rendered.map(({ type }) => type),
    };
    return { desired, files, footprint };
  }

  #noting(recipe: Recipe): Recipe["repositories"] {
    const noted = (url: string) => {
      this.#repositories.set(url, accessDigest(recipe, url));
      return recipe.repositories;
    };
    return { forbids: (url) => noted(url).forbids(url), credentialsFor: (url) => noted(url).credentialsFor(url) };
  }
}

function accessDigest({ repositories }: Recipe, url: string): string {
  return digestOf([repositories.forbids(url), repositories.credentialsFor(url)]);
}
