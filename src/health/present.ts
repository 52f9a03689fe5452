/** Turns a finding into the verdict that users get: grouped, redacted, and with the line of the manifest to mend. */
import { groupBy } from "../core/collections.ts";
import type { ObjectRef } from "../core/identity.ts";
import { type FieldPath, getIn, isFields } from "../core/json.ts";
import { locateField, type Manifest, type Origin } from "../core/object.ts";
import { type FieldHint, type Finding, isTrouble, type LogRef } from "./finding.ts";
import { findRootCause, type Verdict } from "./verdict.ts";

/** What a verdict shows that a health rule cannot know. */
export interface PresentOptions {
  readonly manifestOf?: (ref: ObjectRef) => Manifest | undefined;
  readonly logOf?: (log: LogRef) => readonly string[] | undefined;
  /** Takes secret values out of text that came from the cluster. */
  readonly redact?: (text: string) => string;
  /** Whether time has run out, so that what is only slow needs a remedy too. */
  readonly overdue?: boolean;
  /** Whether the reader runs no sync, so that remedies do not speak of one. */
  readonly omitsSyncAdvice?: boolean;
}

function* walk(value: unknown, path: FieldPath): Generator<FieldPath> {
  yield path;
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* walk(item, [...path, index]);
  else if (isFields(value)) for (const [key, item] of Object.entries(value)) yield* walk(item, [...path, key]);
}

function locate(manifest: Manifest, { container, key, value }: FieldHint): Origin {
  const { object } = manifest;
  const isContainer = (path: FieldPath): boolean =>
    /containers$/i.test(String(path.at(-2))) && getIn(object, ...path, "name") === container;
  const start = (container !== undefined && [...walk(object.spec, ["spec"])].find(isContainer)) || ["spec"];
  const matches = (path: FieldPath): boolean =>
    (key === undefined || path.at(-1) === key) && (value === undefined || getIn(object, ...path) === value);
  const found = [...walk(getIn(object, ...start), start)].filter(matches);
  // A volume often has the name of what it mounts, and comes first.
  const best = found.findLast((path) => key === undefined && path.includes("volumes")) ?? found[0];
  return best || start.length > 1 ? locateField(manifest, best ?? start) : manifest.origin;
}

type Group = [first: Finding, ...alike: Finding[]];

/** Groups the pods that have one cause, so that they make one line. */
function groupAlike(causes: readonly Finding[]): Group[] {
  const groups = groupBy(causes, (cause) => {
    const { reason, message } = findRootCause(cause);
    const { kind, name } = cause.subject;
    return [cause.state, kind, reason, message, kind === "Pod" ? "" : name].join("\n");
  });
  return [...groups.values()];
}

/** The logs that presenting this finding would quote. */
export function collectLogRefs({ log, waitsOn = [] }: Finding): LogRef[] {
  return [...(log ? [log] : []), ...groupAlike(waitsOn).flatMap(([cause]) => collectLogRefs(cause))];
}

const LOG_PREFIX = "log: ";

/** Whether a line of evidence is one that a container printed. */
export function isFromLog(evidence: string): boolean {
  return evidence.startsWith(LOG_PREFIX);
}

const LONGEST_EVIDENCE = 700;

/** Cuts the middle out of a long text. The server may quote a whole pod template, with what matters at either end. */
function abridge(text: string): string {
  return text.length > LONGEST_EVIDENCE ? `${text.slice(0, 200)} … ${text.slice(-300)}` : text;
}

type ParentContext = { readonly manifest?: Manifest; readonly field?: FieldHint; readonly needsRemedy: boolean };

function presentCause(above: ParentContext, [found, ...alike]: Group, options: PresentOptions): Verdict {
  const { state, reason, subject, log } = found;
  const { redact = (text: string): string => text } = options;
  // A missing object is named by what wants it, even where a later stage declares it.
  const isLacking = !found.derived && (reason === "ObjectMissing" || reason === "KeyMissing");
  const own = isLacking ? undefined : options.manifestOf?.(subject);
  const manifest = own ?? above.manifest ?? options.manifestOf?.(subject);
  const field = found.field ?? (own ? undefined : above.field);
  const here = { manifest, field, needsRemedy: above.needsRemedy };
  const waitsOn = groupAlike(found.waitsOn ?? []).map((group) => presentCause(here, group, options));
  const logged = ((log && options.logOf?.(log)) ?? []).map((line) => LOG_PREFIX + line);
  const evidence = [...(found.evidence ?? []), ...logged].map((text) => abridge(redact(text)));
  const remedy = above.needsRemedy && (options.overdue || state !== "progressing") ? found.remedy : undefined;
  const ending = options.omitsSyncAdvice ? "" : (found.syncAdvice ?? "");
  return {
    state,
    reason,
    subject,
    message: redact(found.message),
    ...(waitsOn.length > 0 && { waitsOn }),
    ...(alike.length > 0 && { alike: alike.length }),
    ...(evidence.length > 0 && { evidence }),
    ...(remedy && { remedy: redact(remedy + ending) }),
    ...(remedy && manifest && { source: field ? locate(manifest, field) : manifest.origin }),
  };
}

/** A finding as users get it. */
export function present(found: Finding, options: PresentOptions = {}): Verdict {
  const needsRemedy = options.overdue === true || isTrouble(found) || found.state === "suspended";
  return presentCause({ needsRemedy }, [found], options);
}
