import { type KindFilter, kindFilterIn } from "./plan/exclusions.ts";
import { readArgoConfig } from "./source/argocd-config.ts";
import { parseYaml } from "./source/parse.ts";

export interface KindFilterSources {
  /** A file that holds an `argocd-cm` ConfigMap. */
  readonly config?: string;
}

/** Its `resource.exclusions` and `resource.inclusions`, as a `kindFilter` option. */
export async function readKindFilter({ config }: KindFilterSources = {}): Promise<KindFilter> {
  return config === undefined ? {} : kindFilterIn(await readArgoConfig(config), config, parseYaml);
}
