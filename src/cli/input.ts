import { resolve } from "node:path";
import {
  FairleadError,
  type Manifest,
  type PlanOptions,
  readManifests,
  readPatches,
  render,
  type SourceType,
} from "../index.ts";
import { appNameOf } from "./app-name.ts";
import type { Surroundings } from "./destination.ts";
import type { HealthFlags, InputFlags } from "./flags.ts";
import type { Invocation } from "./invocation.ts";
import { describeLocation, type Location, locationOf } from "./location.ts";
import { collectGarbageSooner } from "./memory.ts";
import { FOR, flagsGiven, type Purpose, type SourceFlags } from "./source-flags.ts";
import { sourceOptionsOf } from "./source-options.ts";

interface Input {
  readonly manifests: readonly Manifest[];
  /** Where they came from, for the record. */
  readonly source: string;
}

const MANY = 2000;

const PURPOSES: Readonly<Record<SourceType, readonly [Purpose, ...Purpose[]]>> = {
  Directory: ["folder", "jsonnet"],
  Helm: ["chart", "anyChart"],
  Kustomize: ["kustomization", "anyChart"],
};

/** Reads or renders the manifests, and gathers what the engine needs to plan them. */
export async function readInput(
  paths: readonly string[],
  flags: InputFlags & Pick<HealthFlags, "config">,
  { globals: { namespace }, interrupts: { signal } }: Invocation,
  onWarning: (message: string) => void,
  surroundings: Surroundings,
): Promise<PlanOptions & Input> {
  const location = locationOf(paths, flags);
  const name = await appNameOf(paths, flags.name, location);

  const read = async (): Promise<Input> => {
    const { recursive, ...others } = flags;
    refuseMisfits(others, [], paths.length > 1 ? "there are several paths" : "this is a plain file");
    const source = paths.map((path) => (path === "-" ? "standard input" : resolve(path))).join(", ");
    return { manifests: await readManifests(paths, { recursive, signal, onWarning }), source };
  };

  const renderFrom = async (from: Location): Promise<Input> => {
    const fetching = from.kind === "local" ? [] : [from.kind];
    const where = from.kind === "local" ? "a local path" : FOR[from.kind];
    refuseMisfits(flags, [...fetching, ...Object.values(PURPOSES).flat()], `this is ${where}`);
    const { options, sources } = sourceOptionsOf(flags);
    const { manifests, revision } = await render(
      { ...from.source, ...options },
      {
        name,
        namespace: namespace ?? (await surroundings.namespace()),
        capabilities: surroundings.capabilities,
        kustomizeBuildOptions: buildOptionsOf(flags),
        config: flags.config,
        ...{ rerender: flags.rerender, reuseValues: flags.reuseValues, resetValues: flags.resetValues },
        sources,
        patches: flags.patch && (await readPatches(flags.patch)),
        signal,
        onWarning,
        onDetect: (type) => refuseMisfits(flags, [...fetching, ...PURPOSES[type]], `this is ${FOR[PURPOSES[type][0]]}`),
      },
    );
    refuseUnusedJsonnetFlags(flags, manifests);
    return { manifests, source: describeLocation(from, revision) };
  };

  const { createNamespace, prune, adopt, strictOrder } = flags;
  const input = await (location ? renderFrom(location) : read());
  if (input.manifests.length > MANY) collectGarbageSooner();
  const requireOverlap = flags.name === undefined;
  return { ...input, name, namespace, createNamespace, prune, adopt, strictOrder, requireOverlap, signal };
}

function buildOptionsOf({ enableHelm, kustomizeOption = [] }: SourceFlags): string[] {
  const words = kustomizeOption.flatMap((option) =>
    /^--[\w-]+=/.test(option) ? option : (option.match(/\S+/g) ?? []),
  );
  return enableHelm ? ["--enable-helm", ...words] : words;
}

/** A flag that did nothing would deploy something other than what was meant. */
function refuseMisfits(flags: SourceFlags, fitting: readonly Purpose[], fact: string): void {
  const misfit = flagsGiven(flags).find(({ purpose }) => !fitting.includes(purpose));
  if (misfit) throw new FairleadError("input", `${misfit.flag} is for ${FOR[misfit.purpose]}, but ${fact}.`);
}

function refuseUnusedJsonnetFlags(flags: SourceFlags, manifests: readonly Manifest[]): void {
  if (manifests.length === 0 || manifests.some(({ origin }) => origin.file.endsWith(".jsonnet"))) return;
  const others = (Object.keys(FOR) as Purpose[]).filter((purpose) => purpose !== "jsonnet");
  refuseMisfits(flags, others, "no object comes from a .jsonnet file");
}
