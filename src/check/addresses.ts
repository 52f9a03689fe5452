/** Which of the addresses that Applications name are the repository at hand. Pure. */
import { posix } from "node:path";
import { addressOf } from "../controller/settings/repository-url.ts";
import { groupBy } from "../resource/group.ts";
import { at, isFields, textAt } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { textsUnder } from "../source/render/go-fields.ts";
import { withoutCredentials } from "../source/render/url.ts";
import { foldersIn } from "../source/tree.ts";
import { pathspecMatcher } from "../source/tree-patterns.ts";
import type { WorkTree } from "./work-tree.ts";

export interface Addresses {
  isOwn(url: string): boolean;
  /** The one that was taken for its own on the evidence of its paths. */
  readonly guessed?: string;
}

interface Use {
  readonly url: string;
  /** It may be a generator's pattern. */
  readonly path: string;
}

/** The same over SSH and HTTPS. */
function keyOf(url: string): string {
  return (addressOf(url) ?? url).replace(/^\w+:\/\//, "").replace(/^[^/]*@/, "");
}

export function addressesOf(work: WorkTree, given: readonly string[], manifests: readonly Manifest[]): Addresses {
  const known = new Set([work.root, ...work.remotes, ...given].map(keyOf));
  const uses = manifests.flatMap(({ object }) => usesIn(object.spec));
  const isSettled = given.length > 0 || uses.some(({ url }) => known.has(keyOf(url)));
  // A fork, an unpacked archive and a mirror inside the cluster all go by another address.
  const guessed = isSettled ? undefined : likeliest(uses, work);
  if (guessed) known.add(keyOf(guessed));
  return { isOwn: (url) => known.has(keyOf(url)), guessed: guessed && withoutCredentials(guessed) };
}

/** In sources and in Git generators, however deep. */
function usesIn(value: unknown): Use[] {
  if (Array.isArray(value)) return value.flatMap(usesIn);
  if (!isFields(value)) return [];
  const url = textAt(value, "repoURL");
  if (!url) return Object.values(value).flatMap(usesIn);
  const paths = textsUnder([value, at(value, "directories"), at(value, "files")], ["path"]);
  return paths.filter((path) => !`${url}${path}`.includes("{{")).map((path) => ({ url, path }));
}

/** Most of the paths that are asked of it must be here. */
function likeliest(uses: readonly Use[], { tree, root }: WorkTree): string | undefined {
  const isHere = ({ url, path }: Use): boolean =>
    posix.join(".", path, ".") === "."
      ? posix.basename(keyOf(url)) === posix.basename(root).toLowerCase()
      : [foldersIn(tree), tree.files].some((paths) => paths.some(pathspecMatcher(posix.join(".", path))));
  const scored = [...groupBy(uses, ({ url }) => keyOf(url)).values()].map((all) => ({ all, here: all.filter(isHere) }));
  const plausible = scored.filter(({ all, here }) => here.length > all.length / 2);
  return plausible.sort((a, b) => b.here.length - a.here.length)[0]?.here[0]?.url;
}
