import fc from "fast-check";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { createRedactor, findSecretValues } from "../../src/core/redact.ts";
import { SENSITIVE_FIELDS } from "../../src/core/sensitive-fields.ts";
import { manifestsOf } from "../../src/index.ts";
import { redactDifference, toDiffSides, toDisplayObject } from "../../src/plan/diff/difference.ts";
import { markSensitiveFields } from "../../src/source/sensitive.ts";

const mark = (object: object, ...texts: string[]) =>
  markSensitiveFields(
    manifestsOf([object]),
    texts.map((text) => ({ key: "password", text })),
  )[0].object;
const object = (kind: string, fields: object) => ({ apiVersion: "v1", kind, metadata: { name: "shop" }, ...fields });
const pod = (...env: object[]) => object("Pod", { spec: { containers: [{ name: "web", env }] } });

test("an object with no such value stays the very same, as does a Secret whose values are whole", () => {
  const manifests = manifestsOf([
    pod({ name: "A", value: "true" }),
    object("Secret", { data: { a: btoa("hunter22") } }),
  ]);
  const values = ["hunter22", "true"].map((text) => ({ key: "", text }));
  expect(markSensitiveFields(manifests, values).map((each, index) => each === manifests[index])).toEqual([true, true]);
});

test("the mark alone gives a value back, from any place and encoding, and does not hold it", () => {
  const places = [
    (text: string) => pod({ name: "URL", value: `postgres://shop:${text}@db` }),
    (text: string) => pod({ name: text, value: text }),
    (text: string) => object("ConfigMap", { data: { "app.conf": `port 80\npw ${text}\n` } }),
    (text: string) => object("ConfigMap", { binaryData: { key: btoa(text) } }),
    (text: string) => object("Secret", { data: { dsn: btoa(`host db pw ${text}`) } }),
    (text: string) => object("Secret", { stringData: { dsn: `host db pw ${text}` } }),
  ];
  const property = fc.property(fc.stringMatching(/^X[A-Za-z0-9]{7,80}$/), fc.constantFrom(...places), (text, place) => {
    const marked = mark(place(text), text);
    expect(createRedactor([marked])(`login failed for ${text}.`)).toBe("login failed for [redacted].");
    expect(marked.metadata.annotations[SENSITIVE_FIELDS]).not.toContain(text);
  });
  fc.assert(property, { seed: 16 });
});

test("a field is found after a webhook has put another item before it", () => {
  const marked = mark(pod({ name: "PIN", value: "4711" }), "4711");
  const live = {
    ...marked,
    spec: { containers: [{ name: "proxy", env: [{ name: "A", value: "b" }] }, ...marked.spec.containers] },
  };
  expect(toDisplayObject(live).spec.containers.map(({ env }) => env[0].value)).toEqual(["b", "***"]);
});

test("a diff shows that a value has changed, and the rest of its file, but neither value nor the mark", () => {
  const version = (pin: string, text: string, port: number) =>
    mark(object("ConfigMap", { data: { pin, file: `port ${port}\npw ${text}` } }), pin, text);
  const [before, after] = [version("4711", "OldPassword", 80), version("4712", "NewPassword", 81)];
  const shown = redactDifference({ action: "update", ...toDiffSides(before, after) }, createRedactor([before, after]));
  expect([shown.before, shown.after]).toEqual([
    object("ConfigMap", { data: { pin: "*** (before)", file: "port 80\npw [redacted]" } }),
    object("ConfigMap", { data: { pin: "*** (after)", file: "port 81\npw [redacted]" } }),
  ]);
});

test("a mark stays within an annotation's room, however many fields it has", () => {
  const data = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`key-${index}`, "pw hunter22"]));
  const marked = mark(object("ConfigMap", { data }), "hunter22");
  expect(marked.metadata.annotations[SENSITIVE_FIELDS]).toBe('[{"path":["data"]}]');
  expect(toDisplayObject(marked).data).toBe("***");
});

test.each(["{", "7", '[{"path":7}]', '[{"path":["data","absent"],"spans":[["a"]]}]', "[null]"])(
  "the mark %s finds nothing",
  (text) => {
    const metadata = { name: "shop", annotations: { [SENSITIVE_FIELDS]: text } };
    expect(findSecretValues([object("ConfigMap", { metadata, data: { a: "hunter22" } })])).toEqual([]);
  },
);

test.each([
  ["under a key that is called name", { name: "hunter2-secret", other: "plain" }],
  ["within a text that is called namespace", { namespace: "db-hunter2-secret-1" }],
  ["as a key", { "hunter2-secret": "admin" }],
  ["as a key and its value", { "hunter2-secret": "hunter2-secret" }],
])("a value %s is in no diff, and not in the annotation", (_, data) => {
  const marked = mark(object("ConfigMap", { data }), "hunter2-secret");
  const difference = { ref: { group: "", kind: "ConfigMap", name: "shop" }, ...toDiffSides(undefined, marked) };
  const shown = [redactDifference(difference, createRedactor([marked])), toDisplayObject(marked), marked.metadata];
  expect(JSON.stringify(shown)).not.toContain("hunter2");
});

test("a value that YAML has folded is hidden whole, also in a quoted copy", () => {
  const words = fc.array(fc.stringMatching(/^X[a-z]{3,9}$/), { minLength: 3, maxLength: 40 });
  const property = fc.property(words, fc.integer({ min: 20, max: 100 }), fc.boolean(), (parts, lineWidth, quotes) => {
    const text = parts.join(" ");
    const yaml = dump({ first: "shown", pw: text, last: "shown" }, { lineWidth });
    const file = quotes ? JSON.stringify(yaml) : yaml;
    const shown = createRedactor([mark(object("ConfigMap", { data: { file } }), text)])(file);
    expect(shown).not.toContain("X");
    expect(shown.match(/shown/g)).toHaveLength(2);
  });
  fc.assert(property, { seed: 16 });
});

test("a number is hidden as Helm prints it", () => {
  const marked = mark(pod({ name: "PIN", value: "4.8291736e+07" }), "48291736");
  expect(toDisplayObject(marked).spec.containers[0].env[0].value).toBe("***");
});
