import { type Command, InvalidArgumentError } from "commander";
import { collect } from "./common.ts";
import { addSourceFlags, type SourceFlags } from "./source.ts";

type Pairs = Readonly<Record<string, string>>;

/** What a run may do that it would otherwise refuse or leave. */
export interface OverrideFlags {
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
  /** False with `--no-hooks`. */
  readonly hooks?: boolean;
}

/** The flags that decide what a plan holds: the source, what an Application says beside it, and the consents. */
export interface PlanFlags extends SourceFlags, OverrideFlags {
  readonly name?: string;
  readonly createNamespace?: boolean;
  readonly prune?: boolean;
  readonly adopt?: boolean;
  readonly strictOrder?: boolean;
  readonly recreate?: boolean;
  readonly allowEmpty?: boolean;
  readonly syncOption?: readonly string[];
  readonly ignoreDifferences?: string;
  readonly includeKinds?: readonly string[];
  readonly acknowledgeExcluded?: readonly string[];
  readonly namespaceLabel?: Pairs;
  readonly namespaceAnnotation?: Pairs;
}

export const ADOPT = ["--adopt", "take over objects that belong to another app"] as const;
export const STRICT_ORDER = ["--strict-order", "refuse to create a prerequisite ahead of its wave"] as const;
export const RECREATE = ["--recreate", "delete and create an object whose change is to an immutable field"] as const;

export function addOverrideFlags(command: Command): Command {
  return command
    .option("--prune-protected", "also delete CRDs, bound claims and volumes, and namespaces that others use")
    .option("--confirm-deletion", "also delete objects whose sync options ask for a confirmation")
    .option("--no-hooks", "run no hook");
}

export function addPlanFlags(command: Command): Command {
  command
    .argument("<path...>", "manifests, a chart, a kustomization, Jsonnet, a Git or OCI URL, or - for standard input")
    .option("--name <name>", "the app's name (default: the folder's, file's or chart's)")
    .option("--create-namespace", "create the app's namespace if there is none")
    .option("--prune", "delete the app's objects that are no longer declared")
    .option(...ADOPT)
    .option(...STRICT_ORDER);
  return addOverrideFlags(addSourceFlags(command))
    .option(...RECREATE)
    .option("--allow-empty", "let an empty set of manifests prune the whole app")
    .option("--sync-option <option>", "an Argo CD sync option, such as Prune=confirm; may be repeated", collect)
    .option("--ignore-differences <file>", "a list of ignoreDifferences rules, or an Application that has them")
    .option("--include-kinds <kinds>", "manage these kinds although --config rules them out", collectKinds)
    .option("--acknowledge-excluded <kinds>", "leave out these kinds where --config rules them out", collectKinds)
    .option("--namespace-label <key=value>", "a label to keep on the app's namespace; may be repeated", collectPair)
    .option("--namespace-annotation <key=value>", "an annotation to keep on it; may be repeated", collectPair);
}

function collectKinds(list: string, earlier: readonly string[] = []): string[] {
  const kinds = list.split(",").map((kind) => kind.trim());
  // Given no value, the flag would swallow the next one.
  if (kinds.some((kind) => kind === "" || kind.startsWith("-"))) {
    throw new InvalidArgumentError("Name kinds, as in Lease,cert-manager.io/CertificateRequest, or * for all.");
  }
  return [...earlier, ...kinds];
}

function collectPair(pair: string, earlier: Pairs = {}): Pairs {
  const equals = pair.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as key=value.");
  return { ...earlier, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}
