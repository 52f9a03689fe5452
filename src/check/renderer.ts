/** Renders sources as the controller would, with the work tree for every revision of its own repository. */
import { relative } from "node:path";
import pLimit from "p-limit";
import { ANNOTATIONS } from "../application/names.ts";
import { merge } from "../controller/sources/merge.ts";
import { type Origin, originsOf } from "../controller/sources/origins.ts";
import { Workshop } from "../controller/sources/workshop.ts";
import { MINUTE } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import { digestOf } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { fetchSource } from "../source/render/fetch.ts";
import { parsePatches } from "../source/render/helm/patch-list.ts";
import type { Place } from "../source/render/place.ts";
import type { Environment } from "../source/render/program.ts";
import { renderChecked, within } from "../source/render/render.ts";
import type { Source } from "../source/render/source.ts";
import { withoutCredentials } from "../source/render/url.ts";
import { Workspace } from "../source/render/workspace.ts";
import type { Addresses } from "./addresses.ts";
import type { Finding } from "./report.ts";
import { copyAsCheckedOut, type WorkTree } from "./work-tree.ts";

export interface Order {
  readonly name: string;
  readonly namespace: string;
  readonly project: string;
  readonly sources: readonly Source[];
  readonly kustomizeBuildOptions: readonly string[];
  /** The annotation `fairlead.dev/patches`, not yet checked. */
  readonly patches?: string;
}

export interface Output {
  readonly manifests: readonly Manifest[];
  /** The files and folders of the work tree that went into it. */
  readonly read: readonly string[];
  readonly repeated: readonly string[];
}

export type Rendering = Output | { readonly failure: Finding };

type IsOwn = Addresses["isOwn"];

/** Stands for the commit, as in `$ARGOCD_APP_REVISION`. */
const REVISION = "HEAD";
const AT_ONCE = 8;
const UNRESTRICTED = { forbids: () => undefined, credentialsFor: () => undefined };

/** A schema or a plugin's config can name a URL that no survey finds. Nothing listens on port 0, so it fails at once. */
const DEAD_END = "http://127.0.0.1:0";
const STOPPED_REQUEST = /"(https?:[^"]+)": proxyconnect/;

function offlineEnvironment(): Environment {
  return { PATH: process.env.PATH, HTTP_PROXY: DEAD_END, HTTPS_PROXY: DEAD_END, http_proxy: DEAD_END };
}

export function needsNetwork(url: string): Finding {
  return { type: "needs-network", message: `It needs ${withoutCredentials(url)}.` };
}

export class Renderer {
  readonly #work: WorkTree;
  readonly #signal: AbortSignal;
  readonly #mayFetch: boolean;
  readonly #workshop = new Workshop({ allowLocalRepos: true, timeLimit: 5 * MINUTE });
  readonly #limit = pLimit(AT_ONCE);
  readonly #made = new Map<string, Promise<Rendering>>();
  #root: Promise<string> | undefined;

  constructor(work: WorkTree, { mayFetch, signal }: { readonly mayFetch: boolean; readonly signal: AbortSignal }) {
    this.#work = work;
    this.#signal = signal;
    this.#mayFetch = mayFetch;
  }

  /** The same order is rendered once. */
  render(order: Order, isOwn: IsOwn): Promise<Rendering> {
    const key = digestOf(order);
    const rendering = this.#made.get(key) ?? this.#limit(() => this.#attempt(order, isOwn));
    this.#made.set(key, rendering);
    return rendering;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#made.values());
    this.#workshop.close();
  }

  async #attempt(order: Order, isOwn: IsOwn): Promise<Rendering> {
    let refused: string | undefined;
    const fetches = (url: string): void => {
      if (this.#mayFetch) return;
      refused ??= url;
      throw new FairleadError("input", "It needs the network.");
    };
    try {
      // Fetching is done as the user, whose logins reach private repositories. Rendering has none of theirs.
      return await within(new Workspace({ name: "", namespace: "", signal: this.#signal }), async (own) => {
        const places = new Map<Origin, Required<Place>>();
        for (const origin of originsOf({ ...order, repositories: UNRESTRICTED }, true)) {
          const isLocal = !origin.isChart && isOwn(origin.source.repoURL);
          if (!isLocal) fetches(origin.source.repoURL);
          places.set(
            origin,
            isLocal ? await this.#ownPlace() : ((await fetchSource(origin.source, own)) as Required<Place>),
          );
        }
        return this.#render(order, places, fetches);
      });
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      const message = error.message.replace(/^\S+ has no (.*) at HEAD\.$/, "The repository has no $1.");
      refused ??= this.#mayFetch ? undefined : STOPPED_REQUEST.exec(message)?.[1];
      return { failure: refused ? needsNetwork(refused) : { type: "broken", message } };
    }
  }

  async #ownPlace(): Promise<Required<Place>> {
    if (this.#work.flaw) throw new FairleadError("input", this.#work.flaw);
    const root = await this.#ownRoot();
    return { root, path: root, revision: REVISION };
  }

  /** The work tree itself, unless it has files that would not reach the controller. */
  #ownRoot(): Promise<string> {
    const copy = async (): Promise<string> => {
      const folder = await this.#workshop.newFolder();
      await copyAsCheckedOut(this.#work, folder);
      return folder;
    };
    this.#root ??= this.#work.ignored.length > 0 ? copy() : Promise.resolve(this.#work.root);
    return this.#root;
  }

  async #render(order: Order, places: ReadonlyMap<Origin, Required<Place>>, fetches: (url: string) => void) {
    const origins = [...places.keys()];
    const read: string[] = [];
    const root = await this.#ownRoot();
    const reads = (path: string): void => void read.push(relative(root, path) || ".");
    const access = {
      ...UNRESTRICTED,
      witness: { reads, fetches, roams: () => {} },
      placeOf: (source: Source) => [...places].find(([origin]) => origin.source === source)?.[1],
    };
    const env = this.#mayFetch ? undefined : offlineEnvironment();
    const patches = parsePatches(order.patches ?? "", ANNOTATIONS.patches);
    const context = { ...order, env, patches, sources: origins.map(({ source }) => source), signal: this.#signal };
    const bySource: Manifest[][] = [];
    for (const origin of origins) {
      const work = (workspace: Workspace) => renderChecked(origin.source, workspace);
      bySource.push((await this.#workshop.render(origin, context, access, work)).manifests);
    }
    return { ...merge(bySource, order.namespace), read };
  }
}
