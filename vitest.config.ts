import { configDefaults, defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";

export default defineConfig({
  test: {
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
