/** Renders an Application on this machine as its controller would: held to its project, and with the cluster's answers. */
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { getKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor, redactError } from "../../core/redact.ts";
import { MINUTE } from "../../core/units.ts";
import { createReleaseRenderer } from "../../engine/helm/renderer.ts";
import { createValuesReader } from "../../engine/helm/values-reader.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { fetchCapabilities } from "../../kube/discovery.ts";
import type { FetchedDir } from "../../source/fetch/source-dir.ts";
import { generateManifests, type ManifestResponse } from "../../source/generate.ts";
import { selectHarmlessFlags } from "../../source/render/kustomize/flags.ts";
import type { RepoSource } from "../../source/resolve.ts";
import { createProjectKeyring, createUserKeyring } from "../../source/sops/keyring.ts";
import type { Capabilities, RenderContext } from "../../source/source.ts";
import { RenderPool } from "../../source/workspace/pool.ts";
import { runInWorkspace, Workspace } from "../../source/workspace/workspace.ts";
import { fetchRepoSource, locateFolder } from "./fetch.ts";
import type { InspectedApplication } from "./inspector.ts";
import type { SourceOverrides } from "./options.ts";
import { overrideFolder, overrideRevisions } from "./overrides.ts";

const NO_RECORDER = { recordRead: () => {}, recordFetch: () => {}, markUnbounded: () => {} };

export interface RenderedApplication extends ManifestResponse {
  /** The Secrets that the render has read from the cluster. */
  readonly secrets: readonly KubeObject[];
}

/** What a chart may ask of an app's destination. Each Secret that it is given is added to `secrets`. */
export function createCapabilities(
  given: SyncTarget,
  secrets: KubeObject[],
  signal: AbortSignal,
): () => Promise<Capabilities> {
  const note = (found: readonly (KubeObject | undefined)[]) =>
    secrets.push(...found.flatMap((each) => (each && getKindKey(each) === "Secret" ? each : [])));
  const cluster: Cluster = {
    ...given.cluster,
    async get(address, options) {
      const found = await given.cluster.get(address, options);
      note([found]);
      return found;
    },
    async list(collection, options) {
      const listed = await given.cluster.list(collection, options);
      note(listed.items);
      return listed;
    },
  };
  const target = { ...given, cluster };
  return async () => ({
    ...(await fetchCapabilities(cluster, { signal })),
    renderRelease: createReleaseRenderer(target),
    readValues: createValuesReader(target),
  });
}

/** All of a render's context that the Application and its settings decide. */
export function buildRenderContext({ resolved }: InspectedApplication): RenderContext {
  const { app, spec, releaseOptions, valuesFrom, projectContext } = resolved;
  return {
    name: (app.application ?? app).name,
    instanceName: projectContext.instanceName,
    namespace: app.namespace,
    project: spec.project || "default",
    ...releaseOptions,
    valuesFrom,
    limits: projectContext.limits,
    kustomizeBuildOptions: selectHarmlessFlags(projectContext.config.kustomizeBuildOptions),
  };
}

interface RenderOptions {
  readonly signal: AbortSignal;
  warn(message: string): void;
  /** Whether a chart is rendered as a first install in which `lookup` finds nothing. */
  readonly isAsArgoCd?: boolean;
}

export async function renderApplication(
  inspected: InspectedApplication,
  overrides: SourceOverrides,
  { signal, warn, isAsArgoCd }: RenderOptions,
): Promise<RenderedApplication> {
  const { sources: declared, patches: yaml = "", projectContext } = inspected.resolved;
  const revised = overrideRevisions(declared, overrides);
  const folder = overrides.local && (await locateFolder(overrides.local, signal));
  const { sources, local } = folder
    ? overrideFolder(revised, folder.path, overrides.local?.source)
    : { sources: revised };

  const secrets: KubeObject[] = [];
  const capabilities = isAsArgoCd
    ? () => fetchCapabilities(inspected.target.cluster, { signal })
    : createCapabilities(inspected.target, secrets, signal);
  const onWarning = (message: string): void => warn(createRedactor(secrets)(message));
  const context = { ...buildRenderContext(inspected), capabilities, plugins: overrides.plugins, onWarning, signal };
  const pool = new RenderPool({ allowLocalRepos: true, timeLimit: 5 * MINUTE });
  const user = new Workspace({ name: "", namespace: "", signal, onWarning });
  const fetched = new Map<string, FetchedDir>();
  const fetch = async (source: RepoSource, index: number): Promise<FetchedDir> => {
    if (folder && local?.includes(index)) {
      return { root: folder.root, path: folder.root, revision: "HEAD", isWorkTree: true, isArtifact: !source.isGit };
    }
    // Sources of one repository and revision get one commit, even if it is pushed to meanwhile.
    const key = `${source.key} ${source.revision}`;
    const dir = fetched.get(key) ?? (await fetchRepoSource(source, pool, user, signal));
    fetched.set(key, dir);
    return dir;
  };
  const { repositories, sopsKeys } = projectContext;
  const keyring =
    sopsKeys.secrets.length > 0
      ? createProjectKeyring(context.project ?? "", () => sopsKeys.secrets)
      : createUserKeyring(process.env);
  const host = pool.createHost({ repositories, keyring, recorder: NO_RECORDER, signal, fetch });
  try {
    const request = { sources, context, patches: { yaml, name: ANNOTATIONS.patches } };
    const response = await runInWorkspace(user, () => generateManifests(request, host));
    for (const message of [...response.repeated, ...(response.skipped ?? [])]) onWarning(message);
    return { ...response, secrets };
  } catch (error) {
    throw redactError(error, createRedactor(secrets));
  } finally {
    pool.close();
  }
}
