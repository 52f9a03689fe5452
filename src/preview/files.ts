/** What a preview says of the repository's files, sets and settings, beside the objects of its apps. */

import { posix } from "node:path";
import type { CheckFinding } from "../check/report.ts";
import type { RepoScan } from "../check/scan.ts";
import { truncateList } from "../core/errors.ts";
import { getTargetRevision } from "../core/revision.ts";
import type { AppRequests, Sides } from "./compare.ts";
import type { ChangedPaths } from "./inputs.ts";
import { isParent } from "./parents.ts";
import type { ChangedFiles } from "./predict.ts";
import type { PreviewFinding } from "./report.ts";
import { diffEncryptedFile } from "./secrets.ts";

/** What is wrong with the work tree's files, sets and settings, and was not on the base. */
export function findNewFindings(base: RepoScan, head: RepoScan, changed: ChangedPaths): PreviewFinding[] {
  const list = ({ findings, sets, settings }: RepoScan): (CheckFinding & { readonly subject?: string })[] => [
    ...findings.map((finding) => ({ ...finding, subject: finding.origin?.file })),
    ...settings.findings,
    ...sets.flatMap(({ set, findings, generated }) => {
      const subject = `ApplicationSet/${set.object.metadata.name}`;
      return findings.map((each) => ({
        ...each,
        message: `${subject}: ${each.message}`,
        subject: generated ? undefined : subject,
      }));
    }),
  ];
  // A file or a set that was broken stays the base's fault, whatever its error is now.
  const toId = ({ type, subject, message }: ReturnType<typeof list>[number]): string => `${type} ${subject ?? message}`;
  const known = new Set(list(base).map(toId));
  return list(head).flatMap((finding): PreviewFinding[] => {
    const { type, message, origin, subject } = finding;
    const isTouched =
      subject !== undefined &&
      changed.reach({ paths: [origin?.file ?? "."], isUnbounded: false, hasRemoteSource: false });
    if (known.has(toId(finding)) || type.startsWith("needs-"))
      return isTouched ? [{ type: "not-rendered", severity: "warning", message, origin }] : [];
    const fails = type === "broken" || subject !== undefined;
    return [{ type: fails ? "render-failed" : "note", severity: fails ? "failure" : "warning", message, origin }];
  });
}

export function listRemovedProjects(base: RepoScan, head: RepoScan): string[] {
  const kept = new Set(["default", ...head.settings.projects.map(({ name }) => name)]);
  // A parent that is broken prunes nothing.
  const isKnown = head.apps.every(
    ({ app, rendered }) => !rendered?.failure || !wasParent(base, app.object.metadata.name),
  );
  return isKnown ? base.settings.projects.flatMap(({ name }) => (kept.has(name) ? [] : name)) : [];
}

function wasParent({ apps }: RepoScan, name: string | undefined): boolean {
  return apps.some(({ app, rendered }) => app.object.metadata.name === name && isParent(rendered));
}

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
  for (const { member, head } of all) {
    const revisions = head ? files.listPinned(head).map(getTargetRevision) : [];
    if (!head || !member.base || revisions.length === 0) continue;
    if ((await files.isReached(head, { withPinned: true })) && !(await files.isReached(head)))
      names.push(`${member.name} (${[...new Set(revisions)].join(", ")})`);
  }
  const message = `These follow another revision, and so do not get the change to their files: ${truncateList(names, 20).join(", ")}.`;
  return names.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}
