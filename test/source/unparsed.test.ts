import { expect, onTestFinished, test } from "vitest";
import { renderAsUser } from "../../src/source/generate.ts";
import { createRepository } from "../support/git.ts";
import { configMap } from "../support/objects.ts";

test("on the command line, a repository's file that is no YAML is an error until it is mended", async () => {
  const repository = await createRepository();
  onTestFinished(() => repository.remove());
  const render = () => renderAsUser({ repoURL: repository.url, path: "shop" }, { name: "shop", namespace: "shop" });
  await repository.commit({ "shop/a.yaml": configMap("a"), "shop/b.yaml": "levels: [" });
  await expect(render()).rejects.toThrow(/b\.yaml.*not valid YAML/);
  await repository.commit({ "shop/b.yaml": configMap("b") });
  expect((await render()).manifests).toHaveLength(2);
});
