/** Turns the policy flags, and the files that they name, into the engine's options. */
import { stat } from "node:fs/promises";
import { getTexts } from "../../../core/json.ts";
import { FairleadError, type PlanOptions, readIgnoreRules, readKindFilter, readManifests } from "../../../index.ts";
import type { OverrideFlags, PlanFlags } from "../flags/policy.ts";

/**
 * Warns of sync options in the `--ignore-differences` file that no flag repeats. Without an Application's
 * RespectIgnoreDifferences, `diff` would hide a value that `sync` then overwrites.
 */
async function warnOfSkippedOptions(flags: PlanFlags, warn: (message: string) => void): Promise<void> {
  const { ignoreDifferences: file, syncOption = [], createNamespace } = flags;
  if (file === undefined) return;
  const given = splitOptions([...syncOption, ...(createNamespace ? ["CreateNamespace=true"] : [])]);
  const skipped = [...new Set(splitOptions(await readSyncOptions(file)))].filter((option) => !given.includes(option));
  if (skipped.length === 0) return;
  const remedy = skipped.map((option) => `--sync-option ${option}`).join(" ");
  warn(`${file}: --ignore-differences does not read the Application's sync options. To use them, add ${remedy}`);
}

function splitOptions(options: readonly string[]): string[] {
  return options.flatMap((option) => option.split(",").map((part) => part.trim())).filter(Boolean);
}

async function readSyncOptions(file: string): Promise<string[]> {
  // A pipe has given its text to the rules, and a second read might wait for ever.
  if (!(await stat(file).catch(() => undefined))?.isFile()) return [];
  const manifests = await readManifests([file]).catch((error: unknown) => {
    // A list of rules is no manifest.
    if (error instanceof FairleadError) return [];
    throw error;
  });
  const application = manifests.find(({ object }) => object.kind === "Application")?.object;
  return getTexts(application, "spec", "syncPolicy", "syncOptions");
}

export function toOverrides({
  pruneProtected,
  confirmDeletion,
  hooks,
}: OverrideFlags): Pick<PlanOptions, "pruneProtected" | "confirmDeletion" | "skipHooks"> {
  return { pruneProtected, confirmDeletion, skipHooks: hooks === false };
}

/** Reads the rules that the flags name, and gives the engine's options for them and the other policy flags. */
export async function readPolicy(
  flags: PlanFlags,
  warn: (message: string) => void,
): Promise<Omit<PlanOptions, "name" | "namespace" | "manifests">> {
  const { namespaceLabel: labels, namespaceAnnotation: annotations } = flags;
  const rules = await readIgnoreRules({ file: flags.ignoreDifferences, config: flags.config });
  await warnOfSkippedOptions(flags, warn);
  return {
    ...toOverrides(flags),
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
