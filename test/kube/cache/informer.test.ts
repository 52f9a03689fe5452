import { expect, it } from "vitest";
import type { KubeObject } from "../../../src/core/object.ts";
import { Informer, type InformerChanges, type InformerOptions } from "../../../src/kube/cache/informer.ts";
import type { WatchEvent } from "../../../src/kube/cluster.ts";

const COLLECTION = { api: { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps" } };

function make(name: string, uid: string, resourceVersion = "1"): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, uid, resourceVersion } };
}

function setUp(options: Partial<InformerOptions<string>> = {}) {
  const changes: InformerChanges<string>[] = [];
  const transform = ({ metadata }: KubeObject) => `${metadata.name}@${metadata.resourceVersion}`;
  return { changes, informer: new Informer({ transform, onChange: (each) => changes.push(each), ...options }) };
}

it("reports what went or was made again between two lists as deleted", () => {
  const { informer, changes } = setUp();
  informer.handle({ type: "listed", items: [make("gone", "1"), make("again", "2")] });
  informer.handle({ type: "changed", object: make("gone", "1", "2") });
  informer.handle({ type: "listing" });
  informer.handle({ type: "listed", items: [make("again", "3", "3")] });
  informer.handle({ type: "deleted", object: make("again", "3", "4") });
  expect(changes.slice(1)).toEqual([
    { deleted: [], updated: ["gone@2"], isList: false },
    { deleted: ["gone@2", "again@1"], updated: ["again@3"], isList: true },
    { deleted: ["again@4"], updated: [], isList: false },
  ]);
  expect(informer.values()).toEqual([]);
});

it("goes by the caller's keys, and leaves out updates that change nothing", () => {
  const { informer, changes } = setUp({ getKey: ({ metadata }) => metadata.name ?? "", isSame: Object.is });
  informer.handle({ type: "listed", items: [make("a", "1"), make("b", "2")] });
  informer.handle({ type: "listed", items: [make("a", "3"), make("b", "2", "2")] });
  expect(changes[1]).toEqual({ deleted: [], updated: ["b@2"], isList: true });
});

it.each([false, true])("tells a failed first list from a watch that is lost later (listed: %s)", async (isListed) => {
  const watch = async (_collection: unknown, listener: (event: WatchEvent) => void) => {
    await null;
    if (isListed) listener({ type: "listed", items: [] });
    throw new Error("lost");
  };
  const { listed, ended } = setUp().informer.watch({ watch }, COLLECTION, new AbortController().signal);
  const results = await Promise.allSettled([listed, ended]);
  expect(results.map(({ status }) => status)).toEqual([isListed ? "fulfilled" : "rejected", "rejected"]);
});
