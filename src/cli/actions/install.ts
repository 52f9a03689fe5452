import manifest from "../../../package.json" with { type: "json" };
import { installManifests } from "../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { printManifests } from "../manifests.ts";

export interface InstallFlags {
  readonly image?: string;
  readonly destination?: readonly string[];
  readonly crds: boolean;
}

export function install(
  namespaces: readonly string[] | undefined,
  { image = `fairlead:${manifest.version}`, destination, crds }: InstallFlags,
  invocation: Invocation,
): number {
  printManifests(installManifests({ image, namespaces, destinations: destination, crds }), invocation);
  return EXIT.done;
}
