/** Helm has Go's own text/template and Sprig, so it says what Argo CD would render. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { TemplateRenderer } from "../../../src/argo/appset/templates.ts";
import { FUNCTIONS } from "../../../src/argo/template/functions/all.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { freshEnv } from "../../source/render/setup.ts";

const DATA = {
  name: "My_App-v2.x",
  path: { path: "apps/prod/web", segments: ["apps", "prod", "web"] },
  tags: ["b", "a", "b", ""],
  env: { region: "eu", tier: "", nested: { x: 1 } },
  count: 3,
  on: true,
  off: false,
  blank: "",
  odd: 'a "b" <c> & d\ne',
};

const CASES = String.raw`
{{ .name }} {{ .path.segments }} {{ .env }} {{ .count }} {{ .on }}
a {{- /* note */ -}} b {{- " c " -}} d {{ "\t\u00e9" }} {{ -3 }} {{ 0x10 }} {{ 1.5 }}
{{ if .blank }}a{{ else if .on }}b{{ else }}c{{ end }}{{ with .env.tier }}x{{ else }}{{ .count }}{{ end }}
{{ with .env }}{{ .region }}{{ $.name }}{{ end }}{{ with $r := .env.region }}{{ $r }}{{ end }}
{{ range $i, $t := .tags }}{{ if eq $t "a" }}{{ continue }}{{ end }}{{ if not $t }}{{ break }}{{ end }}{{ $i }}{{ $t }}{{ end }}
{{ range $k, $v := .env }}{{ $k }}={{ $v }};{{ end }}{{ range list }}x{{ else }}none{{ end }}
{{ $all := "" }}{{ range .tags }}{{ $all = print $all . }}{{ end }}{{ $all }}
{{ (index .path.segments 1 | upper) }} {{ (dict "a" .env).a.region }} {{ index .env "nested" "x" }} {{ len .tags }}{{ len "é" }}
{{ and .on .blank }}|{{ or .blank .name }}|{{ or .on (fail "never") }}|{{ and .off (fail "never") }}
{{ eq .name "x" .name }} {{ ne 1 2 }} {{ lt 1 2 }} {{ le "a" "a" }} {{ gt 1 2 }} {{ ge 2.5 1.5 }} {{ deepEqual .tags .tags }}
{{ .blank | default "d" }} {{ .absent | default 0 }} {{ .off | default true }} {{ empty .tags }} {{ coalesce .blank .absent "c" }}
{{ all .on .name }} {{ any .off .blank }} {{ ternary "y" "n" .off }} {{ kindOf .tags }} {{ kindIs "map" .env }} {{ kindOf .count }}
{{ int "12" }} {{ int64 2.9 }} {{ float64 "1.5" }} {{ atoi "x" }} {{ add 1 2 "3" }} {{ add1 .count }} {{ sub 1 3 }} {{ mul 2 3 }}
{{ div 7 2 }} {{ div -7 2 }} {{ mod 7 4 }} {{ max 1 5 2 }} {{ min 4 2 }} {{ floor 1.7 }} {{ ceil 1.2 }}
{{ lower .name }} {{ upper .name }} {{ title "one two-three_four" }} {{ toString .count }} {{ nospace " a b " }}
{{ snakecase "FirstName" }} {{ kebabcase "HTTPServerName" }} {{ kebabcase "my_app name" }} {{ camelcase "http_server-name" }}
[{{ trim " a " }}] {{ trimAll "-." "-.a-b.-" }} {{ trimPrefix "apps/" .path.path }} {{ trimSuffix ".x" .name }} {{ trimSuffix "" "a" }}
{{ trunc 4 .name }} {{ trunc -3 .name }} {{ trunc 99 .name }} {{ substr 3 6 .name }} {{ substr 3 -1 .name }} {{ repeat 2 "ab" }}
{{ replace "/" "$&" .path.path }} {{ contains "App" .name }} {{ hasPrefix "My" .name }} {{ hasSuffix "y" .name }} {{ cat "a" 1 .on }}
{{ join "-" .path.segments }} {{ join "," "one" }} {{ splitList "/" .path.path }} {{ (split "/" .path.path)._1 }} {{ splitn "/" 2 .path.path }}
{{ quote .odd }} {{ quote 1 .on }} {{ squote .name }} {{ indent 2 .odd }} {{ nindent 4 .odd }}
{{ print 1 2 "a" 3 }} {{ println "a" 1 }} {{ urlquery "a b/c*~&é" }}
{{ printf "%s-%03d|%-4s|%4s|%.2s|%q|%v|%t|%.1f|%x|%+d|%%" "a" 7 "b" "c" "def" "g" .tags .on 1.26 255 3 }}
{{ base .path.path }} {{ base "a/" }} {{ base "" }} {{ dir .path.path }} {{ dir "a" }} {{ ext "a.tar.gz" }} {{ clean "a//b/../c/" }} {{ isAbs "/a" }}
{{ regexMatch "^My" .name }} {{ regexFind "[0-9]+" .name }} {{ regexFindAll "[a-z]+" .name 2 }} {{ regexQuoteMeta "a.b+" }}
{{ regexReplaceAll "(?P<top>\\w+)/(\\w+)" .path.path "$2-$top-$1x" }} {{ regexReplaceAll "x*" "axb" "-" }}
{{ regexReplaceAllLiteral "/" .path.path "$1" }} {{ regexSplit "[-_.]" .name -1 }} {{ regexSplit "/" .path.path 2 }} {{ mustRegexFind "y" .name }}
{{ semverCompare ">=1.30" "v1.34.1" }} {{ semverCompare ">=1.30-0" "1.31.2-eks" }} {{ semverCompare ">=1.30" "1.31.2-eks" }} {{ semverCompare "^1.2, <1.5" "1.6.0" }}
{{ first .tags }} {{ last .path.segments }} {{ rest .tags }} {{ initial .tags }} {{ slice .path.segments 1 }} {{ slice .tags 0 2 }} {{ tuple 1 2 }}
{{ append .tags "z" }} {{ push .tags 1 }} {{ prepend .tags "z" }} {{ concat .tags (list 1) }} {{ reverse .tags }} {{ uniq .tags }}
{{ without .tags "b" }} {{ compact .tags }} {{ has "a" .tags }} {{ sortAlpha .tags }} {{ toStrings (list 1 true) }} {{ until 3 }} {{ untilStep 6 0 -2 }}
{{ get .env "region" }}|{{ get .env "no" }}|{{ hasKey .env "tier" }} {{ dig "env" "nested" "x" 0 . }} {{ dig "env" "no" "d" . }}
{{ keys .env | sortAlpha }} {{ values .env.nested }} {{ pluck "region" .env .path }} {{ pick .env "region" }} {{ omit .env "nested" }}
{{ $d := deepCopy .env }}{{ $_ := set $d "new" 1 }}{{ $_ = unset $d "tier" }}{{ $d }} {{ .env }}
{{ merge (dict "a" "" "b" 1 "n" (dict "x" 1)) (dict "a" "z" "b" 2 "n" (dict "y" 2)) }}
{{ mergeOverwrite (dict "a" 1 "n" (dict "x" 1)) (dict "a" 2 "n" (dict "y" 2)) }}
{{ toJson .odd }} {{ toRawJson .odd }} {{ toPrettyJson .env }} {{ (fromJson "{\"a\":[1]}").a }}
{{ toYaml .path }} {{ toYaml .env }} {{ (fromYaml "a: b").a }} {{ fromYamlArray "[a, b]" }}
{{ b64enc "é" }} {{ b64dec "w6k=" }} {{ sha1sum "a" }} {{ sha256sum "a" | trunc 8 }} {{ sha512sum "a" }}
`
  .trim()
  .split("\n");

test("each action and function gives what Go gives", () => {
  const definitions = CASES.map((source, index) => `{{ define "case${index}" }}${source}{{ end }}`);
  const calls = CASES.map((_, index) => `- {{ include "case${index}" (deepCopy .Values.data) | toJson }}`);
  const chart = folderWith({
    "Chart.yaml": "{ apiVersion: v2, name: oracle, version: 1.0.0 }",
    "values.yaml": JSON.stringify({ data: DATA }),
    "templates/_cases.tpl": definitions.join("\n"),
    "templates/results.yaml": ["results:", ...calls].join("\n"),
  });
  const { results } = load(execFileSync("helm", ["template", chart], { env: freshEnv() }).toString());
  const ours = CASES.map((source) => new TemplateRenderer({ goTemplate: true }).fill(source, DATA, []));
  expect(ours).toEqual(results);
});

const plain = [...FUNCTIONS.keys()].filter((name) => !name.startsWith("must"));

test("every function that Helm has too is among those cases", () => {
  const words = new Set(CASES.join(" ").match(/\w+/g));
  expect(plain.filter((name) => !words.has(name))).toEqual(["normalize", "slugify"]);
});

test("the docs list every function, and no other", () => {
  const page = readFileSync(new URL("../../../docs/reference/applicationset.md", import.meta.url), "utf8");
  const table = page.slice(page.indexOf("| Names |"), page.indexOf("Any other function"));
  expect(table.match(/(?<=`)\w+(?=`)/g).sort()).toEqual(plain.sort());
});
