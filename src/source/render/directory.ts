/** A folder of plain manifests and Jsonnet, or one such file. */
import { join, relative } from "node:path";
import picomatch from "picomatch";
import type { Manifest } from "../../resource/object.ts";
import { decode } from "../bytes.ts";
import { contentsOf } from "../files.ts";
import { MANIFEST, type Selection } from "../folders.ts";
import { collectManifests } from "../parse.ts";
import { isOtherData, SKIP_MARK } from "../skipping.ts";
import type { Job } from "./job.ts";
import { jsonnetFor } from "./jsonnet/jsonnet.ts";
import { OutputReading } from "./output.ts";
import { OVERRIDE_FILE } from "./overrides.ts";
import { isCheckout, isWithin, nameOf, type Place } from "./place.ts";
import type { DirectoryOptions } from "./source.ts";

const NOT_DATA = `this is neither a manifest nor other YAML or JSON data. If it is meant to be so, exclude it or start it with the line # ${SKIP_MARK}`;

export async function renderDirectory(options: DirectoryOptions, job: Job): Promise<Manifest[]> {
  const { place, workspace } = job;
  const reading = new OutputReading(workspace.tenant?.maxBytes);
  const evaluate = jsonnetFor(options.jsonnet ?? {}, job);
  const search = { recursive: options.recurse, signal: workspace.context.signal, onWarning: workspace.warn };
  const manifests: Manifest[][] = [];
  for await (const { file, bytes } of contentsOf([place.path], search, reading, selectionOf(options, place))) {
    const name = nameOf(place, file);
    const text = decode(bytes, name, reading);
    if (text === undefined) continue;
    if (text.trim() === "") {
      workspace.warn(`${name} is empty.`);
    } else if (file.endsWith(".jsonnet")) {
      manifests.push(reading.takeOutput(await evaluate(file), name));
    } else if (place.root !== undefined && !/\b(?:apiVersion|kind|metadata)\b/.test(text)) {
      // Argo CD passes over such files, so repositories that were made for it have them.
      if (!MANIFEST.test(file) || isOtherData(text)) workspace.warn(`Skipped ${name}: it holds no Kubernetes object.`);
      else reading.report({ file: name }, NOT_DATA);
    } else {
      manifests.push(collectManifests(text, name, reading));
    }
  }
  const all = reading.finish(manifests.flat());
  if (all.length === 0 && options.include) workspace.warn(`No manifest matches ${options.include}.`);
  return all;
}

function selectionOf({ include, exclude, disableExtensionFilter }: DirectoryOptions, place: Place): Selection {
  const folder = place.path;
  // The folder that every included file is in.
  const base = join(folder, /^[^*?[{\\]*\//.exec(include ?? "")?.[0] ?? "");
  const included = include ? matcherOf(include) : () => true;
  const excluded = exclude ? matcherOf(exclude) : () => false;
  return {
    names: disableExtensionFilter ? /(?<!\.libsonnet)$/ : /\.(?:ya?ml|json|jsonnet)$/i,
    allows(path) {
      const within = relative(folder, path);
      return included(within) && !excluded(within) && !OVERRIDE_FILE.test(within);
    },
    reaches(path) {
      const within = relative(folder, path);
      const isExcluded = within !== "" && (excluded(within) || excluded(`${within}/*`));
      return !isExcluded && (isWithin(base, path) || isWithin(path, base));
    },
    isCheckout: isCheckout(place),
  };
}

/** In Argo CD's globs, `*` crosses folders and braces may hold a single choice. */
function matcherOf(glob: string): (path: string) => boolean {
  const options = { bash: true, dot: true, nonegate: true, noextglob: true, posix: true };
  return picomatch(glob.replace(/\{([^{},]+)\}/g, "$1"), options);
}
