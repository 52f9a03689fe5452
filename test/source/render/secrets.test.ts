import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { chart, refusal } from "./setup.ts";

const VALUE = "Hunter2Sekret9";
const SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  user: shop\n";
const generator = (fields: string) => `secretGenerator:\n- {name: db, ${fields}}\n`;
const patch = (text: string) => `resources: [f]\npatches:\n- patch: ${JSON.stringify(text)}\n`;

test.each([
  ["a literal beside a slip", generator(`literals: [password=${VALUE}, readonly]`), ""],
  ["a literal with no =", generator(`literals: ["password:${VALUE}"]`), ""],
  ["a literal among the files", generator(`files: [password=${VALUE}]`), ""],
  ["a literal among the env files", generator(`envs: [password=${VALUE}]`), ""],
  ["a patch with only a target", `${patch(`stringData: {a: ${VALUE}}`)}  target: {kind: Secret}\n`, SECRET],
  ["an env file that is not UTF-8", generator("envs: [f]"), Buffer.from(`A=${VALUE}\xff\n`, "latin1")],
  ["a value taken for an alias", "resources: [f]", `${SECRET}  password: *${VALUE}\n`],
  ["a value taken for a mapping", "resources: [f]", `${SECRET}  password: {{${VALUE}}}\n`],
  ["a patch that is not YAML", patch(`kind: Secret\nstringData: {a: ${VALUE}`), SECRET],
  ["a patch with no name", patch(`kind: Secret\nstringData: {a: ${VALUE}}`), SECRET],
  ["a JSON patch with no target", patch(`- {op: add, path: /stringData/a, value: ${VALUE}}`), SECRET],
  [
    "a patch in a transformer's config",
    "transformers: [f]",
    `apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npatch: "stringData: {a: ${VALUE}"`,
  ],
  ["a patch of the wrong shape", patch(`${SECRET.split("stringData")[0]}stringData: [${VALUE}]`), SECRET],
])("kustomize's error on %s in a base does not quote it", async (_, kustomization, f) => {
  const files = {
    "base/kustomization.yaml": kustomization,
    "base/f": f,
    "app/kustomization.yaml": "resources: [../base]",
  };
  const message = await refusal({ path: join(folderWith(files), "app") });
  expect(message).toMatch(/^kustomize could not render.*\[redacted\]/s);
  expect(message).not.toMatch(/Hunter2|72 117 110/);
});

test("jsonnet's error does not quote a password on the line that it shows", async () => {
  const path = folderWith({ "a.jsonnet": `{ stringData: { password: "${VALUE}" port: 1 } }` });
  expect(await refusal({ path })).toMatch(/^(?!.*Hunter2).*a\.jsonnet/s);
});

test("the name of a generator's missing file stays in the error", async () => {
  const path = folderWith({ "kustomization.yaml": generator("files: [key=absent.pem]") });
  expect(await refusal({ path })).toContain("absent.pem");
});

test.each([
  ["a default value", "{{ range .Values.db.password }}{{ end }}"],
  ["a subchart's default value", "{{ fail .Values.sub.apiKey }}"],
  ["a rendered value taken for an alias", `${SECRET}  key: *x${VALUE.toUpperCase()}`],
  ["a rendered value that does not fit its tag", `${SECRET}  key: !!int x${VALUE.toUpperCase()}`],
])("helm's error does not quote %s", async (_, template) => {
  const folder = folderWith({
    ...{ ...chart("app"), ...chart("app/charts/sub", { name: "sub" }) },
    "app/values.yaml": `db: {password: ${VALUE}}`,
    "app/charts/sub/values.yaml": "apiKey: other-Hunter2",
    "app/templates/broken.yaml": template,
  });
  const message = await refusal({ path: join(folder, "app") });
  expect(message).toMatch(/broken\.yaml.*\[redacted\]/s);
  expect(message).not.toMatch(/Hunter2/i);
});
