/** A fresh server that is ready for Applications, with their repository. */
import { setTimeout as sleep } from "node:timers/promises";
import { CRDS } from "../../src/controller/install/crds.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { createRepository, type Files, type TestRepository } from "../../test/support/git.ts";
import type { Results } from "../report.ts";
import { onFreshServer } from "../scenarios.ts";
import type { Server } from "../server.ts";
import type { Sample } from "../tools.ts";
import { buildNamespaces } from "./apps.ts";

export interface Fleet {
  readonly server: Server;
  readonly repository: TestRepository;
  readonly firstCommit: string;
  /** The apps that are measured. */
  readonly indexes: readonly number[];
}

/** Takes the sample of one step. */
export type Recorder = (step: string, sample: Sample) => void;

export function createRecorder(results: Results, title: string, tool = "Fairlead"): Recorder {
  return (step, sample) => results.add(`${title} / ${tool} / ${step}`, sample);
}

/** The requests that are not counted: watches and Lease renewals. It wins over a counted user's schema by its name. */
const UNCOUNTED: KubeObject = {
  apiVersion: "flowcontrol.apiserver.k8s.io/v1",
  kind: "FlowSchema",
  metadata: { name: "aside" },
  spec: {
    matchingPrecedence: 2,
    priorityLevelConfiguration: { name: "exempt" },
    rules: [
      {
        subjects: [{ kind: "Group", group: { name: "system:serviceaccounts" } }],
        resourceRules: [
          { verbs: ["watch"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
          { verbs: ["update", "patch"], apiGroups: ["coordination.k8s.io"], resources: ["leases"], namespaces: ["*"] },
        ],
      },
    ],
  },
};

export async function prepareServer({ admin }: Server, indexes: readonly number[]): Promise<void> {
  await admin.applyAll([...CRDS, UNCOUNTED, ...buildNamespaces(indexes)]);
  // The CRDs become served, and the namespaces get their default objects.
  await sleep(3000);
}

export function runWithFleet(
  indexes: readonly number[],
  files: Files,
  work: (fleet: Fleet) => Promise<void>,
): Promise<void> {
  return onFreshServer(0, async (server) => {
    const repository = await createRepository();
    try {
      const firstCommit = await repository.commit(files);
      await prepareServer(server, indexes);
      await work({ server, repository, firstCommit, indexes });
    } finally {
      await repository.remove();
    }
  });
}
