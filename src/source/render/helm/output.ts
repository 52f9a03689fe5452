import type { Manifest } from "../../../resource/object.ts";
import type { HelmRelease } from "../../../resource/release.ts";
import { splitDocuments } from "../../split.ts";
import { OutputReading } from "../output.ts";

/** How the places in a chart are named in messages. */
export interface ChartNaming {
  readonly chart: string;
  fileOf(template: string): string;
}

/** The objects in Helm's YAML, each with the template that it came from. */
export function parseOutput(
  output: string,
  { chart, fileOf }: ChartNaming,
  isWanted: (template: string) => boolean = () => true,
): Manifest[] {
  const reading = new OutputReading();
  let template: string | undefined;
  const manifests = Array.from(splitDocuments(output, chart)).flatMap(({ text }) => {
    // Of a file of CRDs, only the first document is marked.
    template = /^\s*# Source: (.+)/.exec(text)?.[1] ?? template;
    if (!isWanted(template ?? "")) return [];
    return reading.takeOutput(text, template ? fileOf(template) : chart).map((each) => ({ ...each, template }));
  });
  return reading.finish(manifests);
}

/** A release's objects, and then its hooks. */
export function parseRelease({ manifest = "", hooks }: HelmRelease, naming: ChartNaming): Manifest[] {
  const documents = (hooks ?? []).map((hook) => `\n---\n# Source: ${hook.path}\n${hook.manifest}\n`);
  return parseOutput([manifest, ...documents].join(""), naming);
}
