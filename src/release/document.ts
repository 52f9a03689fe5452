/** Converts between manifests and the JSON in which Helm keeps a revision. */

import { type Fields, getFields, getIn, getList, toDigest } from "../core/json.ts";
import { getAnnotation, type Manifest, splitAnnotation } from "../core/object.ts";
import { type ChartRender, type HelmRelease, isFromCrds, isReleaseObject, type StoredRender } from "../core/release.ts";
import { toExactYaml } from "../core/yaml.ts";
import { withNamespace } from "../plan/desired/objects.ts";
import { parseRelease } from "../source/render/helm/chart.ts";

/** A digest of the top chart and the values. It leaves out what differs between runs and between versions of Helm. */
export function digestRelease({ chart, config }: HelmRelease): string {
  const contents = (list: string): unknown[] =>
    getList(chart, list).map((file) => [getIn(file, "name"), getIn(file, "data")]);
  const [templates, files] = [contents("templates"), contents("files")];
  return toDigest([getIn(chart, "metadata"), getFields(chart, "values"), templates, files, getFields(config)]);
}

export function summarizeRelease({ chart, config, info }: HelmRelease): StoredRender["summary"] {
  return { chart: { metadata: getIn(chart, "metadata"), values: getIn(chart, "values") }, config, notes: info?.notes };
}

/** A revision that Helm deployed, as if it were one of Fairlead's renders. */
export function importRelease(stored: HelmRelease, release: StoredRender["release"], uid: string): StoredRender {
  const { version } = stored;
  const naming = { chart: `revision ${version} of the Helm release ${release.name}`, fileOf: (path: string) => path };
  return {
    id: uid,
    release,
    version,
    action: "upgrade",
    digest: digestRelease(stored),
    summary: summarizeRelease(stored),
    output: parseRelease(stored, naming),
  };
}

const getTemplatePath = ({ template, origin }: Manifest): string => template ?? origin.file;

const toManifestYaml = ({ object }: Manifest): string => toExactYaml(withNamespace(object, object.metadata.namespace));

function describeHook(manifest: Manifest): NonNullable<HelmRelease["hooks"]>[number] {
  const { object } = manifest;
  const listed = (name: string): string[] =>
    splitAnnotation(getAnnotation(object, `helm.sh/${name}`)).map((item) => item.toLowerCase());
  return {
    name: object.metadata.name,
    kind: object.kind,
    path: getTemplatePath(manifest),
    manifest: toManifestYaml(manifest),
    events: listed("hook").map((event) => (event === "test-success" ? "test" : event)),
    weight: Number.parseInt(getAnnotation(object, "helm.sh/hook-weight")?.value ?? "", 10) || 0,
    delete_policies: listed("hook-delete-policy"),
    output_log_policies: listed("hook-output-log-policy"),
  };
}

/**
 * The revision that deploys these manifests. Where they are just what Helm printed it keeps Helm's text, and otherwise,
 * as after a patch or for a rollback, it is written from the objects.
 */
export function composeRelease(render: ChartRender, manifests: readonly Manifest[], info: Fields): HelmRelease {
  const { release, version, printed, output, summary } = render;
  const { notes, sensitiveValues: _sensitiveValues, ...essentials } = summary;
  const isAsPrinted =
    printed?.manifest !== undefined &&
    manifests.length === output.length &&
    manifests.every(({ object }, index) => object === output[index]?.object);
  const templated = manifests.filter((manifest) => !isFromCrds(manifest));
  const compose = (): Pick<HelmRelease, "manifest" | "hooks"> => ({
    manifest: templated
      .filter(isReleaseObject)
      .map((manifest) => `---\n# Source: ${getTemplatePath(manifest)}\n${toManifestYaml(manifest)}`)
      .join(""),
    hooks: templated.filter((manifest) => !isReleaseObject(manifest)).map(describeHook),
  });
  const content = { ...essentials, ...printed, ...(!isAsPrinted && compose()) };
  // Helm 4 then applies on the server too, as the same field manager.
  return { ...content, ...release, version, info: { ...info, notes }, apply_method: "ssa" };
}
