import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TemplateRenderer } from "../../../src/argo/appset/templates.ts";
import { FairleadError } from "../../../src/index.ts";

const GO = { goTemplate: true };
const STRICT = { goTemplate: true, goTemplateOptions: ["missingkey=error"] };
const RUNS = { seed: 9, numRuns: 300 };
const fill = (source, params = {}, dialect = GO) =>
  new TemplateRenderer(dialect).fill(source, params, ["spec", "template"]);
const yaml = (source, params, dialect = GO) =>
  new TemplateRenderer(dialect).renderYaml(source, params, ["spec", "templatePatch"]);

test.each([
  ["{{path.basename}}-{{ path[0] }}", "web-apps"],
  ["{{unknown}} {{ path.basename", "{{unknown}} {{ path.basename"],
  ["{{constructor}}", "{{constructor}}"],
])("without goTemplate, %s gives %s", (source, expected) => {
  expect(fill(source, { "path.basename": "web", "path[0]": "apps" }, {})).toBe(expected);
});

test.each([
  ['{{ normalize "-Feature/ÜBER_cool.v2-" }}', "feature--ber-cool.v2"],
  ['{{ slugify "Feature/my_new.Thing" }}', "feature-my-new-thing"],
  ['{{ slugify 14 "feature/my-new-thing" }}', "feature-my-new"],
  ['{{ slugify 13 "feature/my-new-thing" }}', "feature-my"],
  ['{{ slugify 13 false "feature/my-new-thing" }}', "feature-my-ne"],
  ["{{ .absent }} {{ .absent.deeper }}", "<no value> <no value>"],
  ["{{ .constructor }} {{ index . `__proto__` }}", "<no value> <no value>"],
  ['{{ $d := dict }}{{ $_ := set $d "__proto__" (dict "x" 1) }}{{ $d.x }}', "<no value>"],
  ['{{ define "a" }}<{{ . }}>{{ end }}{{ template "a" .big }}{{ block "b" 1 }}{{ . }}{{ end }}', "<1000000>1"],
  ['{{ keys (dict "b" 1 "a" 2) }}', "[a b]"],
])("%s gives %s", (source, expected) => {
  expect(fill(source, { big: 1e6 })).toBe(expected);
});

test.each([
  ["{{ .absent }}", "spec.template: there is no .absent among the parameters."],
  ["{{ now }}", "the function now is not supported"],
  ["{{ if false }}{{ randAlpha 3 }}{{ end }}", "the function randAlpha is not supported"],
  ["{{path.basename}}", "goTemplate needs a dot before it: .path"],
  ["{{ .labels.my-key }}", "a key with - in it needs index"],
  ["{{ if .name }}", "{{if}} has no {{end}}"],
  ["{{ .name", "a {{ has no }}"],
  ["{{ end }}", "unexpected {{end}}"],
  ["{{ $x }}", "the variable $x is not defined"],
  ["{{ lower 1 }}", "lower: it needs a string"],
  ["{{ index (list 1) 1 }}", "index: the list has no item 1"],
  ['{{ printf "%d" .name }}', "%d cannot print a string"],
  ['{{ fail "no region" }}', "fail: no region"],
  ['{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "too deep or too large"],
  ['{{ $s := "ab" }}{{ range until 64 }}{{ $s = print $s $s }}{{ end }}', "more than 1 MiB"],
  ["{{ $l := list 1 }}{{ range until 64 }}{{ $l = list $l $l }}{{ end }}", "which is the limit"],
  ["{{ $l := until 100000 }}{{ range until 100000 }}{{ $_ := has -1 $l }}{{ end }}", "more than 0.5s for one row"],
  ['{{ regexFindAll "a*b|a" (repeat 100000 "a") -1 }}', "more than 0.5s for one row"],
])("%s is refused", (source, message) => {
  expect(() => fill(source, { name: "web" }, STRICT)).toThrow(message);
});

test("a template that changes its parameters leaves them as they were for the next", () => {
  expect(fill(['{{ $_ := set . "a" 2 }}{{ .a }}', "{{ .a }}"], { a: 1 })).toEqual(["2", "1"]);
});

test("any text is a template or a clear error", () => {
  const words = [
    "{{",
    "}}",
    "-",
    " ",
    ".a",
    "$",
    ":=",
    "|",
    "(",
    ")",
    '"',
    "if",
    "range",
    "else",
    "end",
    "index",
    "1",
    "list",
  ];
  const sources = fc.array(fc.constantFrom(...words), { maxLength: 14 }).map((parts) => `{{ ${parts.join(" ")} }}`);
  const outcomeOf = (source) => {
    try {
      return typeof fill(source, { a: [1] }) === "string";
    } catch (error) {
      return error instanceof FairleadError;
    }
  };
  fc.assert(fc.property(sources, outcomeOf), { ...RUNS, numRuns: 3000 });
});

describe("a value stays text", () => {
  const pieces = [
    '"',
    "'",
    "\n",
    ": ",
    " #",
    "{{ .b }}",
    "{{b}}",
    "\\",
    "project: other",
    "}",
    ",",
    "*a",
    "$&",
    "é",
    " ",
  ];
  const values = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 8 }).map((parts) => parts.join(""));

  test.each([
    ["{{.a}}", GO],
    ["{{a}}", {}],
  ])("as %s", (hole, dialect) => {
    const check = (a) => {
      const params = { a, b: "leaked" };
      expect(fill({ [`k${hole}`]: [hole] }, params, dialect)).toEqual({ [`k${a}`]: [a] });
      const patch = `bare: ${hole}\ndouble: "${hole}"\nsingle: '<${hole}>'\nflow: [${hole}]`;
      expect(yaml(patch, params, dialect)).toEqual({ bare: a, double: a, single: `<${a}>`, flow: [a] });
    };
    fc.assert(fc.property(values, check), RUNS);
  });

  test("unless the template encodes it, or it is a plain word", () => {
    const patch =
      "a: {{ toJson .map }}\nb: {{ toYaml .map | nindent 2 }}\nc: {{ .text | quote }}\nd: {{ .on }}\ne: {{ .n }}";
    const map = { x: ["y: z"] };
    expect(yaml(patch, { map, text: 'a "b"', on: true, n: "3" })).toEqual({
      a: map,
      b: map,
      c: 'a "b"',
      d: true,
      e: 3,
    });
  });
});
