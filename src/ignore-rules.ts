import { checkedRule } from "./plan/ignore/check.ts";
import { rulesInConfig } from "./plan/ignore/customizations.ts";
import type { IgnoreRule } from "./plan/ignore/rule.ts";
import { FairleadError } from "./resource/errors.ts";
import { at } from "./resource/json.ts";
import { readArgoConfig } from "./source/argocd-config.ts";
import { parseYaml } from "./source/parse.ts";
import { itemsOf } from "./source/saved.ts";
import { readText } from "./source/text.ts";

export interface IgnoreRuleSources {
  /** A file that holds a list of rules, or one Argo CD Application. */
  readonly file?: string;
  /** A file that holds an `argocd-cm` ConfigMap. */
  readonly config?: string;
}

/** The rules of both sources, as an `ignoreDifferences` option. */
export async function readIgnoreRules({ file, config }: IgnoreRuleSources = {}): Promise<IgnoreRule[]> {
  return [
    ...(file === undefined ? [] : rulesInFile(await readText(file), file)),
    ...(config === undefined ? [] : rulesInConfig(await readArgoConfig(config), config, parseYaml)),
  ];
}

function rulesInFile(text: string, file: string): IgnoreRule[] {
  const documents = parseYaml(text, file).flatMap(itemsOf);
  const rules = documents.every(Array.isArray) ? documents.flat() : rulesOfApplication(documents, file);
  return rules.map((rule, index) => checkedRule(rule, `${file}: ignoreDifferences[${index}]`));
}

/** Of several Applications, one's rules would hide changes to another's objects. */
function rulesOfApplication(documents: readonly unknown[], file: string): unknown[] {
  const applications = documents.filter((document) => at(document, "kind") === "Application");
  if (applications.length !== 1) {
    throw new FairleadError("input", `${file} must hold a list of ignoreDifferences rules, or one Application.`);
  }
  const rules = at(applications[0], "spec", "ignoreDifferences") ?? [];
  if (Array.isArray(rules)) return rules;
  throw new FairleadError("input", `${file}: spec.ignoreDifferences must be a list of rules.`);
}
