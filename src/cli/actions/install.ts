import { dump } from "js-yaml";
import manifest from "../../../package.json" with { type: "json" };
import { installManifests } from "../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";

export interface InstallFlags {
  readonly image?: string;
  readonly destination?: readonly string[];
  readonly crds: boolean;
}

export function install(
  namespaces: readonly string[] | undefined,
  { image = `fairlead:${manifest.version}`, destination, crds }: InstallFlags,
  { globals, terminal }: Invocation,
): number {
  const items = installManifests({ image, namespaces, destinations: destination, crds });
  if (globals.output === "json") terminal.printJson({ apiVersion: "v1", kind: "List", items });
  else terminal.write(items.map((item) => dump(item, { noRefs: true, lineWidth: -1 })).join("---\n"));
  return EXIT.done;
}
