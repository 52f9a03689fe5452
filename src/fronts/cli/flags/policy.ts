import { type Command, InvalidArgumentError } from "commander";
import { collect } from "./common.ts";

type Pairs = Readonly<Record<string, string>>;

/** What a run may do that it would otherwise refuse or leave. */
export interface OverrideFlags {
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
  /** False with `--no-hooks`. */
  readonly hooks?: boolean;
}

/** What an Argo CD Application says beside its source, and the consents of a command that takes manifests. */
export interface PolicyFlags extends OverrideFlags {
  readonly recreate?: boolean;
  readonly allowEmpty?: boolean;
  readonly syncOption?: readonly string[];
  readonly ignoreDifferences?: string;
  readonly config?: string;
  readonly includeKinds?: readonly string[];
  readonly acknowledgeExcluded?: readonly string[];
  readonly namespaceLabel?: Pairs;
  readonly namespaceAnnotation?: Pairs;
}

export interface GraceFlags {
  readonly grace?: string;
  readonly settle?: string;
}

export interface HistoryFlags {
  readonly rollbackOnFailure?: boolean;
  readonly historyLimit?: number;
}

export function addOverrideFlags(command: Command): Command {
  return command
    .option("--prune-protected", "also delete CRDs, bound claims and volumes, and namespaces that others use")
    .option("--confirm-deletion", "also delete objects whose sync options ask for a confirmation")
    .option("--no-hooks", "run no hook");
}

export function addRecreateFlag(command: Command): Command {
  return command.option("--recreate", "delete and create an object whose change is to an immutable field");
}

export function addPolicyFlags(command: Command): Command {
  return addRecreateFlag(addOverrideFlags(command))
    .option("--allow-empty", "let an empty set of manifests prune the whole app")
    .option("--sync-option <option>", "an Argo CD sync option, such as Prune=confirm; may be repeated", collect)
    .option("--ignore-differences <file>", "a list of ignoreDifferences rules, or an Application that has them")
    .option("--include-kinds <kinds>", "manage these kinds although --config rules them out", collectKinds)
    .option("--acknowledge-excluded <kinds>", "leave out these kinds where --config rules them out", collectKinds)
    .option("--namespace-label <key=value>", "a label to keep on the app's namespace; may be repeated", collectPair)
    .option("--namespace-annotation <key=value>", "an annotation to keep on it; may be repeated", collectPair);
}

/** Adds `--config`. A command that judges health has this flag among its health flags. */
export function addConfigFlag(command: Command): Command {
  return command.option("--config <file>", "an argocd-cm ConfigMap, for its ignoreDifferences rules and exclusions");
}

export function addGraceFlag(command: Command): Command {
  return command.option("--grace <duration>", "how long an error that may clear gets to clear (default: 30s)");
}

export function addGraceAndSettleFlags(command: Command): Command {
  return addGraceFlag(command).option(
    "--settle <duration>",
    "how long a new container with no readiness probe must stay up (default: 3s)",
  );
}

export function addHistoryFlags(command: Command): Command {
  return command
    .option("--rollback-on-failure", "after a failure or a timeout, go back to the last revision that succeeded")
    .option("--history-limit <count>", "how many revisions to keep (default: 10)", parsePositiveInteger);
}

export function parsePositiveInteger(value: string): number {
  if (!/^[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError("Use a whole number, 1 or more.");
  return Number(value);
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
