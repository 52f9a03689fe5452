import { digestOf } from "../../resource/json.ts";
import { renderChecked, type Typed } from "../../source/render/render.ts";
import type { Source } from "../../source/render/source.ts";
import type { Log } from "../log.ts";
import { merge } from "./merge.ts";
import type { Desired, Recipe } from "./sources.ts";
import type { Pinned, Refresh, Stock } from "./stock.ts";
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

/** One rendering of a recipe, which holds its files until `life` aborts. */
export class Rendering {
  readonly desired: Promise<Desired>;
  /** Digests of what it has asked of the recipe on the way: about the repositories that its files name, and the cluster. */
  readonly #repositories = new Map<string, string>();
  #capabilities: string | undefined;

  constructor(recipe: Recipe, pinned: readonly Pinned[], means: Means, life: AbortSignal, refresh?: Refresh) {
    this.desired = this.#render(recipe, pinned, means, life, refresh);
  }

  /** Whether this recipe answers those questions in the same way. */
  async holdsFor(recipe: Recipe): Promise<boolean> {
    if ([...this.#repositories].some(([url, digest]) => accessDigest(recipe, url) !== digest)) return false;
    if (this.#capabilities === undefined) return true;
    // A cluster that does not answer has not changed.
    return (await recipe.capabilities().then(digestOf, () => this.#capabilities)) === this.#capabilities;
  }

  async #render(recipe: Recipe, pinned: readonly Pinned[], means: Means, signal: AbortSignal, refresh?: Refresh) {
    const { name, namespace, project, config } = recipe;
    const files = await Promise.all(pinned.map((each) => means.stock.filesOf(each, signal, refresh)));
    const sources: readonly Source[] = pinned.map(({ origin }) => origin.source);
    const access = { ...this.#noting(recipe), placeOf: (source: Source) => files[sources.indexOf(source)] };
    const context = {
      ...{ name, namespace, project, sources, signal },
      kustomizeBuildOptions: config.kustomizeBuildOptions,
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
    return {
      ...merge(
        rendered.map(({ manifests }) => manifests),
        namespace,
      ),
      revisions: files.map(({ revision }) => revision),
      types: rendered.map(({ type }) => type),
    };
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
