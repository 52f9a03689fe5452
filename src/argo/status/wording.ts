import { getMessage } from "../../core/errors.ts";
import { withoutCredentials } from "../../source/url.ts";
import { ANNOTATIONS } from "../api/names.ts";

const MAX_MESSAGE_LENGTH = 4000;
const MAX_EVIDENCE_LENGTH = 200;

const annotation = (name: string): string => `the annotation ${name}: "true"`;

/** The engine advises flags. Whoever reads an Application's status has its spec and annotations instead. */
const INSTEAD: readonly (readonly [RegExp, string])[] = [
  [/pass --create-namespace/g, "add CreateNamespace=true to syncOptions"],
  [
    /([Ss]ync under that (app's )?name|Remove it there), or pass --adopt/g,
    `Remove it there, or set ${annotation(ANNOTATIONS.adopt)}`,
  ],
  [/Pass --adopt/g, `Set ${annotation(ANNOTATIONS.adopt)}`],
  [/pass --reuse-values/g, `set ${annotation(ANNOTATIONS.reuseValues)}`],
  [/pass --reset-values/g, `set ${annotation(ANNOTATIONS.resetValues)}`],
  [/pass --recreate/g, `set ${annotation(ANNOTATIONS.recreate)}`],
  [/(?<=[;d] )--prune-protected/g, annotation(ANNOTATIONS.pruneProtected)],
  [/; --confirm-deletion/g, `; the annotation ${ANNOTATIONS.deletionApproved}, set to the present time,`],
  [/; --prune /g, "; a sync that prunes "],
];

/** A message of the engine's, or an error, as a status may hold it. */
export function formatMessage(message: unknown, longest = MAX_MESSAGE_LENGTH): string {
  const text = INSTEAD.reduce((rest, [flag, way]) => rest.replace(flag, way), withoutCredentials(getMessage(message)));
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

/** Conditions, Events and the log take only a message's first line. */
export function withEvidence(headline: string, evidence: string | undefined): string {
  return evidence
    ? `${headline.replace(/\.$/, "")}: ${formatMessage(evidence.split("\n")[0], MAX_EVIDENCE_LENGTH)}`
    : headline;
}

/** A refusal of the engine's opens by saying that nothing was written. */
export function withCauseFirst(message: string): string {
  const [opening = "", cause, ...rest] = message.split("\n");
  if (!cause || !/nothing was written\.$/i.test(opening)) return message;
  return [withEvidence(cause, /^ +│ (.*)/.exec(rest[0] ?? "")?.[1]), ...rest, opening].join("\n");
}
