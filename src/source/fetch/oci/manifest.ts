/** What a manifest in a registry describes, and which of its layers hold an artifact's files. */
import { FairleadError, truncateList } from "../../../core/errors.ts";
import { getIn, getList, getNumber, getText } from "../../../core/json.ts";
import { DIGEST } from "./reference.ts";

/** A manifest whose digest has been verified. */
export interface OciManifest {
  readonly digest: string;
  /** Its JSON, not yet checked. */
  readonly document: unknown;
}

export interface OciLayer {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
  /** The path that was pushed. */
  readonly title?: string;
  /** Whether ORAS packed it from a folder. */
  readonly isFolder: boolean;
}

/** A layer to fetch. It is one file if it has a `path`, and else a tar archive. */
export interface ContentLayer extends OciLayer {
  readonly path?: string;
}

export const MANIFEST_TYPES = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];

const HELM_CONFIG = "application/vnd.cncf.helm.config.v1+json";
export const HELM_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/** The media types that Argo CD takes for archives. ORAS also gives plain `tar` to any file that it pushes as it is. */
const ARCHIVE_TYPE = /tar(?:[+.]gzip)?$/;
const COMPRESSED_TYPE = /\btar[+.]\w+$/;
const ARCHIVE_NAME = /\.(?:tar|tgz|tar\.gz)$/;
const MANIFEST_NAME = /\.(?:ya?ml|json|jsonnet)$|(?:^|\/)Kustomization$/i;

export function isChartManifest({ document }: OciManifest): boolean {
  return getText(document, "config", "mediaType") === HELM_CONFIG;
}

export function isIndex({ document }: OciManifest): boolean {
  return getIn(document, "manifests") !== undefined;
}

/**
 * The layers that hold the files. As in Argo CD, that is the only archive, and layers of other types are passed over.
 * Where Argo CD would find none or several, they are the files and folders that `oras pull` would write.
 */
export function selectLayers({ document }: OciManifest): ContentLayer[] {
  const layers = getList(document, "layers").map(parseLayer);
  const typed = layers.filter(({ mediaType }) => ARCHIVE_TYPE.test(mediaType));
  const [only] = typed;
  if (only && typed.length === 1 && (isArchive(only) || !MANIFEST_NAME.test(only.title ?? ""))) return [only];
  const content = layers.filter((layer) => layer.title !== undefined || isArchive(layer));
  const archives = content.filter((layer) => isArchive(layer) && !layer.isFolder);
  const unknown = archives.find(({ mediaType }) => !ARCHIVE_TYPE.test(mediaType));
  if (unknown) throw createError(`A layer has the type ${unknown.mediaType}, and only tar and gzip can be unpacked.`);
  if (archives.length > 0) throw createError(`It has ${content.length} layers, and an archive must be the only one.`);
  if (content.length === 0) {
    const types = truncateList([...new Set(layers.map(({ mediaType }) => mediaType))]).join(", ");
    throw createError(`It has no layer with files${types && `, but only ${types}`}.`);
  }
  if (content.length === 1 && ARCHIVE_NAME.test(content[0]?.title ?? "")) return content;
  return content.map((layer) => (layer.isFolder ? layer : { ...layer, path: layer.title }));
}

/** Whether a layer cannot be a single file. */
function isArchive({ mediaType, title, isFolder }: OciLayer): boolean {
  return isFolder || COMPRESSED_TYPE.test(mediaType) || (title === undefined && ARCHIVE_TYPE.test(mediaType));
}

function parseLayer(descriptor: unknown): OciLayer {
  const [mediaType = "", digest = ""] = [getText(descriptor, "mediaType"), getText(descriptor, "digest")];
  const size = getNumber(descriptor, "size") ?? -1;
  if (!/^[\w.+/-]+$/.test(mediaType) || !DIGEST.test(digest) || !Number.isSafeInteger(size) || size < 0) {
    throw createError("A layer in its manifest has no valid media type, digest or size.");
  }
  const title = getText(descriptor, "annotations", "org.opencontainers.image.title") || undefined;
  const isFolder = getText(descriptor, "annotations", "io.deis.oras.content.unpack") === "true";
  return { mediaType, digest, size, title, isFolder };
}

function createError(message: string): FairleadError {
  return new FairleadError("input", message);
}
