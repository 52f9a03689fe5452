import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";

export default defineConfig({
  test: {
    // Most tests wait for the cluster rather than compute, so even two cores have room for three files at once.
    maxWorkers: Math.max(3, Math.min(6, availableParallelism() - 1)),
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: [...configDefaults.exclude, CLUSTER_TESTS],
          // Some start programs, on a machine that may be busy with a control plane.
          testTimeout: 30_000,
          hookTimeout: 30_000,
        },
      },
      {
        test: {
          name: "cluster",
          include: [CLUSTER_TESTS],
          // Vitest runs this only if one of the project's files is chosen.
          globalSetup: "test/support/global-setup.ts",
          testTimeout: 90_000,
          hookTimeout: 90_000,
        },
      },
    ],
  },
});
