import type { TestProject } from "vitest/node";
import { findBinaries, getOfficialReleases } from "../../src/sandbox/binaries.ts";
import { startSandbox } from "../../src/sandbox/index.ts";

declare module "vitest" {
  export interface ProvidedContext {
    /** The path of the shared sandbox's kubeconfig. */
    kubeconfig: string;
    /** The folder with kubectl and the control plane's programs. */
    binaries: string;
  }
}

const onProgress = (message: string) => void process.stderr.write(`${message}\n`);

/** One sandbox for every cluster test, or the running one that FAIRLEAD_TEST_KUBECONFIG names. */
export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  const binaries = await findBinaries({ env: process.env, releases: getOfficialReleases(), onProgress });
  project.provide("binaries", binaries);
  const running = process.env.FAIRLEAD_TEST_KUBECONFIG;
  if (running) {
    project.provide("kubeconfig", running);
    return undefined;
  }
  const sandbox = await startSandbox({ binaries, admissionWebhooks: true, backoffScale: 0.1, onProgress });
  project.provide("kubeconfig", sandbox.kubeconfig);
  return sandbox.stop;
}
