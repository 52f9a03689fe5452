// Usage: node deploy.js NAMESPACE [IMAGE]
import { connect, explain, formatRef, manifestsOf } from "fairlead";

const [namespace, image = "nginx:1.29"] = process.argv.slice(2);

// Plain objects, as cdk8s gives from `chart.toJson()`.
const labels = { app: "web" };
const template = { metadata: { labels }, spec: { containers: [{ name: "web", image }] } };
const objects = [
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { colour: "blue" } },
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web" },
    spec: { selector: { matchLabels: labels }, template },
  },
];

// An interrupted sync records what it did, and the next one finishes it.
const interruption = new AbortController();
process.once("SIGINT", () => interruption.abort());
const app = { name: "shop", namespace, manifests: manifestsOf(objects), signal: interruption.signal };

const client = await connect();
try {
  const plan = await client.plan(app);
  console.log(`The plan has ${plan.steps.length} steps.`);
  for (const { action, ref } of await client.diff(app)) console.log(`To ${action}: ${formatRef(ref)}`);

  const result = await client.sync({
    ...app,
    onEvent: (event) =>
      event.type === "object" &&
      console.log(formatRef(event.object.ref), event.object.verdict?.message ?? event.object.action),
  });
  console.log(`The sync has ${result.outcome}.`);
  if (result.outcome !== "succeeded") {
    const { objects: found } = await client.why({ target: "deployment/web", namespace });
    console.log(explain(found[0].verdict, namespace).join("\n"));
    process.exitCode = 1;
  }
} finally {
  client.close();
}
