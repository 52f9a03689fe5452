/** Moves a checkout on to another commit, in a time that follows what has changed and not the size of the repository. */
import { join, posix } from "node:path";
import type { Workspace } from "../../workspace/workspace.ts";
import { updateInventory } from "../inventory.ts";
import { confineLink } from "../source-dir.ts";
import { type ListedCheckout, MAX_TENANT_BYTES } from "./checkout.ts";
import { openGit } from "./client.ts";
import { FULL_COMMIT, parseListing, parseTreeChanges, type TreeChange, updateListing } from "./refs.ts";

/** Each commit leaves objects in the Git folder, and starting afresh is what drops them. */
const MAX_ADVANCES = 100;
/** How many changed files are named on a command line. */
const MAX_CHANGED_FILES = 500;

/** Whether a change has effects beyond its own path, or has a name that is not UTF-8. */
function needsWholeCheckout({ path, isSubmodule }: TreeChange): boolean {
  return isSubmodule || [".gitattributes", ".gitmodules"].includes(posix.basename(path)) || path.includes("\uFFFD");
}

/**
 * Gives a checkout of `commit` in the folder of `from`, which nobody may be reading. Undefined if Git cannot do that:
 * the folder is then in no known state, and a whole checkout says what is wrong. It throws for a link that leads out.
 */
export async function advanceCheckout(
  from: ListedCheckout,
  { repoURL, commit }: { readonly repoURL: string; readonly commit: string },
  workspace: Workspace,
): Promise<ListedCheckout | undefined> {
  const { root, revision, gitDir, advances = 0 } = from;
  if (!gitDir || advances >= MAX_ADVANCES || !FULL_COMMIT.test(commit) || from.listing.ids.size === 0) return undefined;
  const git = await openGit(repoURL, workspace, { GIT_DIR: gitDir, GIT_WORK_TREE: root, GIT_LITERAL_PATHSPECS: "1" });
  const run = async (...args: string[]): Promise<string | undefined> => {
    const { ok, stdout } = await git.attempt(args, root);
    return ok ? stdout : undefined;
  };
  // With its parent, Git checks only what is new in a commit. A render may have left files, as Kustomize does charts.
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=2"];
  const prepared = await Promise.all([
    run(...fetch, `--negotiation-tip=${revision}`, "--", "origin", `+${commit}:refs/heads/fetched`),
    run("clean", "--quiet", "-ffdx"),
  ]);
  if (prepared.includes(undefined)) return undefined;

  const diff = await run("diff-tree", "-r", "-t", "-z", "--no-renames", revision, commit);
  const changes = parseTreeChanges(diff ?? "");
  const written = changes.flatMap(({ path, id, isFolder }) => (id && !isFolder ? path : []));
  if (diff === undefined || written.length > MAX_CHANGED_FILES || changes.some(needsWholeCheckout)) return undefined;
  const sizes = written.length > 0 ? await run("ls-tree", "-z", "--long", commit, "--", ...written) : "";
  const listing = updateListing(from.listing, changes, parseListing(sizes ?? ""));
  if (sizes === undefined || listing.bytes > MAX_TENANT_BYTES || listing.ids.size === 0) return undefined;

  if ((await run("read-tree", "-m", "-u", revision, commit)) === undefined) return undefined;
  // Where a link leads depends on other files too.
  for (const link of listing.links) await confineLink(root, join(root, link));
  const gone = changes.flatMap(({ path, isFolder }) => (isFolder ? [] : path));
  const inventory = await updateInventory(from.inventory, gone, written);
  return inventory && { ...from, revision: commit.toLowerCase(), listing, inventory, advances: advances + 1 };
}
