/** The plugin generator: a row for each set of parameters that a service gives. */
import type { GeneratorOptions } from "../spec.ts";
import { type AskRemote, type FoundRow, getPollInterval } from "./remote.ts";

export async function readPluginRows(options: GeneratorOptions<"plugin">, ask: AskRemote): Promise<FoundRow[]> {
  const parameters = options.input?.parameters ?? {};
  const query = { kind: "plugin", configMap: options.configMapRef.name, parameters } as const;
  const found = await ask(query, getPollInterval(options));
  return found.map((params) => ({ params: { ...params, generator: { input: { parameters } } } }));
}
