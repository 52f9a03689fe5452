import { stat } from "node:fs/promises";
import { FairleadError, readManifests } from "../index.ts";
import type { InputFlags } from "./flags.ts";
import type { PolicyFlags } from "./policy-flags.ts";

export type OptionFlags = PolicyFlags & Pick<InputFlags, "createNamespace">;

/** Without an Application's RespectIgnoreDifferences, `diff` would hide a value that `sync` then overwrites. */
export async function warnOfSkippedOptions(flags: OptionFlags, warn: (message: string) => void): Promise<void> {
  const { ignoreDifferences: file, syncOption = [], createNamespace } = flags;
  if (file === undefined) return;
  const given = split([...syncOption, ...(createNamespace ? ["CreateNamespace=true"] : [])]);
  const skipped = [...new Set(split(await syncOptionsIn(file)))].filter((option) => !given.includes(option));
  if (skipped.length === 0) return;
  const remedy = skipped.map((option) => `--sync-option ${option}`).join(" ");
  warn(`${file}: --ignore-differences does not read the Application's sync options. To use them, add ${remedy}`);
}

function split(options: readonly string[]): string[] {
  return options.flatMap((option) => option.split(",").map((part) => part.trim())).filter(Boolean);
}

async function syncOptionsIn(file: string): Promise<string[]> {
  // A pipe has given its text to the rules, and a second read might wait for ever.
  if (!(await stat(file).catch(() => undefined))?.isFile()) return [];
  const manifests = await readManifests([file]).catch((error: unknown) => {
    // A list of rules is no manifest.
    if (error instanceof FairleadError) return [];
    throw error;
  });
  const application = manifests.find(({ object }) => object.kind === "Application")?.object;
  const options = ["spec", "syncPolicy", "syncOptions"].reduce<unknown>(fieldOf, application);
  return Array.isArray(options) ? options.filter((option) => typeof option === "string") : [];
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}
