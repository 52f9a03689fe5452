import { getMessage, RefusalError } from "../../core/errors.ts";
import type { AdvisedOption, OptionWording } from "../../core/wording.ts";
import { withoutCredentials } from "../../source/url.ts";
import { ANNOTATIONS } from "../api/names.ts";

const MAX_MESSAGE_LENGTH = 4000;
const MAX_EVIDENCE_LENGTH = 200;

export const DELETING = "It is being deleted.";

const formatAnnotation = (name: string): string => `the annotation ${name}: "true"`;

const OPTION_NAMES: Readonly<Record<AdvisedOption, string>> = {
  adopt: formatAnnotation(ANNOTATIONS.adopt),
  allowEmpty: "allowEmpty",
  confirmDeletion: `the annotation ${ANNOTATIONS.deletionApproved}, set to the present time,`,
  createNamespace: "CreateNamespace=true",
  prune: "a sync that prunes",
  pruneProtected: formatAnnotation(ANNOTATIONS.pruneProtected),
  recreate: formatAnnotation(ANNOTATIONS.recreate),
  resetValues: formatAnnotation(ANNOTATIONS.resetValues),
  reuseValues: formatAnnotation(ANNOTATIONS.reuseValues),
};

/** How the engine names options to someone who reads an Application's status, and has its spec in place of flags. */
export const APPLICATION_WORDING: OptionWording = {
  name: (option) => OPTION_NAMES[option],
  enable: (option) =>
    option === "createNamespace" ? `add ${OPTION_NAMES[option]} to syncOptions` : `set ${OPTION_NAMES[option]}`,
};

/** A message of the engine's, or an error, as a status may hold it. */
export function formatMessage(message: unknown, longest = MAX_MESSAGE_LENGTH): string {
  const text = withoutCredentials(getMessage(message));
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

/** Conditions, Events and the log take only a message's first line. */
export function withEvidence(headline: string, evidence: string | undefined): string {
  return evidence
    ? `${headline.replace(/\.$/, "")}: ${formatMessage(evidence.split("\n")[0], MAX_EVIDENCE_LENGTH)}`
    : headline;
}

/** An error as an operation's message. A refusal has its first cause on the first line, and its summary last. */
export function formatOperationError(error: unknown): string {
  if (!(error instanceof RefusalError)) return formatMessage(error);
  const { summary, causes, evidence } = error.problem;
  const [headline = "", ...rest] = formatMessage(causes.join("\n"), MAX_MESSAGE_LENGTH - summary.length - 1).split(
    "\n",
  );
  return [withEvidence(headline, evidence), ...rest, summary].join("\n");
}
