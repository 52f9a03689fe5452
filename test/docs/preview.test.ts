/** The picture of a preview, drawn from a real one. */
import { expect, test } from "vitest";
import { paint } from "../../src/fronts/cli/render/line.ts";
import { renderPreview } from "../../src/fronts/cli/render/preview/text.ts";
import { applicationSet, overFolders, specOf } from "../check/repositories.ts";
import { chartOf, PRUNING, preview } from "../preview/branch.ts";
import { claim, deployment, hook, job, secret } from "../support/objects.ts";

const COLOURS = { red: "#ff7b72", green: "#7ee787", dim: "#8b949e" };
const LINE_HEIGHT = 17;

function draw(lines: ReturnType<typeof renderPreview>): string {
  const texts = lines.map((line, index) => {
    const style = line.style === "bold" ? ' font-weight="bold"' : line.style ? ` fill="${COLOURS[line.style]}"` : "";
    const text = paint(line, false).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(" ", "\u00a0");
    return `<text x="16" y="${26 + index * LINE_HEIGHT}"${style}>${text}</text>`;
  });
  const size = `width="880" height="${lines.length * LINE_HEIGHT + 24}"`;
  const font = 'font-family="ui-monospace, Menlo, Consolas, monospace" font-size="13" fill="#e6edf3"';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>`,
    `<rect ${size} rx="6" fill="#0d1117"/>`,
    ...texts,
    "</svg>\n",
  ].join("\n");
}

test("the guide's picture is what a preview prints", async () => {
  const set = applicationSet("shop", [overFolders()]);
  const source = { path: "chart", helm: { valueFiles: ["/{{path}}/values.yaml"] } };
  set.spec.template.spec = specOf(source, {
    ...PRUNING,
    destination: { name: "in-cluster", namespace: "{{path.basename}}" },
  });
  const templates = {
    "web.yaml": deployment("web", { container: { image: "shop/web:{{ .Values.tag }}" } }),
    "data.yaml": claim("data", "{{ .Values.class }}"),
    "secret.yaml": secret("db", { password: "{{ .Values.password }}" }),
    "migrate.yaml": hook("PreSync", job("migrate")),
  };
  const environments = Object.fromEntries(["dev", "staging", "prod"].map((name) => [`apps/${name}/values.yaml`, "{}"]));
  const base = {
    "set.yaml": set,
    ...chartOf("chart", templates, "{tag: 1.4.2, class: standard, password: hunter2}"),
    ...environments,
  };
  const change = {
    "chart/values.yaml": "{tag: 1.5.0, class: standard, password: hunter2}",
    "apps/dev/values.yaml": "class: fast",
    "apps/prod": null,
  };
  const report = {
    ...(await preview(base, change)),
    base: { ref: "main", commit: "4f2a9c1".padEnd(40, "0") },
    assumptions: [],
  };
  await expect(
    draw([{ text: "$ fairlead preview --base main", style: "dim" }, ...renderPreview(report)]),
  ).toMatchFileSnapshot("../../docs/guides/preview.svg");
});
