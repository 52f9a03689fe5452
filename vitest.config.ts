import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";
/** Each takes most of a minute, or more. `npm run test:slow` runs them, and so does CI. */
const SLOW_TESTS = [
  "test/package/install.test.ts",
  "test/package/demo.test.ts",
  "test/client/applications/adopt.cluster.test.ts",
  "test/faults/faults.cluster.test.ts",
  "test/controller/e2e/fleet.cluster.test.ts",
  "test/controller/e2e/requests.cluster.test.ts",
  "test/controller/histories/search.cluster.test.ts",
  "test/controller/histories/rollouts.cluster.test.ts",
  "test/controller/notifications/fleet.cluster.test.ts",
  "test/controller/notifications/gitea.cluster.test.ts",
  "test/controller/rollouts/dependencies.cluster.test.ts",
  "test/controller/rollouts/rollbacks.cluster.test.ts",
  "test/controller/rollouts/sets.cluster.test.ts",
  "test/docs/rollouts.cluster.test.ts",
  "test/generators/gitea.cluster.test.ts",
  "test/fronts/cli/controller.cluster.test.ts",
  "test/fronts/ui/page.cluster.test.ts",
  "test/fronts/ui/team.cluster.test.ts",
  "test/fronts/ui/streams.test.ts",
  "test/server/argocd.cluster.test.ts",
  "test/server/page.cluster.test.ts",
  "test/server/rest.cluster.test.ts",
  "test/fronts/pulumi/resources.cluster.test.ts",
  "test/fronts/terraform/application.cluster.test.ts",
  "test/fronts/terraform/charts.cluster.test.ts",
  "test/fronts/terraform/sync.cluster.test.ts",
  "test/source/sops/cli.cluster.test.ts",
  "test/fronts/terraform/settings.cluster.test.ts",
];

/** These need containers that run. The cluster tests beside them run on both nodes, which keeps the two alike. */
const KUBELET_TESTS = "test/kubelet/*.kubelet.test.ts";

const WITH_SANDBOX = {
  // Vitest runs this only if one of the project's files is chosen.
  globalSetup: "test/support/global-setup.ts",
  testTimeout: 90_000,
  hookTimeout: 90_000,
};

export default defineConfig({
  test: {
    // Most tests wait for the cluster rather than compute, so even two cores have room for three files at once.
    maxWorkers: Math.max(3, Math.min(6, availableParallelism() - 1)),
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: [...configDefaults.exclude, CLUSTER_TESTS, KUBELET_TESTS, ...SLOW_TESTS],
          // Some start programs, on a machine that may be busy with a control plane.
          testTimeout: 30_000,
          hookTimeout: 30_000,
        },
      },
      {
        test: {
          name: "cluster",
          include: [CLUSTER_TESTS],
          exclude: [...configDefaults.exclude, ...SLOW_TESTS],
          ...WITH_SANDBOX,
        },
      },
      // Each of these keeps two cores busy by itself, so side by side they would only run into their time limits.
      { test: { name: "slow", include: SLOW_TESTS, ...WITH_SANDBOX, testTimeout: 180_000, fileParallelism: false } },
      {
        test: {
          name: "kubelet",
          include: [KUBELET_TESTS, "test/kubelet/*.cluster.test.ts"],
          globalSetup: "test/kubelet/global-setup.ts",
          // A kubelet's back-offs cannot be shortened.
          testTimeout: 180_000,
          hookTimeout: 90_000,
        },
      },
    ],
  },
});
