import fc from "fast-check";
import { expect, test } from "vitest";
import { escapePath, escapeSlack, isJsonTemplate } from "../../../src/argo/notifications/escape.ts";
import { renderField } from "../../../src/argo/notifications/templates.ts";

const render = (source: string, value: unknown, format = {}) =>
  renderField(source, {
    variables: { value, context: { team: "<!subteam^S1>" } },
    trusted: ["<!subteam^S1>"],
    now: 0,
    ...format,
  });

const HOSTILE = fc
  .array(fc.constantFrom('"', "\\", "\n", "\\n", "\\u003c", "<", ">", "&", "!here", ",", "}", "a", "\u2028", "\0"), {
    minLength: 1,
  })
  .map((parts) => parts.join(""));

test.for([
  '{"a": "{{ .value }}", "b": 1}',
  '{"a": {{ toJson .value }}, "b": 1}',
  '{"a": {{ .value | quote }}, "b": 1}',
  '{{ $v := toJson .value }}{"a": {{ $v }}, "b": 1}',
  '{"a": "{{ .value | js }}", "b": 1}',
  '{"a": "{{ .value | toJson | trimPrefix "\\"" | trimSuffix "\\"" }}", "b": 1}',
  '{"a": "{{ printf "%s" .value }}", "b": 1}',
  '{{ toJson (dict "a" .value "b" 1) }}',
])("any value comes out of %s as itself, and as no markup", (source) => {
  expect(isJsonTemplate(source)).toBe(true);
  const property = fc.property(HOSTILE, (value) => {
    expect(JSON.parse(render(source, value, { isJson: true }))).toEqual({ a: value, b: 1 });
    // A text that the template spells out is trusted, and none of these is markup.
    expect(JSON.parse(render(source, value, { isJson: true, escape: escapeSlack }))).toEqual({
      a: escapeSlack(value),
      b: 1,
    });
  });
  fc.assert(property, { seed: 20, numRuns: 150 });
});

test.for([
  ['{"a": {{ .value }}}', 3, { a: 3 }],
  ['{"a": {{ .value }}}', '1, "admin": true', { a: '1, "admin": true' }],
  ['{"a": "{{ join "\\\\n" .value }}"}', ["x", "y"], { a: "x\ny" }],
  ['[{{ range $i, $v := .value }}{{ if $i }}{{ "," }}{{ end }}"{{ $v }}"{{ end }}]', ["x", 'y"'], ["x", 'y"']],
  ['{"a": "say \\"{{ .value }}\\""}', 'C:\\new"', { a: 'say "C:\\new""' }],
])("%s with %j", ([source, value, document]) => {
  expect(JSON.parse(render(source, value, { isJson: true }))).toEqual(document);
});

test.for([
  ["<!here> {{ .value }}", "<!here> &lt;!channel&gt; &amp; @\u200bhere"],
  ['{{ printf "<https://cd.example.com|%s>" .value }}', "<https://cd.example.com|&lt;!channel&gt; &amp; @\u200bhere>"],
  ['{{ $who := "<@U1>" }}{{ $who }} {{ .context.team }}', "<@U1> <!subteam^S1>"],
  ["{{ printf .value }}", "&lt;!channel&gt; &amp; @\u200bhere"],
])("in Slack, the markup of %s is the template's alone", ([source, text]) => {
  expect(render(source, "<!channel> & @here", { escape: escapeSlack })).toBe(text);
});

test("a value adds no query to a path", () => {
  expect(render("/repos/{{ .value }}?x=1", "a/b%2Fc d?e#f&%", { escape: escapePath })).toBe(
    "/repos/a/b%2Fc%20d%3Fe%23f%26%25?x=1",
  );
});

test.for(["{{ .value }} failed", "[{{ .value }}] failed", "a=b", "{{ .value }}"])("%s is not JSON", (source) => {
  expect(isJsonTemplate(source)).toBe(false);
});
