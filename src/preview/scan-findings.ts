import type { CheckFinding } from "../check/report.ts";
import type { RepoScan } from "../check/scan.ts";
import { getText } from "../core/json.ts";
import type { ChangedPaths } from "./inputs.ts";
import { isParent } from "./parents.ts";
import type { PreviewFinding } from "./report.ts";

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
      changed.affects({ paths: [origin?.file ?? "."], isUnbounded: false, hasRemoteSource: false });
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

/** The projects that the work tree starts to name and does not declare, where the base declares all that it names. */
export function listUndeclaredProjects(base: RepoScan, head: RepoScan): string[] {
  const declared = new Set([base, head].flatMap(({ settings }) => settings.projects.map(({ name }) => name)));
  const list = ({ apps }: RepoScan): string[] =>
    apps
      .map(({ app }) => getText(app.object.spec, "project") || "default")
      .filter((name) => name !== "default" && !declared.has(name));
  return declared.size > 0 && list(base).length === 0 ? [...new Set(list(head))] : [];
}

function wasParent({ apps }: RepoScan, name: string | undefined): boolean {
  return apps.some(({ app, rendered }) => app.object.metadata.name === name && isParent(rendered));
}
