import { expect, it } from "vitest";
import {
  buildReplicaLease,
  chooseReplica,
  parseReplica,
  type Replica,
  withPush,
} from "../../src/controller/sharding/replica.ts";

const member = (name: string, namespaces = ["apps"]): Replica => ({ name, namespaces, pushes: [] });
const APPS = Array.from({ length: 900 }, (_, index) => ({ metadata: { namespace: "apps", name: `app-${index}` } }));
const ownersAmong = (...members: Replica[]) => APPS.map((app) => chooseReplica(members, app)?.name);

it("shares evenly, in any order, and moves only the Applications of a replica that goes", () => {
  const before = ownersAmong(member("a"), member("b"), member("c"));
  for (const name of "abc") expect(before.filter((owner) => owner === name).length).toBeGreaterThan(250);
  expect(ownersAmong(member("c"), member("a"), member("b"))).toEqual(before);
  const after = ownersAmong(member("a"), member("b"));
  expect(new Set(before.filter((owner, index) => owner !== after[index]))).toEqual(new Set(["c"]));
});

it("gives an Application only to a replica that serves its namespace", () => {
  expect(new Set(ownersAmong(member("a", ["other"]), member("b", ["other", "apps"])))).toEqual(new Set(["b"]));
  expect(new Set(ownersAmong(member("a", ["other"])))).toEqual(new Set([undefined]));
});

it("keeps the latest push to each repository, and no more than a Lease can hold", () => {
  const pushed = (names: string[]) =>
    names.reduce((all, name, index) => withPush(all, { number: index + 1, urls: [name] }), member("a").pushes);
  expect(pushed(["x", "y", "x"]).map(({ number }) => number)).toEqual([2, 3]);
  const many = pushed(Array.from({ length: 100 }, (_, index) => String(index).repeat(2000)));
  expect(JSON.stringify(many).length).toBeLessThan(256 * 1024);
  expect(many.at(-1)?.number).toBe(100);
});

it.each(["{", "null", "7", '{"a":1}'])("still counts a replica whose pushes were edited to %s", (text) => {
  const lease = buildReplicaLease(member("a"), "home", 0, 1000);
  const annotations = { ...lease.metadata.annotations, "fairlead.dev/pushes": text };
  expect(parseReplica({ ...lease, metadata: { ...lease.metadata, annotations } })).toEqual(member("a"));
});
