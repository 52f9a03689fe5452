import type { KustomizeOptions } from "../source.ts";
import type { Expand } from "../variables.ts";

/** Argo CD's overrides as arguments of `kustomize edit`, in its order. Patches have no such command. */
export function editsFor(options: KustomizeOptions, expand: Expand): string[][] {
  const { namePrefix, nameSuffix, namespace, images = [], replicas = [], components = [] } = options;
  const flags = (given: Record<string, boolean | undefined>) => Object.keys(given).filter((flag) => given[flag]);
  const pairs = (map: Readonly<Record<string, string>> = {}, convert: Expand = String) =>
    Object.entries(map).map(([key, value]) => `${key}:${convert(value)}`);
  const labelFlags = flags({
    "--force": options.forceCommonLabels,
    "--without-selector": options.labelWithoutSelector,
    "--include-templates": options.labelIncludeTemplates,
  });
  const annotationFlags = flags({ "--force": options.forceCommonAnnotations });
  const annotations = pairs(options.commonAnnotations, options.commonAnnotationsEnvsubst ? expand : undefined);
  return [
    edit(["set", "nameprefix"], namePrefix ? [namePrefix] : []),
    edit(["set", "namesuffix"], nameSuffix ? [nameSuffix] : []),
    edit(["set", "image"], images.map(expand)),
    edit(
      ["set", "replicas"],
      replicas.map(({ name, count }) => `${name}=${count}`),
    ),
    edit(["add", "label", ...labelFlags], pairs(options.commonLabels, expand)),
    edit(["add", "annotation", ...annotationFlags], annotations),
    edit(["set", "namespace"], namespace ? [namespace] : []),
    edit(["add", "component"], components),
  ].flat();
}

function edit(command: readonly string[], operands: readonly string[]): string[][] {
  return operands.length > 0 ? [["edit", ...command, "--", ...operands]] : [];
}
