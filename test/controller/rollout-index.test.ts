import { expect, test } from "vitest";
import { findDeletionBlocker } from "../../src/argo/rollout/deletion.ts";
import { RolloutIndex } from "../../src/controller/runtime/rollout-index.ts";
import { withStamp } from "../../src/core/app.ts";
import { FairleadError } from "../../src/core/errors.ts";
import { inWave, object, withMetadata } from "../support/objects.ts";

function declare(key: string, annotations: object = {}, fields: object = {}) {
  const [namespace, name] = key.split("/");
  const spec = { project: "shop", syncPolicy: { automated: {} } };
  return withMetadata(
    { namespace, annotations },
    object("argoproj.io/v1alpha1", "Application", name, { spec, ...fields }),
  );
}

/** An index whose one project admits every namespace but `stranger`. */
function indexOf(...applications: object[]) {
  const resolveProject = ({ metadata }) => {
    if (metadata.namespace === "stranger") throw new FairleadError("refused", "The project does not admit it.");
    return {};
  };
  const index = new RolloutIndex({ settings: { isPaused: () => false, resolveProject } });
  for (const each of applications) index.update(each, false);
  return index;
}

test("an app in another namespace is in its parent's waves only once the parent lists it", () => {
  const root = { name: "root", namespace: "", application: { namespace: "admin", name: "root" } };
  const [first, forged, last] = ["team/first", "stranger/forged", "admin/last"].map((key, wave) =>
    withStamp(inWave(wave, declare(key)), root),
  );
  const index = indexOf(first, forged, last);
  const listEarlier = () => index.graph.listEarlier(index.toNode(last)).map(({ key }) => key);
  expect(listEarlier()).toEqual([]);
  const resources = [{ group: "argoproj.io", kind: "Application", namespace: "team", name: "first" }];
  index.update(declare("admin/root", {}, { status: { resources } }), false);
  expect(listEarlier()).toEqual(["team/first"]);
});

test.each([
  ["admin", true],
  ["team", true],
  ["stranger", false],
])("a dependent in the namespace %s holds up a deletion: %s", (namespace, holds) => {
  const db = declare("admin/db");
  const index = indexOf(db, declare(`${namespace}/api`, { "fairlead.dev/depends-on": "admin/db" }));
  expect(findDeletionBlocker(index.toNode(db), index) !== undefined).toBe(holds);
});
