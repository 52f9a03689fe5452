// Usage: node application.js APPLICATION_NAMESPACE REPOSITORY PATH DESTINATION_NAMESPACE
import { connect } from "fairlead";

const [namespace, repoURL, path, destination] = process.argv.slice(2);
const app = { name: "shop", namespace };

const client = await connect();
try {
  await client.applyApplication({
    ...app,
    spec: {
      project: "default",
      source: { repoURL, path },
      destination: { server: "https://kubernetes.default.svc", namespace: destination },
      syncPolicy: { automated: { prune: true } },
    },
  });
  const { outcome, message } = await client.waitForApplication({
    ...app,
    failedPhaseRetryLimit: 5,
    onProgress: ({ awaited }) => console.log(`Waiting for ${awaited}.`),
  });
  console.log(message);
  process.exitCode = outcome === "succeeded" ? 0 : 1;
} finally {
  client.close();
}
