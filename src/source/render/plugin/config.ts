/** Reads a `plugin.yaml`, by itself or in the ConfigMap that a sidecar mounts. */
import * as z from "zod/mini";
import { groupBy } from "../../../core/collections.ts";
import { FairleadError } from "../../../core/errors.ts";
import { getText } from "../../../core/json.ts";
import { getIssuePath, withoutNulls } from "../../parse/fields.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { flattenLists, formatPath } from "../../parse/objects.ts";
import { readText } from "../../parse/text.ts";
import type { PluginConfig } from "../../source.ts";

const KIND = "ConfigManagementPlugin";

const word = z.string().check(z.regex(/^[^\0]*$/));
const text = z.optional(word);
const COMMAND = { command: z.optional(z.array(word)), args: z.optional(z.array(word)) };

/** Argo CD passes over fields that it does not know, so files that are in use have them. */
const CONFIG = z.object({
  metadata: z.object({ name: word.check(z.minLength(1)) }),
  spec: z.object({
    version: z.optional(z.union([word, z.number()])),
    init: z.optional(z.object(COMMAND)),
    generate: z.object({ ...COMMAND, command: z.array(word).check(z.minLength(1)) }),
    discover: z.optional(z.object({ fileName: text, find: z.optional(z.object({ ...COMMAND, glob: text })) })),
    preserveFileMode: z.optional(z.boolean()),
  }),
});

export async function readPlugins(files: readonly string[]): Promise<PluginConfig[]> {
  const plugins: PluginConfig[] = [];
  for (const file of files) plugins.push(...parsePlugins(await readText(file), file));
  const [twice] = [...groupBy(plugins, ({ name }) => name)].find(([, all]) => all.length > 1) ?? [];
  if (twice) throw new FairleadError("input", `More than one plugin is called ${twice}.`);
  return plugins;
}

function parsePlugins(yaml: string, file: string): PluginConfig[] {
  const documents = parseYaml(yaml, file)
    .flatMap(flattenLists)
    .flatMap((document) => {
      const held = getText(document, "kind") === "ConfigMap" && getText(document, "data", "plugin.yaml");
      return held ? parseYaml(held, `${file}: plugin.yaml`) : [document];
    })
    .filter((document) => getText(document, "kind") === KIND);
  if (documents.length > 0) return documents.map((document) => toPluginConfig(document, file));
  throw new FairleadError("input", `${file} holds no ${KIND}, and no ConfigMap with one in its key plugin.yaml.`);
}

function toPluginConfig(document: unknown, file: string): PluginConfig {
  const result = CONFIG.safeParse(withoutNulls(document), { reportInput: true });
  if (!result.success) {
    const lines = result.error.issues.map((issue) => `${file}: ${formatPath(getIssuePath(issue))} ${describe(issue)}.`);
    throw new FairleadError("input", lines.join("\n"));
  }
  const { metadata, spec } = result.data;
  const { fileName, find } = spec.discover ?? {};
  const command = joinCommand(find);
  return {
    name: spec.version === undefined || spec.version === "" ? metadata.name : `${metadata.name}-${spec.version}`,
    init: joinCommand(spec.init),
    generate: [...spec.generate.command, ...(spec.generate.args ?? [])],
    discover: fileName ? { fileName } : find?.glob ? { glob: find.glob } : command && { command },
    preserveFileMode: spec.preserveFileMode,
  };
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined || issue.code === "too_small") return "is missing";
  return issue.code === "invalid_type" ? `must be of type ${issue.expected}` : "is not valid";
}

function joinCommand({ command = [], args = [] }: { command?: string[]; args?: string[] } = {}): string[] | undefined {
  return command.length > 0 ? [...command, ...args] : undefined;
}
