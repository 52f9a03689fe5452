import { FairleadError } from "./errors.ts";

/** The kinds that a `resource.customizations` key is for. `suffix` is the key's end, and `name` its name in messages. */
export function kindPatternOf(key: string, suffix: string, name: string): string {
  if (!/^([^_]*_)?[^_]+$/.test(suffix)) {
    throw new FairleadError("input", `${name} must end in group_Kind, or in Kind alone for the core group.`);
  }
  // No kind holds a dot, so the key would match nothing.
  if (suffix.includes(".") && !suffix.includes("_")) {
    const spelling = key.replace(/\.(?=[^.]*$)/, "_");
    throw new FairleadError("input", `${name} needs _ between the group and the kind. Write ${spelling}.`);
  }
  return suffix === "all" ? "*/*" : suffix.replace(/^_/, "").replace("_", "/");
}
