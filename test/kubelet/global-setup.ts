import type { TestProject } from "vitest/node";
import { findBinaries, getOfficialReleases } from "../../src/sandbox/binaries.ts";
import { startRealCluster } from "./cluster/start.ts";

declare module "vitest" {
  export interface ProvidedContext {
    /** Whether containers run. It is not set for the tests that use the shared sandbox. */
    runsContainers?: boolean;
    /** On a cluster that lacks the tests' registry, the BusyBox image that stands in for every other. */
    busybox?: string;
  }
}

const DEFAULT_BUSYBOX = "busybox:1.37";

const onProgress = (message: string) => void process.stderr.write(`${message}\n`);

/** One cluster with a real kubelet for every test of the tier, or the one that FAIRLEAD_TEST_REAL_KUBECONFIG names. */
export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  project.provide("runsContainers", true);
  const given = process.env.FAIRLEAD_TEST_REAL_KUBECONFIG;
  if (given) {
    project.provide("kubeconfig", given);
    project.provide("busybox", process.env.FAIRLEAD_TEST_BUSYBOX || DEFAULT_BUSYBOX);
    return undefined;
  }
  const binaries = await findBinaries({ env: process.env, releases: getOfficialReleases(), onProgress });
  onProgress("Starting a real control plane with a real kubelet and containerd");
  const cluster = await startRealCluster(binaries);
  project.provide("kubeconfig", cluster.kubeconfig);
  return cluster.stop;
}
