/** Renders one side of one Application with its cluster's APIs and lookups. */
import type { OfflineRenderRequest } from "../../check/renderer.ts";
import type { CheckFinding } from "../../check/report.ts";
import { FairleadError } from "../../core/errors.ts";
import type { KubeObject, Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { collectRenders } from "../../core/release.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { InspectedApplication } from "../../query/inspect/inspector.ts";
import { buildRenderContext, createCapabilities } from "../../query/inspect/render.ts";
import type { RepoSide } from "../repo-side.ts";

export interface LiveRender {
  /** One of these two is set. */
  readonly manifests?: readonly Manifest[];
  readonly failure?: CheckFinding;
  readonly secrets: readonly KubeObject[];
  /** Whether the chart has had the value of a Secret. */
  readonly hasSeenSecrets: boolean;
  /** Whether some values were made up, as those of an encrypted file are. */
  readonly hasMadeUpValues: boolean;
}

interface LiveRenderRequest {
  readonly inspected: InspectedApplication;
  readonly files: RepoSide;
  readonly request: OfflineRenderRequest;
  /** The APIs that the change itself brings. */
  readonly comingApis?: readonly string[];
  /** More limits on lookups, beside those of the side's own project. */
  readonly forbids?: SyncTarget["forbids"];
  readonly signal: AbortSignal;
}

/** Notes the reads that fail. Helm words those as its own errors, and they are no fault of the chart. */
function noteFailures(cluster: Cluster, failures: unknown[]): Cluster {
  const note = (error: unknown): never => {
    if (!hasStatus(error, 404)) failures.push(error);
    throw error;
  };
  return {
    ...cluster,
    get: (address, options) => cluster.get(address, options).catch(note),
    list: (collection, options) => cluster.list(collection, options).catch(note),
  };
}

const isHelmRecord = ({ type }: KubeObject): boolean => type === "helm.sh/release.v1";

/** It throws if the cluster, and not the source, is why there are no manifests. */
export async function renderOnCluster(given: LiveRenderRequest): Promise<LiveRender> {
  const { inspected, files, request, comingApis = [], signal } = given;
  const { target, resolved } = inspected;
  const secrets: KubeObject[] = [];
  const failures: unknown[] = [];
  const forbids: SyncTarget["forbids"] = (ref) => target.forbids?.(ref) ?? given.forbids?.(ref);
  const ask = createCapabilities(
    { ...target, forbids, cluster: noteFailures(target.cluster, failures) },
    secrets,
    signal,
  );
  const capabilities = async () => {
    const found = await ask();
    return { ...found, apiVersions: [...new Set([...found.apiVersions, ...comingApis])].sort() };
  };
  const { repositories, digest } = resolved.projectContext;
  const rules = { digest, forbids: repositories.forbids, forbidsDownload: repositories.forbidsDownload };
  const { instanceName, valuesFrom, reuseValues, resetValues } = buildRenderContext(inspected);
  const extras = { capabilities, instanceName, valuesFrom, reuseValues, resetValues };
  const { output, failure } = await files.renderUncached({ ...request, rules }, extras);
  if (failure && failures[0] instanceof FairleadError) throw failures[0];

  const lookups = collectRenders(output?.manifests ?? []).flatMap(({ inputs }) => inputs?.lookups ?? []);
  const asksForSecrets = !output || lookups.some(({ api }) => api.kind === "Secret");
  const hasSeenSecrets = Boolean(reuseValues) || secrets.some((each) => asksForSecrets || !isHelmRecord(each));
  const message = hasSeenSecrets
    ? "It cannot be rendered with the cluster's objects. The error is not shown, since the chart has read a Secret. `fairlead app diff --local` shows it."
    : createRedactor(secrets)(failure?.message ?? "");
  return {
    manifests: output?.manifests,
    failure: failure && { ...failure, message },
    secrets,
    hasSeenSecrets,
    hasMadeUpValues: Boolean(output?.missingInputs.length),
  };
}
