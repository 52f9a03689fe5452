import type { ObjectRef } from "../resource/identity.ts";
import { at, isFields, type Path } from "../resource/json.ts";
import { type Manifest, type Origin, originOf } from "../resource/object.ts";
import { type Field, type Finding, isTrouble, type LogRef } from "./finding.ts";
import { rootCause, type Verdict } from "./verdict.ts";

/** What a verdict shows that a judge cannot know. */
export interface Surroundings {
  readonly manifestOf?: (ref: ObjectRef) => Manifest | undefined;
  readonly logOf?: (log: LogRef) => readonly string[] | undefined;
  /** Takes secret values out of text that came from the cluster. */
  readonly redact?: (text: string) => string;
  /** Whether time has run out, so that what is only slow needs a remedy too. */
  readonly overdue?: boolean;
}

function* walk(value: unknown, path: Path): Generator<Path> {
  yield path;
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* walk(item, [...path, index]);
  else if (isFields(value)) for (const [key, item] of Object.entries(value)) yield* walk(item, [...path, key]);
}

function locate(manifest: Manifest, { container, key, value }: Field): Origin {
  const { object } = manifest;
  const isContainer = (path: Path): boolean =>
    /containers$/i.test(String(path.at(-2))) && at(object, ...path, "name") === container;
  const start = (container !== undefined && [...walk(object.spec, ["spec"])].find(isContainer)) || ["spec"];
  const matches = (path: Path): boolean =>
    (key === undefined || path.at(-1) === key) && (value === undefined || at(object, ...path) === value);
  const found = [...walk(at(object, ...start), start)].filter(matches);
  // A volume often has the name of what it mounts, and comes first.
  const best = found.findLast((path) => key === undefined && path.includes("volumes")) ?? found[0];
  return best || start.length > 1 ? originOf(manifest, best ?? start) : manifest.origin;
}

/** Pods with one cause make one line. */
function grouped(causes: readonly Finding[]): [Finding, number][] {
  const groups = new Map<string, [Finding, number]>();
  for (const cause of causes) {
    const { reason, message } = rootCause(cause);
    const likeness = [cause.state, cause.subject.kind, reason, message].join("\n");
    const key = cause.subject.kind === "Pod" ? likeness : `${likeness}\n${cause.subject.name}`;
    const [first, others] = groups.get(key) ?? [cause, -1];
    groups.set(key, [first, others + 1]);
  }
  return [...groups.values()];
}

/** The logs that presenting this finding would quote. */
export function logsOf({ log, waitsOn = [] }: Finding): LogRef[] {
  return [...(log ? [log] : []), ...grouped(waitsOn).flatMap(([cause]) => logsOf(cause))];
}

const LOG_PREFIX = "log: ";

/** Whether a line of evidence is one that a container printed. */
export function isFromLog(evidence: string): boolean {
  return evidence.startsWith(LOG_PREFIX);
}

const LONGEST_EVIDENCE = 700;

/** The server may quote a whole pod template, with what matters at either end. */
function abridged(text: string): string {
  return text.length > LONGEST_EVIDENCE ? `${text.slice(0, 200)} … ${text.slice(-300)}` : text;
}

interface Above {
  readonly manifest?: Manifest;
  readonly field?: Field;
  readonly needsRemedy: boolean;
}

function presentUnder(above: Above, found: Finding, alike: number, around: Surroundings): Verdict {
  const { state, reason, subject, log } = found;
  const { redact = (text: string): string => text } = around;
  // A missing object is named by what wants it, even where a later stage declares it.
  const isLacking = !found.derived && (reason === "ObjectMissing" || reason === "KeyMissing");
  const own = isLacking ? undefined : around.manifestOf?.(subject);
  const manifest = own ?? above.manifest ?? around.manifestOf?.(subject);
  const field = found.field ?? (own ? undefined : above.field);
  const here = { manifest, field, needsRemedy: above.needsRemedy };
  const waitsOn = grouped(found.waitsOn ?? []).map(([cause, others]) => presentUnder(here, cause, others, around));
  const logged = ((log && around.logOf?.(log)) ?? []).map((line) => LOG_PREFIX + line);
  const evidence = [...(found.evidence ?? []), ...logged].map((text) => abridged(redact(text)));
  const remedy = above.needsRemedy && (around.overdue || state !== "progressing") ? found.remedy : undefined;
  return {
    state,
    reason,
    subject,
    message: redact(found.message),
    ...(waitsOn.length > 0 && { waitsOn }),
    ...(alike > 0 && { alike }),
    ...(evidence.length > 0 && { evidence }),
    ...(remedy && { remedy: redact(remedy) }),
    ...(remedy && manifest && { source: field ? locate(manifest, field) : manifest.origin }),
  };
}

/** A finding as users get it. */
export function present(found: Finding, around: Surroundings = {}): Verdict {
  const needsRemedy = around.overdue === true || isTrouble(found) || found.state === "suspended";
  return presentUnder({ needsRemedy }, found, 0, around);
}
