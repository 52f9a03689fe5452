import { expect, test } from "vitest";
import { parseJsonPath, selectJsonPath } from "../../src/health/wait/jsonpath.ts";

const THING = {
  metadata: { name: "one", labels: { "app.kubernetes.io/name": "web", "my-tier": "front" } },
  spec: {
    least: 443,
    nothing: null,
    ports: [
      { name: "http", port: 80, open: true },
      { name: "https", port: 443, open: false },
      { name: "a]b", port: 8080, tls: { name: "inner" } },
    ],
  },
};

/** kubectl 1.34 selects the same. */
const AS_KUBECTL = [
  [".metadata.name", ["one"]],
  ["$.metadata.name", ["one"]],
  [" .metadata.labels.my-tier ", ["front"]],
  [".metadata.labels.app\\.kubernetes\\.io/name", ["web"]],
  [".metadata.labels['app\\.kubernetes\\.io/name']", ["web"]],
  ["['metadata']['name']", ["one"]],
  [".spec.absent.deeper", []],
  [".spec.nothing", [null]],
  [".spec.ports[0].port", [80]],
  [".spec.ports[-1].port", [8080]],
  [".spec.ports[1:].port", [443, 8080]],
  [".spec.ports[:-1].port", [80, 443]],
  [".spec.ports[::2].port", [80, 8080]],
  [".spec.ports[2,0].port", [8080, 80]],
  [".spec.ports[0]['name','port']", ["http", 80]],
  [".spec.ports[*].open", [true, false]],
  [".spec.ports[2].tls.*", ["inner"]],
  [".spec..name", ["http", "https", "a]b", "inner"]],
  ['.spec.ports[?(@.name=="https")].port', [443]],
  [".spec.ports[?(@.name == 'a]b')].port", [8080]],
  [".spec.ports[?(@.port>80)].port", [443, 8080]],
  [".spec.ports[?(@.port<=443)].port", [80, 443]],
  ['.spec.ports[?(@.name<"http")].port', [8080]],
  [".spec.ports[?(@.open!=true)].port", [443]],
  [".spec.ports[?(@.tls)].port", [8080]],
];

/** kubectl refuses these or reads them otherwise. */
const BEYOND_KUBECTL = [
  [".spec.ports[9]", []],
  [".metadata.name[0]", []],
  [".metadata.constructor", []],
  [".spec.ports.length", []],
  ['.metadata.labels["app.kubernetes.io/name"]', ["web"]],
  [".spec.ports[?(@.port==80||@.port==443&&@.open==true)].name", ["http"]],
  [".spec.ports[?(@.port==80||@.port==443)&&!@.tls].name", ["http", "https"]],
  [".spec.ports[?@.port>=$.spec.least].port", [443, 8080]],
  ['.spec.ports[?@.port>"1"]', []],
  [".metadata[?@ == 'one' ]", ["one"]],
];

test.each([...AS_KUBECTL, ...BEYOND_KUBECTL])("%s selects %j", (path, expected) => {
  expect(selectJsonPath(parseJsonPath(path), THING)).toEqual(expected);
});

test.each([
  ["", '"." or "[" is expected at the end'],
  ["status", '"." or "[" is expected at "status"'],
  [".a.", "a field's name is expected at the end"],
  [".a[]", 'an index, a quoted key or a filter is expected at "]"'],
  [".a[0", '"]" is expected'],
  [".a[::0]", "a step above 0"],
  [".a[?(@.b==c)]", "a path or a value"],
  [".a[?(@.b=1)]", '")" is expected'],
  [".a[?(1)]", "a comparison"],
  [`.a[?${"(".repeat(50)}`, "less nesting"],
])("%j is malformed", (path, problem) => {
  expect(() => parseJsonPath(path)).toThrow(problem);
});
