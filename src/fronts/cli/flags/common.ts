import { type Command, InvalidArgumentError, Option } from "commander";
import { addSourceFlags, type SourceFlags } from "./source.ts";

const FORMATS = ["text", "json", "mermaid", "markdown", "yaml"] as const;

/** The formats that only some commands have. */
const COMMANDS_WITH: Readonly<Record<string, readonly string[]>> = {
  mermaid: ["plan"],
  markdown: ["check"],
  yaml: ["appset generate", "install"],
};

export type OutputFormat = (typeof FORMATS)[number];

/** Why a command does not have one of the formats, if it does not. */
export function findFormatError(format: string, command: Command): string | undefined {
  const commands = COMMANDS_WITH[format];
  const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  if (!commands || commands.includes(name)) return undefined;
  return `only ${commands.join(" and ")} ${commands.length > 1 ? "have" : "has"} -o ${format}`;
}

export interface GlobalFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly as?: string;
  readonly asGroup?: readonly string[];
  readonly asUid?: string;
  readonly output?: OutputFormat;
}

/** The flags that decide what a plan holds. */
export interface InputFlags extends SourceFlags {
  readonly name?: string;
  readonly createNamespace?: boolean;
  readonly prune?: boolean;
  readonly adopt?: boolean;
  readonly strictOrder?: boolean;
}

export interface RunFlags {
  readonly timeout?: string;
}

/** The flags that name health scripts, as `loadHealthChecks` takes them. */
export interface HealthFlags {
  readonly config?: string;
  readonly healthDir?: string;
}

export function addGlobalFlags(program: Command): Command {
  return program
    .option("--kubeconfig <file>", "the kubeconfig to use (default: $KUBECONFIG, then ~/.kube/config)")
    .option("--context <name>", "the kubeconfig's context to use")
    .option("-n, --namespace <name>", "the app's namespace (default: the context's)", withoutEquals)
    .option("--as <user>", "the user to impersonate")
    .option("--as-group <group>", "a group to impersonate; may be repeated", collect)
    .option("--as-uid <uid>", "the UID to impersonate")
    .addOption(
      new Option(
        "-o, --output <format>",
        "the result's format; mermaid is for plan, markdown for check, yaml for manifests",
      )
        .choices(FORMATS)
        .argParser(parseFormat),
    );
}

export function addInputFlags(command: Command): Command {
  command
    .argument("<path...>", "manifests, a chart, a kustomization, Jsonnet, a Git or OCI URL, or - for standard input")
    .option("--name <name>", "the app's name (default: the folder's, file's or chart's)")
    .option("--create-namespace", "create the app's namespace if there is none")
    .option("--prune", "delete the app's objects that are no longer declared")
    .option("--adopt", "take over objects that belong to another app")
    .option("--strict-order", "refuse to create a prerequisite ahead of its wave");
  return addSourceFlags(command);
}

export function addRunFlags(command: Command): Command {
  return command.option("--timeout <duration>", "the limit for the whole run; 0 is none (default: 10m)");
}

export function addReportFlag(command: Command): Command {
  return command.option("--report <file>", "write a Markdown summary there, for a pull request or a CI job");
}

export function addHealthFlags(command: Command): Command {
  return command
    .option("--config <file>", "an argocd-cm ConfigMap, whose Lua health checks win over the built-in rules")
    .option("--health-dir <dir>", "a folder of Lua health checks, as GROUP/KIND/health.lua");
}

export function addSettingsFlag(command: Command): Command {
  const description = "argocd-cm, projects or cluster Secrets, as kubectl prints them; may be repeated";
  return command.option("--config <file>", description, collect);
}

/** A flag's value without a leading `=`. kubectl reads `-n=x` as `-n x`, where commander takes the value to be `=x`. */
function withoutEquals(value: string): string {
  return value.replace(/^=/, "");
}

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function collectCommas(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...value.split(",")];
}

/** Gathers every `-n`, for a command that takes several. For the others, as in kubectl, the last one wins. */
export function collectNamespaces(program: Command): () => readonly string[] | undefined {
  let namespaces: string[] | undefined;
  program.on("option:namespace", (value: string) => {
    namespaces = collectCommas(withoutEquals(value), namespaces);
  });
  return () => namespaces;
}

function parseFormat(value: string): OutputFormat {
  const known = FORMATS.find((name) => name === withoutEquals(value));
  if (!known) throw new InvalidArgumentError(`Allowed choices are ${FORMATS.join(", ")}.`);
  return known;
}
