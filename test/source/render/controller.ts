/** The controller's sources, opened for one test. */
import { expect, onTestFinished, vi } from "vitest";
import type { LogEntry } from "../../../src/controller/options.ts";
import { openRepoService, type RepoServiceOptions } from "../../../src/controller/repo/service.ts";
import type { ManifestRequest, RepoReadOptions } from "../../../src/controller/repo/types.ts";
import { FairleadError } from "../../../src/core/errors.ts";
import type { ManifestResponse } from "../../../src/source/generate.ts";
import type { DependencyRef, RepositoryCredentials, Source } from "../../../src/source/source.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { PATH } from "./setup.ts";

export const signal = new AbortController().signal;

export function makeRequest(
  sources: Source | readonly Source[],
  changes: Partial<ManifestRequest> = {},
): ManifestRequest {
  return {
    name: "shop",
    namespace: "prod",
    project: "default",
    sources: [sources].flat(),
    repositories: { forbids: () => undefined, credentialsFor: () => undefined },
    config: { kustomizeBuildOptions: [], pollEvery: 0 },
    capabilities: async () => ({ kubeVersion: "v1.34.0", apiVersions: [] }),
    ...changes,
  };
}

/** By the start of a URL. */
export function withCredentials(known: Record<string, RepositoryCredentials>): Pick<ManifestRequest, "repositories"> {
  const credentialsFor = (url: string) => Object.entries(known).find(([start]) => url.startsWith(start))?.[1];
  const resolveDependency = ({ repository: url }: DependencyRef) => ({ url, credentials: credentialsFor(url) });
  return { repositories: { forbids: () => undefined, credentialsFor, resolveDependency } };
}

export const namesIn = ({ manifests }: ManifestResponse) => manifests.map(({ object }) => object.metadata.name);

export function opened(options: Partial<RepoServiceOptions> = {}, env: Record<string, string> = {}) {
  const folder = folderWith();
  const logs: LogEntry[] = [];
  for (const [name, value] of Object.entries({ PATH, ...env })) vi.stubEnv(name, value);
  const before = process.env.TMPDIR;
  vi.stubEnv("TMPDIR", folder);
  const sources = openRepoService({ allowLocalRepos: true, log: (entry) => logs.push(entry), ...options });
  vi.stubEnv("TMPDIR", before);
  onTestFinished(() => {
    sources.close();
    vi.unstubAllEnvs();
  });
  const once = (...given: Parameters<typeof makeRequest>) => sources.readOnce(makeRequest(...given), signal);
  return {
    sources,
    logs,
    /** Holds all that it writes. */
    folder,
    once,
    async refusal(source: unknown, changes?: Partial<ManifestRequest>): Promise<string> {
      const error = await once(source as Source, changes).catch((thrown: unknown) => thrown);
      expect(error).toBeInstanceOf(FairleadError);
      return (error as FairleadError).message;
    },
    follow(...given: Parameters<typeof makeRequest>) {
      const onChange = vi.fn();
      const subscription = sources.subscribe(onChange);
      return {
        onChange,
        close: () => subscription.close(),
        changed: () => expect.poll(() => onChange.mock.calls.length, { timeout: 20_000 }).toBeGreaterThan(0),
        read(refresh?: RepoReadOptions["refresh"], changes?: Partial<ManifestRequest>) {
          onChange.mockClear();
          return subscription.read({ ...makeRequest(...given), ...changes }, { refresh, signal });
        },
      };
    },
  };
}
