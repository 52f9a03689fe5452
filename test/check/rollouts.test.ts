import { expect, test } from "vitest";
import { checkRepository } from "../../src/index.ts";
import { annotated, configMap, inWave } from "../support/objects.ts";
import { application, repositoryWith } from "./repositories.ts";

const declare = (name: string, dependsOn = "") =>
  annotated(
    { "fairlead.dev/depends-on": dependsOn },
    application(name, { path: name }, { syncPolicy: { automated: {} } }),
  );

test.each([
  ["a chain", [declare("a"), declare("b", "a")], []],
  [
    "an unknown name",
    [declare("a"), declare("b", "c")],
    [/^b: It depends on \S+\/c, and there is no such Application/],
  ],
  [
    "a misspelt annotation",
    [annotated({ "fairlead.dev/dependsOn": "b" }, declare("a"))],
    [/^a: .*dependsOn is not known/],
  ],
  ["a cycle", [declare("a", "b"), declare("b", "a")], [/^a: .*\/a → \S+\/b → \S+\/a\./, /^b: .*wait for each other/]],
  [
    "a cycle through a wave",
    [declare("a", "b"), inWave(1, declare("b"))],
    [/^a: .*change a wave/, /^b: .*change a wave/],
  ],
])("check on %s", async (_, children, wanted) => {
  const { folder } = await repositoryWith({
    "root.yaml": application("root"),
    "root/all.yaml": children,
    ...{ "a/all.yaml": configMap("a"), "b/all.yaml": configMap("b") },
  });
  const { applications } = await checkRepository(folder);
  const lines = applications.flatMap(({ name, findings }) => findings.map(({ message }) => `${name}: ${message}`));
  expect(lines).toEqual(wanted.map((each) => expect.stringMatching(each)));
});
