import { type Command, InvalidArgumentError, Option } from "commander";

const FORMATS = ["text", "json", "mermaid", "markdown", "yaml", "wide", "id"] as const;

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

/** The formats that only some commands have. */
const COMMANDS_WITH: Readonly<Record<string, readonly string[]>> = {
  mermaid: ["plan"],
  markdown: ["check", "preview"],
  yaml: ["appset generate", "install", "app manifests"],
  wide: ["app history"],
  id: ["app history"],
};

type OutputFormat = (typeof FORMATS)[number];

/** Why a command does not have one of the formats, if it does not. */
export function findFormatError(format: string, command: Command): string | undefined {
  const commands = COMMANDS_WITH[format];
  const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  if (!commands || commands.includes(name)) return undefined;
  return `only ${new Intl.ListFormat("en-GB").format(commands)} ${commands.length > 1 ? "have" : "has"} -o ${format}`;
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

export interface RunFlags {
  readonly timeout?: string;
  readonly grace?: string;
  readonly settle?: string;
}

export interface ListFlags {
  readonly allNamespaces?: boolean;
}

export function addGlobalFlags(program: Command): Command {
  const formats = "the result's format; mermaid is for plan, markdown for check and preview, yaml for manifests";
  return program
    .option("--kubeconfig <file>", "the kubeconfig to use (default: $KUBECONFIG, then ~/.kube/config)")
    .option("--context <name>", "the kubeconfig's context to use")
    .option("-n, --namespace <name>", "the app's namespace (default: the context's)", withoutEquals)
    .option("--as <user>", "the user to impersonate")
    .option("--as-group <group>", "a group to impersonate; may be repeated", collect)
    .option("--as-uid <uid>", "the UID to impersonate")
    .addOption(new Option("-o, --output <format>", formats).choices(FORMATS).argParser(parseFormat));
}

export const TIMEOUT = ["--timeout <duration>", "the limit for the whole run; 0 is none (default: 10m)"] as const;
export const REPORT = ["--report <file>", "write a Markdown summary there, for a pull request or a CI job"] as const;
export const ALL_NAMESPACES = ["-A, --all-namespaces", "look in every namespace"] as const;

export function addHealthFlags(command: Command): Command {
  return command
    .option("--config <file>", "an argocd-cm ConfigMap, whose Lua health checks win over the built-in rules")
    .option("--health-dir <dir>", "a folder of Lua health checks, as GROUP/KIND/health.lua");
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

/** Gathers every `-n` as the flag `namespaces`. For other commands, as in kubectl, the last one wins. */
export function collectNamespaces(command: Command): Command {
  command.parent?.on("option:namespace", (value: string) => {
    command.setOptionValue("namespaces", collectCommas(withoutEquals(value), command.getOptionValue("namespaces")));
  });
  return command;
}

function parseFormat(value: string): OutputFormat {
  const known = FORMATS.find((name) => name === withoutEquals(value));
  if (!known) throw new InvalidArgumentError(`Allowed choices are ${FORMATS.join(", ")}.`);
  return known;
}
