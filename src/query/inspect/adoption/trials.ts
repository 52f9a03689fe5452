/** Tries the copy of an Application or a set on this machine, with the settings of its new namespace. */
import type { SyncTrial, Trial } from "../../../argo/adoption/first-sync.ts";
import type { Application } from "../../../argo/api/application.ts";
import { generateSet } from "../../../argo/appset/generate.ts";
import type { GeneratorInputs } from "../../../argo/appset/generators/params.ts";
import { type ApplicationSet, checkSetSpec } from "../../../argo/appset/spec.ts";
import { isApplicationOrSet } from "../../../argo/ownership.ts";
import { resolveGeneratorAccess } from "../../../argo/settings/generator-access.ts";
import type { SettingsSnapshot } from "../../../argo/settings/resolve.ts";
import { memoize } from "../../../core/collections.ts";
import { FairleadError } from "../../../core/errors.ts";
import { getText } from "../../../core/json.ts";
import { MINUTE } from "../../../core/units.ts";
import { isTrackedByArgoCd } from "../../../plan/apply/tracking.ts";
import { openTree, type RepoTree } from "../../../source/fetch/tree.ts";
import { checkRepoSource } from "../../../source/resolve.ts";
import { withoutCredentials } from "../../../source/url.ts";
import { RenderPool } from "../../../source/workspace/pool.ts";
import { runInWorkspace, Workspace } from "../../../source/workspace/workspace.ts";
import { reviewApplication } from "../diff.ts";
import { fetchRepoSource } from "../fetch.ts";
import type { ApplicationInspector, InspectedApplication } from "../inspector.ts";
import { renderApplication } from "../render.ts";

/** What an error says of a copy. It is the copy's own fault only if it was found before anything was fetched. */
function toFailure(error: unknown, isResolved: boolean, signal: AbortSignal): Trial {
  if (!(error instanceof FairleadError) || signal.aborted) throw error;
  const type = !isResolved && error.code === "input" ? "invalid" : "unknown";
  return { type, message: withoutCredentials(error.message) };
}

async function trySync(inspected: InspectedApplication, isAsArgoCd: boolean, signal: AbortSignal): Promise<SyncTrial> {
  const rendered = await renderApplication(inspected, {}, { signal, warn: () => {}, isAsArgoCd });
  const options = { prune: true, isAsSync: isAsArgoCd, signal };
  const { differences, refusals, unread, state } = await reviewApplication(inspected, rendered, options);
  const plain = state.manifests.filter(({ placement }) => !placement.hook);
  const hooks = state.manifests.filter(
    ({ placement }) => placement.hook && placement.phases.some((each) => each.endsWith("Sync")),
  );
  return {
    type: "sync",
    unsupported: inspected.resolved.unsupported,
    children: plain.filter(({ ref }) => isApplicationOrSet(ref)),
    differences,
    refusals: [...refusals.map(({ message }) => message), ...(state.excluded ? [state.excluded] : [])],
    unread,
    hooks: hooks.map(({ ref }) => ref),
    isTracked: plain.some(({ key }) => isTrackedByArgoCd(state.live.get(key), inspected.target.app)),
  };
}

/** The copy under the original's name, which its objects' stamps have. */
function withOldName(inspected: InspectedApplication, namespace: string): InspectedApplication {
  const { app } = inspected.target;
  const application = app.application && { ...app.application, namespace };
  return { ...inspected, target: { ...inspected.target, app: { ...app, application, installation: undefined } } };
}

/** `leaves` is the namespace of Fairlead's that it goes back from, if Argo CD is to run it. */
export async function tryApplication(
  inspector: ApplicationInspector,
  copy: Application,
  leaves: string | undefined,
  signal: AbortSignal,
): Promise<Trial> {
  let inspected: InspectedApplication | undefined;
  try {
    inspected = await inspector.open(copy);
    return await trySync(leaves ? withOldName(inspected, leaves) : inspected, leaves !== undefined, signal);
  } catch (error) {
    return toFailure(error, inspected !== undefined, signal);
  }
}

const refuseRemote: GeneratorInputs["ask"] = () =>
  Promise.reject(new FairleadError("failed", "only the controller asks Git hosts and plugins"));

export async function trySet(copy: ApplicationSet, settings: SettingsSnapshot, signal: AbortSignal): Promise<Trial> {
  const pool = new RenderPool({ allowLocalRepos: true, timeLimit: 5 * MINUTE });
  const user = new Workspace({ name: "", namespace: "", signal });
  let isResolved = false;
  try {
    checkSetSpec(copy.spec);
    const project = getText(copy, "spec", "template", "spec", "project") || "default";
    const { repositories, clusters, ...access } = resolveGeneratorAccess(settings, copy.metadata.namespace, project);
    isResolved = true;
    const trees = new Map<string, Promise<RepoTree>>();
    const tree: GeneratorInputs["tree"] = ({ repoURL, revision }) =>
      memoize(trees, `${repoURL} ${revision}`, async () => {
        const source = checkRepoSource({ repoURL, targetRevision: revision, path: "." }, repositories, true);
        return openTree((await fetchRepoSource(source, pool, user, signal)).root);
      });
    const inputs = { ...access, tree, ask: refuseRemote, clusters: () => clusters };
    const { applications } = await runInWorkspace(user, () => generateSet(copy, inputs));
    return { type: "set", names: applications.map(({ metadata }) => metadata.name) };
  } catch (error) {
    return toFailure(error, isResolved, signal);
  } finally {
    pool.close();
  }
}
