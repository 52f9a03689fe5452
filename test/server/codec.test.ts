import fc from "fast-check";
import { expect, test } from "vitest";
import { FairleadError } from "../../src/core/errors.ts";
import { decodeMessage, encodeMessage, parseClientVersion } from "../../src/server/grpc/codec.ts";
import { MESSAGES } from "../../src/server/grpc/schema.ts";

const roundTrip = (spec: object, userAgent?: string) =>
  decodeMessage("Spec", encodeMessage("Spec", spec, parseClientVersion(userAgent)));

test("each field of the schema is well formed, has a number of its own, and a type that exists", () => {
  for (const [message, text] of Object.entries(MESSAGES)) {
    const fields = text.split(/,\s+/).filter(Boolean);
    const parts = fields.map((each) =>
      /^(\d+) (?:\.\.\.(\w+)|\w+!?(?::(\w+)(?:\[\]|\{\})?)?)(?: @\d\.\d+)?$/.exec(each),
    );
    expect(new Set(parts.map((each) => each[1])).size, message).toBe(fields.length);
    for (const [, , inline, type = inline ?? "string"] of parts)
      expect(["string", "bool", "int", ...Object.keys(MESSAGES)], message).toContain(type);
  }
});

test.for([
  { revisionHistoryLimit: 0, syncPolicy: { automated: {}, retry: { limit: -1, backoff: { factor: 0 } } } },
  { syncPolicy: { automated: { enabled: false }, managedNamespaceMetadata: { labels: { empty: "" } } } },
  { source: { helm: { valuesObject: { gone: null, list: [1.5, "é"] } } } },
  {
    source: {
      kustomize: {
        replicas: [
          { name: "a", count: 0 },
          { name: "b", count: "2" },
        ],
      },
    },
  },
  { source: { kustomize: { patches: [{ target: { kind: "Job", name: "a" }, options: { allowNameChange: false } }] } } },
  { source: { plugin: {} } },
  {
    sources: [
      { plugin: { env: [{ name: "A", value: "" }], parameters: [{ string: "" }, { array: [] }, { map: { a: "" } }] } },
    ],
  },
])("%j comes back as it went", (spec) => {
  expect(roundTrip(spec)).toEqual(spec);
});

test("what is not set, is of the wrong type, or is newer than the client, is left out", () => {
  const spec = { project: "", info: 7, destination: "x", source: { path: 1, name: "web", helm: { skipCrds: false } } };
  expect(roundTrip(spec)).toEqual({ source: { path: "1", name: "web" } });
  expect(roundTrip(spec, "argocd-client/v2.13.9+abc grpc-go/1.66")).toEqual({ source: { path: "1" } });
});

test.for([
  ["SyncRequest", "7001 7002 72020304", { sourcePositions: [1, 2, 3, 4] }],
  ["Health", "1a05 0880e1eb17", { lastTransitionTime: "1971-08-02T16:53:20Z" }],
  ["Destination", "0a0161 7a00 7800", { server: "a" }],
  ["Application", "1a03 7a0161", {}],
])("%s reads %s", ([message, hex, value]) => {
  expect(decodeMessage(message, Buffer.from(hex.replaceAll(" ", ""), "hex"))).toEqual(value);
});

test("a field that the schema lacks is refused if it is set, and any bytes give a value or a plain error", () => {
  expect(() => decodeMessage("Spec", Buffer.from("4a030a0161", "hex"))).toThrow("spec.sourceHydrator");
  const property = fc.property(fc.uint8Array({ maxLength: 12, max: 40 }), (bytes) => {
    try {
      return typeof decodeMessage("CreateRequest", bytes) === "object";
    } catch (error) {
      return error instanceof FairleadError;
    }
  });
  fc.assert(property, { seed: 22, numRuns: 3000 });
});
