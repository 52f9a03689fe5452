/** The first part of a preview: what matters, with each thing said once for all the apps that it holds for. */

import { groupBy } from "../../../../core/collections.ts";
import { truncateList } from "../../../../core/errors.ts";
import { formatCount } from "../../../../core/wording.ts";
import {
  type ApplicationPreview,
  type ControllerName,
  formatOrigin,
  formatRef,
  type ImageChange,
  type ObjectChange,
  type PreviewDestination,
  type PreviewFinding,
  type PreviewReport,
} from "../../../../index.ts";
import { tally } from "../line.ts";
import { groupAlike } from "./groups.ts";
import { describeLosses, hasLosses } from "./losses.ts";

/** One thing that a preview says. Its sign is that of a diff: added, removed, changed or neither. */
export interface PreviewEntry {
  readonly sign: "+" | "-" | "!" | " ";
  readonly text: string;
  readonly details: readonly string[];
}

export interface PreviewSection {
  readonly heading: string;
  readonly entries: readonly PreviewEntry[];
}

type Describe = (app: ApplicationPreview) => readonly string[];

export const formatNames = (names: readonly string[]): string => [...new Set(names)].join(", ");

function formatObjects(objects: readonly Pick<ObjectChange, "ref">[], { destination }: ApplicationPreview): string {
  return truncateList(
    objects.map(({ ref }) => formatRef(ref, destination.namespace)),
    30,
  ).join(", ");
}

/** An entry for each text, with the apps that have it. */
function groupByText({ applications }: PreviewReport, sign: PreviewEntry["sign"], describe: Describe): PreviewEntry[] {
  const all = applications.flatMap((app) => [...new Set(describe(app))].map((text) => ({ text, app: app.name })));
  return groupAlike(all).map(({ text, members }) => {
    const [first = "", ...rest] = text.split("\n");
    const names = members.map(({ app }) => app);
    if (names.length === 1) return { sign, text: `${names[0]}: ${first}`, details: rest };
    return { sign, text: first, details: [...rest, `in ${names.length} apps: ${formatNames(names)}`] };
  });
}

const CONTROLLERS: Readonly<Record<ControllerName, string>> = { argocd: "Argo CD", fairlead: "Fairlead" };

function formatFinding({ message, origin, type, onlyUnder }: PreviewFinding): string {
  const isPlaced = origin && type !== "not-rendered" && !message.includes(origin.file);
  const text = onlyUnder && type !== "data-loss" ? `Under ${CONTROLLERS[onlyUnder]}: ${message}` : message;
  return isPlaced ? `${text}\nat ${formatOrigin(origin)}` : text;
}

function listFindings(
  report: PreviewReport,
  sign: PreviewEntry["sign"],
  isWanted: (finding: PreviewFinding) => boolean,
) {
  const general = report.findings.filter(isWanted).map((finding): PreviewEntry => {
    const [text = "", ...details] = formatFinding(finding).split("\n");
    return { sign, text, details };
  });
  // Where nothing is rendered, the files are all that a reviewer has to go by.
  const describe: Describe = ({ findings, files }) =>
    findings.filter(isWanted).map((finding) => {
      const hasFiles = finding.type === "not-rendered" && files.length > 0;
      return formatFinding(finding) + (hasFiles ? `\nchanged: ${truncateList(files, 5).join(", ")}` : "");
    });
  return [...general, ...groupByText(report, sign, describe)];
}

function formatDestination({ cluster, namespace }: PreviewDestination): string {
  return namespace ? `${namespace} on ${cluster}` : cluster;
}

const selectObjects = ({ objects }: ApplicationPreview, ...actions: ObjectChange["action"][]): ObjectChange[] =>
  objects.filter(({ action }) => actions.includes(action));

/** Says so of what holds only under Fairlead. */
const qualify = ({ underArgoCd }: ObjectChange): string => (underArgoCd ? " (under Fairlead)" : "");

function describeKept(app: ApplicationPreview, verb: string): string[] {
  const byReason = groupBy(selectObjects(app, "keep"), (each) => `${qualify(each)}, as ${each.reason}`);
  return Array.from(byReason, ([reason, some]) => `${verb}${formatObjects(some, app)}${reason}`);
}

function describeHandovers(app: ApplicationPreview): string[] {
  const caveat = ({ underArgoCd }: ObjectChange): string => (underArgoCd ? ", unless Argo CD deletes first" : "");
  const byOwner = groupBy(selectObjects(app, "move"), (each) => `${each.movedTo}${caveat(each)}`);
  return Array.from(byOwner, ([owner, some]) => `hands ${formatObjects(some, app)} over to ${owner}`);
}

function describeDeletion(app: ApplicationPreview): PreviewEntry {
  const { name, destination, manualReason, cascades, objects } = app;
  const deleted = selectObjects(app, "delete");
  const isUnknown = objects.length === 0 && app.findings.length > 0;
  const unknown = cascades ? "deletes all its objects, which are not known here" : "leaves its objects running";
  return {
    sign: "-",
    text: `${name} is deleted (${formatDestination(destination)})`,
    details: [
      ...(manualReason
        ? [`but not by itself${app.isKeptOnlyByFairlead ? " under Fairlead" : ""}, as ${manualReason}`]
        : []),
      ...(isUnknown ? [unknown] : []),
      ...(deleted.length > 0
        ? [`deletes ${formatCount(deleted.length, "object")}: ${formatObjects(deleted, app)}`]
        : []),
      ...describeKept(app, "keeps "),
      ...describeHandovers(app),
    ],
  };
}

function describeApplication(app: ApplicationPreview): PreviewEntry[] {
  const { name, change, destination, owner, previousOwner, previousDestination } = app;
  if (change === "deleted") return [describeDeletion(app)];
  if (change === "created") {
    const count = selectObjects(app, "create").length;
    const text = `${name} is created (${formatDestination(destination)})${count > 0 ? `, with ${formatCount(count, "new object")}` : ""}`;
    return [{ sign: "+", text, details: [] }];
  }
  const moves = [
    ...(previousDestination
      ? [`moves from ${formatDestination(previousDestination)} to ${formatDestination(destination)}`]
      : []),
    ...(previousOwner ? [`moves from ${previousOwner} to ${owner ?? "no owner"}`] : []),
    ...describeHandovers(app),
  ];
  return moves.map((text) => ({ sign: "!", text: `${name} ${text}`, details: [] }));
}

function formatImage(change: ImageChange): string {
  const [before, after] = [change.before, change.after].map((image) => image?.replace(/(@sha256:\w{12})\w+$/, "$1…"));
  if (!before || !after) return after ? `adds ${after}` : `drops ${before}`;
  const [repository = ""] = /^[^@]*:/.exec(before) ?? [];
  return `${before} → ${repository && after.startsWith(repository) && repository.length > 30 ? after.slice(repository.length) : after}`;
}

/** What a sync does, and not a deletion, which has an entry of its own. */
const ofSync =
  (describe: Describe): Describe =>
  (app) =>
    app.change === "deleted" ? [] : describe(app);

const listEach = (select: (app: ApplicationPreview) => readonly ObjectChange[]): Describe =>
  ofSync((app) => (select(app).length > 0 ? [formatObjects(select(app), app)] : []));

const selectRestarts = ({ objects }: ApplicationPreview, isUncertain: boolean): ObjectChange[] =>
  objects.filter(({ restarts, isRestartUncertain = false }) => restarts && isRestartUncertain === isUncertain);

function describeRestarts(app: ApplicationPreview): string[] {
  const [sure, uncertain] = [selectRestarts(app, false), selectRestarts(app, true)];
  return [
    ...(sure.length > 0 ? [formatObjects(sure, app)] : []),
    ...(uncertain.length > 0 ? [`${formatObjects(uncertain, app)} (perhaps)`] : []),
  ];
}

function describeEncrypted({ encryptedFiles }: ApplicationPreview): string[] {
  return encryptedFiles.map(({ file, added, changed, removed }) => {
    const lists = Object.entries({ changes: changed, adds: added, removes: removed }).filter(
      ([, keys]) => keys.length > 0,
    );
    return `${file} ${lists.map(([verb, keys]) => `${verb} ${truncateList(keys, 30).join(", ")}`).join("; ")}`;
  });
}

function describeWait({ change, manualReason, objects }: ApplicationPreview): string[] {
  const isHeld = manualReason && (change === "created" || (change === "changed" && objects.length > 0));
  return isHeld ? [`Nothing changes until someone acts, as ${manualReason}.`] : [];
}

/** The sections that have something to say, the most important first. */
export function summarizePreview(report: PreviewReport): PreviewSection[] {
  const deletedFirst = report.applications.toSorted(
    (a, b) => Number(b.change === "deleted") - Number(a.change === "deleted"),
  );
  const group = (sign: PreviewEntry["sign"], describe: Describe) => groupByText(report, sign, describe);
  const sections: PreviewSection[] = [
    { heading: "Will fail", entries: listFindings(report, "-", ({ severity }) => severity === "failure") },
    {
      heading: "Lost under Argo CD",
      entries: [
        ...group("-", (app) => describeLosses(app, (objects) => formatObjects(objects, app))),
        ...listFindings(report, "-", ({ type }) => type === "data-loss"),
      ],
    },
    { heading: "Applications", entries: deletedFirst.flatMap(describeApplication) },
    {
      heading: "Order of the rollout, under Fairlead",
      entries: (report.order ?? []).map((names, index) => ({
        sign: " ",
        text: `${index + 1}. ${truncateList(names, 30).join(", ")}`,
        details: [],
      })),
    },
    {
      heading: "Not rendered, so their changes are not known",
      entries: listFindings(report, "!", ({ type }) => type === "not-rendered"),
    },
    {
      heading: "Pruned",
      entries: group(
        "-",
        listEach((app) => selectObjects(app, "prune")),
      ),
    },
    {
      heading: "Deleted and made again",
      entries: group(
        "-",
        listEach((app) => selectObjects(app, "recreate")),
      ),
    },
    {
      heading: "No longer declared, and kept",
      entries: group(
        "!",
        ofSync((app) => describeKept(app, "")),
      ),
    },
    {
      heading: "Restarts",
      entries: group("!", ofSync(describeRestarts)),
    },
    {
      heading: "Images",
      entries: group("!", ({ objects }) => objects.flatMap(({ images = [] }) => images.map(formatImage))),
    },
    {
      heading: "Hooks that run",
      entries: group("!", (app) =>
        app.hooks.length > 0
          ? [
              app.hooks
                .map((hook) => `${formatObjects([hook], app)} (${hook.phase}${hook.isUncertain ? ", perhaps" : ""})`)
                .join(", "),
            ]
          : [],
      ),
    },
    { heading: "Encrypted files", entries: group("!", describeEncrypted) },
    {
      heading: "Warnings",
      entries: listFindings(
        report,
        "!",
        ({ type, severity }) => severity === "warning" && !["not-rendered", "data-loss"].includes(type),
      ),
    },
    {
      heading: "Notes",
      entries: [...group(" ", describeWait), ...listFindings(report, " ", ({ severity }) => severity === "note")],
    },
  ];
  return sections.filter(({ entries }) => entries.length > 0);
}

/** How many apps will fail, apart from those that will under one controller only. */
function countFailing(applications: readonly ApplicationPreview[]): string[] {
  const byCondition = groupBy(applications, ({ findings }) => {
    const under = new Set(findings.flatMap(({ severity, onlyUnder }) => (severity === "failure" ? [onlyUnder] : [])));
    const [only] = under.size === 1 ? under : [];
    return under.size === 0 ? undefined : `will fail${only ? ` under ${CONTROLLERS[only]}` : ""}`;
  });
  return Array.from(byCondition, ([outcome, { length }]) => `${formatCount(length, "Application")} ${outcome}.`);
}

/** Whether an app is in the report only for what the change does to something that it needs, or for a failure. */
function isOnlyHarmed({
  change,
  fields,
  objects,
  encryptedFiles,
  previousOwner,
  findings,
}: ApplicationPreview): boolean {
  const isChanged = change !== "changed" || previousOwner || fields.length + objects.length + encryptedFiles.length > 0;
  return !isChanged && findings.some(({ severity, type }) => severity === "failure" || type === "missing-reference");
}

/** The whole preview in a sentence or two. It holds no text of the repository's. */
export function formatPreviewHeadline({ applications, findings }: PreviewReport): string {
  const count = (isWanted: (finding: PreviewFinding) => boolean): number =>
    applications.filter((app) => app.findings.some(isWanted)).length;
  const unrendered = count(({ type }) => type === "not-rendered");
  const changed = applications.filter((app) => !isOnlyHarmed(app));
  const losing = applications.filter(hasLosses).length;
  const uncompared = count(({ type }) => type === "not-compared");
  const broken = findings.filter(({ severity }) => severity === "failure").length;
  const order = ["deleted", "created", "changed"];
  const changes = tally(changed.map(({ change }) => change).sort((a, b) => order.indexOf(a) - order.indexOf(b)));
  const restarts = applications.flatMap((app) => selectRestarts(app, false)).length;
  const possibleRestarts = applications.flatMap((app) => selectRestarts(app, true)).length;
  const isUnknown = findings.some(({ type }) => type === "not-rendered");
  const failing = countFailing(applications);
  return [
    ...failing,
    ...(broken > 0 ? [`${formatCount(broken, "problem")} in sets or files.`] : []),
    ...(changed.length > 0 ? [`${formatCount(changed.length, "Application")}: ${changes.join(", ")}.`] : []),
    ...(changed.length + failing.length > 0
      ? []
      : [isUnknown || broken > 0 ? "No change to an Application is known." : "No Application changes."]),
    ...(losing > 0 ? [`Under Argo CD, ${losing} may lose what Fairlead would keep.`] : []),
    ...(restarts > 0 ? [`${formatCount(restarts, "workload")} will restart.`] : []),
    ...(possibleRestarts > 0 ? [`${formatCount(possibleRestarts, "workload")} may restart.`] : []),
    ...(uncompared > 0 ? [`${uncompared} could not be fully compared with a cluster.`] : []),
    ...(unrendered > 0 ? [`${unrendered} could not be rendered.`] : []),
  ].join(" ");
}
