/** Turns the flags that choose other revisions, or a local folder, into a call's options. */
import { FairleadError, readPlugins, type SourceOverrides } from "../../../index.ts";

export interface SourceOverrideFlags {
  readonly revision?: string;
  readonly revisions?: readonly string[];
  readonly sourcePositions?: readonly number[];
  readonly sourceNames?: readonly string[];
  readonly local?: string;
  readonly localRepoRoot?: string;
  readonly plugin?: readonly string[];
}

export async function readSourceOverrides(flags: SourceOverrideFlags): Promise<SourceOverrides> {
  const { revision, revisions = [], local: path, localRepoRoot: repoRoot } = flags;
  const sources: readonly (string | number)[] = flags.sourcePositions ?? flags.sourceNames ?? [];
  if (repoRoot !== undefined && path === undefined)
    throw new FairleadError("input", "--local-repo-root needs --local.");
  if (path === undefined ? sources.length !== revisions.length : sources.length > 1) {
    const subject = path === undefined ? "Each --revisions needs one" : "--local takes at most one";
    throw new FairleadError("input", `${subject} of --source-positions or --source-names.`);
  }
  const plugins = flags.plugin && (await readPlugins(flags.plugin));
  if (path !== undefined) return { plugins, local: { path, repoRoot, source: sources[0] } };
  return {
    plugins,
    revision,
    revisions: sources.map((source, index) => ({ source, revision: revisions[index] ?? "" })),
  };
}
