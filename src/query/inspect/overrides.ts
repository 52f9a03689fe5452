/** Puts other revisions, or a local folder, in the place of an Application's sources. */
import { FairleadError } from "../../core/errors.ts";
import { getTargetRevision } from "../../core/revision.ts";
import { isChartSource } from "../../source/fetch/fetch.ts";
import type { Source } from "../../source/source.ts";
import { toRepoIdentity } from "../../source/url.ts";
import type { SourceOverrides } from "./options.ts";

const createInputError = (message: string) => new FairleadError("input", message);

/** The index of the source with this name, or at this position. */
function findSource(sources: readonly Source[], wanted: string | number): number {
  const index = sources.findIndex(({ name }, at) => wanted === name || wanted === at + 1);
  if (index >= 0) return index;
  if (typeof wanted === "number") {
    throw createInputError(`There is no source at position ${wanted}. They go from 1 to ${sources.length}.`);
  }
  const names = sources.flatMap(({ name }) => name || []).join(", ");
  throw createInputError(`There is no source named ${wanted}. ${names ? `There are ${names}` : "None has a name"}.`);
}

export function overrideRevisions(sources: readonly Source[], { revision, revisions = [] }: SourceOverrides): Source[] {
  if (revision !== undefined && sources.length > 1) {
    throw createInputError(`The Application has ${sources.length} sources. Say which one each revision is for.`);
  }
  const all = revision === undefined ? revisions : [{ source: 1, revision }, ...revisions];
  if (all.some((each) => !each.revision)) throw createInputError("A revision cannot be empty.");
  const byIndex = new Map(all.map((each) => [findSource(sources, each.source), each.revision]));
  if (byIndex.size < all.length) throw createInputError("A source has been given more than one revision.");
  return sources.map((source, index) =>
    byIndex.has(index) ? { ...source, targetRevision: byIndex.get(index) } : source,
  );
}

function chooseLocalSource(sources: readonly Source[]): number {
  const inGit = sources.filter((source) => !isChartSource(source));
  const [only] = [sources, inGit.filter(({ path }) => path), inGit].find(({ length }) => length === 1) ?? [];
  if (only) return sources.indexOf(only);
  throw createInputError(`The Application has ${sources.length} sources. Say which one the local folder is for.`);
}

/**
 * The sources with a folder, given from its repository's root, in the place of one. `local` has the indexes of all that
 * are then read from this machine: that one, and those of the same repository and revision.
 */
export function overrideFolder(
  sources: readonly Source[],
  path: string,
  wanted?: string | number,
): { sources: Source[]; local: number[] } {
  const index = wanted === undefined ? chooseLocalSource(sources) : findSource(sources, wanted);
  const keys = sources.map((source, at) =>
    isChartSource(source) ? at : `${toRepoIdentity(source.repoURL ?? "")} ${getTargetRevision(source)}`,
  );
  const replace = (source: Source): Source => {
    if (isChartSource(source)) return { ...source, chart: undefined, targetRevision: undefined, path };
    // A source that only lends value files has no folder of its own.
    return source.path || !source.ref ? { ...source, path } : source;
  };
  return {
    sources: sources.map((source, at) => (at === index ? replace(source) : source)),
    local: keys.flatMap((key, at) => (key === keys[index] ? at : [])),
  };
}
