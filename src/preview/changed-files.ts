/** Which apps the changed files go into, and which of those files reach no app. */
import { posix } from "node:path";
import { truncateList } from "../core/errors.ts";
import { getTargetRevision } from "../core/revision.ts";
import type { AppRequests, Sides } from "./compare.ts";
import type { ChangedPaths } from "./inputs.ts";
import type { ChangedFiles } from "./predict.ts";
import type { PreviewFinding } from "./report.ts";
import { diffEncryptedFile } from "./secrets.ts";

/** The changed files that an app is rendered from, and which keys differ in those that are encrypted. */
export async function describeChangedFiles(
  requests: AppRequests,
  sides: Sides,
  changed: ChangedPaths,
): Promise<ChangedFiles> {
  const listOn = async (side: "base" | "head"): Promise<string[]> => {
    const [{ files }, request] = [sides[side], requests[side]];
    const inputs = request && (await files.listInputs(request));
    return files.texts.listFiles(inputs?.paths ?? []).filter((file) => changed.all.has(file));
  };
  const files = [...new Set([...(await listOn("base")), ...(await listOn("head"))])].sort();
  const diffs = (requests.base && requests.head ? files : []).map(async (file) =>
    diffEncryptedFile(file, await sides.base.files.texts.read(file), await sides.head.files.texts.read(file)),
  );
  return { files, encryptedFiles: (await Promise.all(diffs)).flatMap((each) => each ?? []) };
}

const MANIFEST = /^(?:kind|resources):/m;

/** Names the changed manifests and templates that no app reads. Their Application may be kept elsewhere. */
export async function describeUnread(
  all: readonly AppRequests[],
  sides: Sides,
  changed: ChangedPaths,
): Promise<PreviewFinding[]> {
  const { files, scan } = sides.head;
  const lists = await Promise.all(
    all.flatMap(({ head }) => (head ? files.listInputs(head, { withPinned: true }) : [])),
  );
  if (lists.some(({ isUnbounded }) => isUnbounded)) return [];
  const read = new Set([
    ...files.texts.listFiles([...new Set(lists.flatMap(({ paths }) => paths))]),
    ...files.texts.listFiles(scan.roots.flatMap(({ rendered }) => rendered?.output?.read ?? [])),
    ...[...scan.argoObjects, ...scan.findings].map(({ origin }) => origin?.file),
  ]);
  const unread: string[] = [];
  for (const file of files.texts.listFiles([files.scope]).filter((each) => changed.all.has(each) && !read.has(each))) {
    const isInChart = files.texts.listFiles([posix.join(posix.dirname(file), "Chart.yaml")]).length > 0;
    if (/\.ya?ml$/.test(file) && (isInChart || MANIFEST.test((await files.texts.read(file)) ?? ""))) unread.push(file);
  }
  const message = `No Application in this repository reads these changed files: ${truncateList(unread).join(", ")}.`;
  return unread.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}

/** Names the apps whose files change, and that stay as they are since they follow another revision. */
export async function describePinned(
  all: readonly AppRequests[],
  { head: { files } }: Sides,
): Promise<PreviewFinding[]> {
  const names: string[] = [];
  for (const { member, base, head } of all) {
    const revisions = head ? files.listPinned(head).map(getTargetRevision) : [];
    if (!head || !base || revisions.length === 0) continue;
    // One that the change points at another revision gets that one's files, and the report shows how they differ.
    if (revisions.join() !== files.listPinned(base).map(getTargetRevision).join()) continue;
    if ((await files.isReached(head, { withPinned: true })) && !(await files.isReached(head)))
      names.push(`${member.name} (${[...new Set(revisions)].join(", ")})`);
  }
  const message = `These follow another revision, and so do not get the change to their files: ${truncateList(names, 20).join(", ")}.`;
  return names.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}
