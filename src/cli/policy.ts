import { type DeleteOptions, type PlanOptions, readIgnoreRules, readKindFilter } from "../index.ts";
import { type OptionFlags, warnOfSkippedOptions } from "./application-options.ts";
import type { ConsentFlags } from "./policy-flags.ts";

export function consentsOf({ pruneProtected, confirmDeletion, hooks }: ConsentFlags) {
  return { pruneProtected, confirmDeletion, skipHooks: hooks === false } satisfies Partial<DeleteOptions>;
}

/** Reads the rules that the flags name, and gives the engine's options for them and the other policy flags. */
export async function readPolicy(flags: OptionFlags, warn: (message: string) => void) {
  const { namespaceLabel: labels, namespaceAnnotation: annotations } = flags;
  const rules = await readIgnoreRules({ file: flags.ignoreDifferences, config: flags.config });
  await warnOfSkippedOptions(flags, warn);
  return {
    ...consentsOf(flags),
    recreate: flags.recreate,
    allowEmpty: flags.allowEmpty,
    syncOptions: flags.syncOption,
    ignoreDifferences: rules.length > 0 ? rules : undefined,
    kindFilter: await readKindFilter({ config: flags.config }),
    includeKinds: flags.includeKinds,
    acknowledgeExcluded: flags.acknowledgeExcluded,
    managedNamespaceMetadata: labels || annotations ? { labels, annotations } : undefined,
  } satisfies Partial<PlanOptions>;
}
