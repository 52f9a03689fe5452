/** Pulls the files of an OCI artifact that is not a chart. */
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { FetchedDir } from "../source-dir.ts";
import { HELM_LAYER, type OciManifest, selectLayers } from "./manifest.ts";
import { downloadLayer } from "./registry.ts";
import type { RegistryTransport } from "./transport.ts";
import { ArtifactUnpacker, MAX_ARTIFACT_BYTES } from "./unpack.ts";

const MAX_LAYERS = 1000;

/** Unpacks an artifact into an empty folder, by default a scratch one. No layer is opened before it is verified. */
export async function pullArtifact(
  registry: RegistryTransport,
  manifest: OciManifest,
  workspace: Workspace,
  into?: string,
): Promise<FetchedDir> {
  const scratch = await workspace.ensureScratch();
  const root = into ?? (await mkdtemp(join(scratch, "artifact-")));
  const download = join(await mkdtemp(join(scratch, "layer-")), "blob");
  workspace.alias(`${root}/`, "");
  try {
    const layers = selectLayers(manifest);
    if (layers.length > MAX_LAYERS) refuse(`It has ${layers.length} layers, and the limit is ${MAX_LAYERS}.`);
    const bytes = layers.reduce((sum, { size }) => sum + size, 0);
    if (bytes > MAX_ARTIFACT_BYTES) refuse("Its layers take more than 1 GB, which is the limit.");
    const unpacker = new ArtifactUnpacker(root, workspace.context.signal);
    for (const layer of layers) {
      await downloadLayer(registry, layer, download);
      if (layer.path !== undefined) await unpacker.addFile(layer.path, download, layer.size);
      // A packaged chart keeps its files in one folder, which Argo CD takes for the root.
      else await unpacker.addArchive(download, layer.mediaType === HELM_LAYER ? 1 : 0);
    }
    await unpacker.finish();
    return { root, path: root, revision: manifest.digest, isArtifact: true };
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    throw new FairleadError(error.code, `${registry.address}@${manifest.digest} cannot be used. ${error.message}`);
  } finally {
    await rm(download, { force: true });
  }
}

function refuse(message: string): never {
  throw new FairleadError("input", message);
}
