/** How a message names the options that the reader can change. Each front has its own way to set them. */
export type AdvisedOption =
  | "adopt"
  | "allowEmpty"
  | "confirmDeletion"
  | "createNamespace"
  | "prune"
  | "pruneProtected"
  | "recreate"
  | "resetValues"
  | "reuseValues";

export interface OptionWording {
  /** The option as the subject of a clause, as in "--prune deletes it". */
  name(option: AdvisedOption): string;
  /** What switches the option on, as in "pass --recreate". */
  enable(option: AdvisedOption): string;
  /** The advice for manifests that may be another app's, in a front that has no `--name`. */
  readonly nameAdvice?: string;
}

const toFlag = (option: AdvisedOption): string =>
  `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** The command line's wording, which is also the library's. */
export const FLAG_WORDING: OptionWording = { name: toFlag, enable: (option) => `pass ${toFlag(option)}` };

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function formatCount(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
