/** The content of a built-in message: what has happened, why, what to do, and with whose commit. */
import { formatApp } from "../../core/app.ts";
import { getText, toDigest } from "../../core/json.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import { trimSlashes, withoutCredentials } from "../../source/url.ts";
import { type Application, getRevisions, getSources } from "../api/application.ts";
import { formatRevisions } from "../api/rollout.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { type Cause, identifyTrouble, parseCause } from "../status/cause.ts";
import { type ApplicationEvent, type EventInput, type EventName, findEventName, getEvent, TROUBLES } from "./events.ts";
import type { QueuedNotification, Snapshot } from "./state.ts";

/** One Application's part in a message. */
export interface Occurrence {
  /** The Application as it was then. */
  readonly application: Application;
  readonly event: EventName | undefined;
  readonly trigger: string;
  readonly cause: Cause;
  readonly revisions: readonly { readonly repoURL: string; readonly revision: string }[];
}

export interface RevisionSummary {
  readonly repoURL: string;
  /** A commit, or a chart's version. */
  readonly revision: string;
  readonly author?: string;
  /** The first line of a commit's message. */
  readonly subject?: string;
}

/** A webhook's built-in body is this as JSON, and templates see it as `.fairlead`. */
export interface Summary {
  readonly trigger: string;
  readonly severity: ApplicationEvent["severity"];
  readonly title: string;
  readonly cause: string;
  /** The chain from the object that has failed down to the cause, with the evidence. */
  readonly details: string;
  readonly fix: string;
  readonly commits: readonly RevisionSummary[];
  readonly applications: readonly Record<"name" | "namespace" | "project" | "cause", string>[];
  readonly url: string;
}

/** What a message is about: the event of its template's or its trigger's name, or else any trouble that the app is in. */
function chooseEvent({ trigger, templates }: Pick<QueuedNotification, "trigger" | "templates">, input: EventInput) {
  const named = templates.map((each) => findEventName("app-", each)).find(Boolean) ?? findEventName("on-", trigger);
  return named ?? TROUBLES.find((name) => getEvent(name).find(input));
}

export function toOccurrence(
  message: Pick<QueuedNotification, "trigger" | "templates" | "time">,
  application: Application,
  { commits, incident }: Snapshot,
): Occurrence {
  const input = { application, status: parseApplicationStatus(application.status), incident, now: message.time };
  const event = chooseEvent(message, input);
  const result = input.status.operationState?.syncResult;
  const [sources, revisions] = [getSources(result), getRevisions(result)];
  const synced = revisions.map((revision, index) => ({ repoURL: sources[index]?.repoURL ?? "", revision }));
  const latest = commits.flatMap(({ repoURL, id }) => (id ? { repoURL, revision: id } : []));
  const chosen = event && getEvent(event).commits === "latest" ? latest : synced;
  return {
    application,
    event,
    trigger: message.trigger,
    cause: parseCause((event && getEvent(event).explain?.(input)) ?? ""),
    revisions: [...new Map(chosen.map((each) => [each.revision, each])).values()],
  };
}

/** What is the same for all Applications that one cause has hit, or that one commit has brought good news for. */
export function identifyCause({ application, event, cause, revisions }: Occurrence): string {
  if (!event || !TROUBLES.includes(event)) return toDigest([event, revisions.map(({ revision }) => revision)]);
  return toDigest([event, identifyTrouble(application, cause)]);
}

/** The page of an Application, at the address that `context.argocdUrl` gives. */
export function toApplicationUrl(base: string | undefined, { metadata, status }: Application): string {
  const path = status?.controllerNamespace === metadata.namespace ? metadata.name : formatApp(metadata);
  return base && /^https?:\/\//.test(base) ? `${trimSlashes(base)}/applications/${path}` : "";
}

/** Sums up one cause. The first Application stands for all in the details. */
export function summarize(
  occurrences: readonly [Occurrence, ...Occurrence[]],
  commits: readonly RevisionSummary[],
  baseUrl: string | undefined,
): Summary {
  const [first] = occurrences;
  const { application, event, trigger, cause } = first;
  const [one, several] = event ? getEvent(event).wording : [`has set off ${trigger}`, `have set off ${trigger}`];
  const severity = event ? getEvent(event).severity : "info";
  return {
    trigger,
    severity,
    title:
      occurrences.length > 1 ? `${occurrences.length} Applications ${several}` : `${application.metadata.name} ${one}`,
    cause: cause.headline,
    details: cause.details.join("\n"),
    fix: severity === "error" ? cause.fixes.join("\n") : "",
    commits: commits.map((each) => ({ ...each, repoURL: withoutCredentials(each.repoURL) })),
    applications: occurrences.map((each) => ({
      name: each.application.metadata.name,
      namespace: each.application.metadata.namespace,
      project: getText(each.application.spec, "project") || "default",
      cause: each.cause.headline,
    })),
    url: toApplicationUrl(baseUrl, application),
  };
}

const LONGEST_LIST = 6000;

/** The names of the Applications, as far as a chat message has room for them. */
export function formatNames(applications: Summary["applications"]): string {
  const all = applications
    .map(({ name }) => name)
    .sort()
    .join(", ");
  if (all.length <= LONGEST_LIST) return all;
  const shown = all.slice(0, all.lastIndexOf(", ", LONGEST_LIST));
  return `${shown} and ${applications.length - shown.split(", ").length} more`;
}

function formatCommit({ repoURL, revision, author, subject }: RevisionSummary): string {
  const told = author ? ` "${subject}" by ${author}` : "";
  return `${formatRevisions([revision])}${told}${repoURL && `, in ${repoURL}`}`;
}

/** What follows the title, the cause and its details, as labels with their values. */
export function listFacts({ fix, commits, applications, url }: Summary): (readonly [label: string, value: string])[] {
  return [
    ["Fix", fix] as const,
    ...commits.map((each) => [FULL_COMMIT.test(each.revision) ? "Commit" : "Revision", formatCommit(each)] as const),
    ["Applications", applications.length > 1 ? formatNames(applications) : ""] as const,
    ["Page", url] as const,
  ].filter(([, value]) => value);
}

/** All of a summary as plain text. */
export function formatSummary(summary: Summary): string {
  const facts = listFacts(summary).map(([label, value]) => `${label}: ${value}`);
  return [`${summary.title}.`, summary.cause, summary.details, ...facts].filter(Boolean).join("\n");
}
