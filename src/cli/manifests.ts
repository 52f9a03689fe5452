import { exactYamlOf } from "../text/yaml.ts";
import type { Invocation } from "./invocation.ts";

/** In a form that kubectl takes. */
export function printManifests(items: readonly object[], { globals, terminal }: Invocation): void {
  if (globals.output === "json") terminal.printJson({ apiVersion: "v1", kind: "List", items });
  else terminal.write(items.map(exactYamlOf).join("---\n"));
}
