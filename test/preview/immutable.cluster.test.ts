/** The table of immutable fields, held against the API server. */
import { expect } from "vitest";
import { mergePatch } from "../../src/core/json.ts";
import { findImmutableChanges } from "../../src/plan/apply/immutable.ts";
import { test } from "../support/app.ts";
import {
  claim,
  configMap,
  deployment,
  GATED,
  grant,
  job,
  object,
  pod,
  secret,
  storageClass,
} from "../support/objects.ts";

const { spec } = deployment("a", GATED, { replicas: 0 });
const relabelled = { spec: { selector: { matchLabels: { b: "b" } }, template: { metadata: { labels: { b: "b" } } } } };
const stateful = object("apps/v1", "StatefulSet", "a", {
  spec: { ...spec, serviceName: "a", volumeClaimTemplates: [claim("a")] },
});
const service = object("v1", "Service", "a", { spec: { ports: [{ port: 80 }] } });
const newImage = { containers: [{ name: "main", image: "sandbox.invalid/b" }] };
const [, binding] = grant("a", { kind: "User", name: "a" }, []);
const frozen = { ...configMap("a", { a: "a" }), immutable: true };

const EDITS = [
  [deployment("a", {}, spec), relabelled, { spec: { template: { spec: newImage } } }],
  [object("apps/v1", "DaemonSet", "a", { spec: { ...spec, replicas: undefined } }), relabelled],
  [
    stateful,
    relabelled,
    { spec: { serviceName: "b" } },
    { spec: { podManagementPolicy: "Parallel" } },
    { spec: { podManagementPolicy: "OrderedReady" } },
    { spec: { volumeClaimTemplates: [claim("a", undefined, "2Gi")] } },
    { spec: { volumeClaimTemplates: [claim("a", undefined, "1024Mi")] } },
    { spec: { template: { spec: newImage } } },
  ],
  [
    job("a", GATED),
    { spec: { template: { spec: newImage } } },
    { spec: { backoffLimit: 3 } },
    { spec: { completionMode: "NonIndexed" } },
  ],
  [pod("a", GATED), { spec: newImage }, { spec: { hostname: "b" } }],
  [service, { spec: { clusterIP: "None" } }, { spec: { ports: [{ port: 81 }] } }],
  [secret("a"), { type: "example.com/b" }, { type: "Opaque" }],
  [frozen, { data: { a: "b" } }, { immutable: false }, { metadata: { labels: { a: "b" } } }],
  [
    claim("a", "a", "2Gi"),
    { spec: { storageClassName: "b" } },
    { spec: { accessModes: ["ReadWriteMany"] } },
    claim("a", "a", "1Gi"),
    { spec: { volumeMode: "Filesystem" } },
  ],
  [binding, { roleRef: { name: "b" } }, { subjects: [{ kind: "User", name: "b" }] }],
  [
    storageClass("preview-immutable"),
    { parameters: { a: "b" } },
    { reclaimPolicy: "Retain" },
    { reclaimPolicy: "Delete" },
    { allowVolumeExpansion: true },
  ],
  [
    object("scheduling.k8s.io/v1", "PriorityClass", "preview-immutable", { value: 1 }),
    { value: 2 },
    { description: "b" },
  ],
  [
    object("networking.k8s.io/v1", "IngressClass", "preview-immutable", { spec: { controller: "example.com/a" } }),
    { spec: { controller: "example.com/b" } },
  ],
];

test("the forecast refuses just what the server does", async ({ app, admin }) => {
  const catalog = await admin.readCatalog({});
  for (const [before, ...patches] of EDITS) {
    const api = catalog.find({ group: before.apiVersion.replace(/\/?v1$/, ""), kind: before.kind });
    const apply = (given, dryRun: boolean) => {
      const metadata = { ...given.metadata, namespace: api.namespaced ? app.namespace : undefined };
      return admin.apply(api, { ...given, metadata }, { dryRun });
    };
    await apply(before, false);
    if (!api.namespaced) app.afterwards(() => admin.delete({ api, name: before.metadata.name }, {}));
    for (const patch of patches) {
      const after = mergePatch(before, patch);
      const refusal = await apply(after, true).then(
        () => undefined,
        (error) => error.message,
      );
      expect(
        findImmutableChanges(before, after).length > 0,
        `${before.kind} ${JSON.stringify(patch)}: ${refusal}`,
      ).toBe(refusal !== undefined);
    }
  }
});
