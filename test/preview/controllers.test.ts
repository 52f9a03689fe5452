/** Where Argo CD and Fairlead differ. */
import { expect, test } from "vitest";
import { toRef } from "../../src/core/identity.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { formatPreviewMarkdown } from "../../src/fronts/cli/render/preview/markdown.ts";
import {
  findLostClaims,
  markArgoCdRemovals,
  narrowToController,
  type RemovalPolicy,
} from "../../src/preview/controllers.ts";
import {
  annotated,
  configMap,
  deployment,
  object,
  secret,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";
import { app, findingsOf, outline, preview } from "./branch.ts";

const claim = withMetadata({ namespace: "a" }, object("v1", "PersistentVolumeClaim", "data"));
const withOption = (option: string) => annotated({ "argocd.argoproj.io/sync-options": option }, claim);
const keptByHelm = annotated({ "helm.sh/resource-policy": "keep" }, claim);
const [PRUNE, DELETE] = [{ action: "prune" }, { action: "delete" }] as const;

// biome-ignore format: A table.
test.for<[string, KubeObject[], RemovalPolicy, string?]>([
  ["a claim", [claim], DELETE, "delete"],
  ["Delete=false", [withOption("Delete=false")], DELETE],
  ["Prune=false", [withOption("Prune=false")], PRUNE],
  ["Prune=false, in a deletion", [withOption("Prune=false")], DELETE, "delete"],
  ["Delete=false, in a namespace that goes", [withOption("Delete=false"), object("v1", "Namespace", "a")], DELETE, "delete"],
  ["no finalizer", [claim], { ...DELETE, keepReason: "no finalizer" }],
  ["Helm's policy, in a prune", [keptByHelm], PRUNE, "prune"],
  ["Helm's policy, in a deletion", [keptByHelm], DELETE],
  ["a CRD, in a prune", [widgetDefinition("a.test")], PRUNE, "prune"],
  ["a CRD, in a deletion", [widgetDefinition("a.test")], DELETE],
])("what Argo CD does with %s", ([, objects, policy, expected]) => {
  const removals = objects.map((live) => ({ live, change: { ref: toRef(live), action: "keep" as const } }));
  expect(markArgoCdRemovals(removals, policy, [])[0].underArgoCd).toBe(expected);
});

test.for([
  ["Delete", 1],
  ["Retain", 0],
] as const)("a StatefulSet's claims with whenDeleted: %s", ([whenDeleted, count]) => {
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted }, volumeClaimTemplates: [{}] };
  const set = object("apps/v1", "StatefulSet", "db", { spec });
  const declared = [{ key: "apps/StatefulSet:/db", object: set }];
  expect(findLostClaims([{ ref: toRef(set), action: "prune" }], declared, "")).toHaveLength(count);
});

test("a removal of what is in use tells of both controllers, or of the one that is known", async () => {
  const web = deployment("web", { container: { envFrom: [{ secretRef: { name: "db" } }] } });
  const report = await preview(
    { "apps.yaml": app("web"), "web/all.yaml": [web, configMap("a")], "web/db.yaml": secret("db", { a: "b" }) },
    { "web/db.yaml": "" },
  );
  const markdown = formatPreviewMarkdown(report);
  expect(markdown).toContain("1 Application will fail under Argo CD.");
  expect(markdown).toMatch(/Lost under Argo CD.*deletes Secret\/db, which only Fairlead keeps.*Prune=false/s);
  const [argo, fairlead] = (["argocd", "fairlead"] as const).map((name) => ({
    ...report,
    applications: report.applications.map((each) => narrowToController(each, name)),
  }));
  expect([outline(argo), findingsOf(argo).length]).toEqual([{ "web changed": ["prune Secret/db"] }, 1]);
  expect([outline(fairlead), findingsOf(fairlead)]).toEqual([{ "web changed": ["keep Secret/db"] }, []]);
  expect(formatPreviewMarkdown(fairlead)).toMatch(/web stays\s+OutOfSync/);
  expect(formatPreviewMarkdown(fairlead)).not.toContain("Argo CD");
});
