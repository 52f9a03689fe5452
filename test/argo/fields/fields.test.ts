import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseApplicationSpec, parseOperation } from "../../../src/argo/api/schema.ts";
import { checkSetSpec, parseGenerators } from "../../../src/argo/appset/spec.ts";
import { loadArgoCdConfig } from "../../../src/argo/settings/config.ts";
import { resolveGeneratorAccess } from "../../../src/argo/settings/generator-access.ts";
import { toSettingsObject } from "../../../src/argo/settings/objects.ts";
import { checkListedNamespace, createProjectResolver } from "../../../src/argo/settings/resolve.ts";
import { CONFIG_RULES, findUnsupportedKeys, PARAMETER_RULES } from "../../../src/argo/settings/unsupported.ts";
import { checkRepository } from "../../../src/index.ts";
import { describeOptionProblem } from "../../../src/plan/desired/annotations.ts";
import { parseIgnoreRule } from "../../../src/plan/diff/ignore/rules.ts";
import { findSourceErrors } from "../../../src/source/schema.ts";
import { OWN, yamlOf } from "../../check/repositories.ts";
import { application, project, resolved } from "../../controller/settings/fixtures.ts";
import { PAGES } from "../../docs/pages.ts";
import { createRepository, type TestRepository } from "../../support/git.ts";
import * as supported from "./supported.ts";
import { buildSubject, FILES, UNSUPPORTED } from "./unsupported.ts";

test("every implemented field is accepted without a remark", async () => {
  expect(parseApplicationSpec(supported.APPLICATION).unsupported).toEqual([]);
  expect(findSourceErrors(supported.SOURCE)).toEqual([]);
  expect(parseIgnoreRule(supported.IGNORE_RULE, "rule")).toMatchObject(supported.IGNORE_RULE);
  expect(parseOperation(supported.OPERATION).problem).toBeUndefined();
  expect(supported.SYNC_OPTIONS.filter(describeOptionProblem)).toEqual([]);
  expect((await resolved([project(supported.PROJECT)])).unsupported).toEqual([]);
  const { generators } = checkSetSpec(supported.APPLICATION_SET);
  expect(generators.flatMap((each) => parseGenerators(each, []))).toHaveLength(generators.length);
});

test.for(Object.entries(supported.KEYS))("the manual names each implemented key of %s", ([, { implemented }]) => {
  const manual = [...PAGES.values()].join("\n");
  expect(implemented.filter((key) => !manual.includes(key.replace(/^applicationsetcontroller\./, "")))).toEqual([]);
});

test.for([
  ["argocd-cm", CONFIG_RULES],
  ["argocd-cmd-params-cm", PARAMETER_RULES],
] as const)("no key of %s that has no bearing is flagged", ([name, rules]) => {
  const keys = Object.values(supported.KEYS[name].noBearing).flat();
  expect(findUnsupportedKeys(name, Object.fromEntries(keys.map((key) => [key, "true"])), rules)).toEqual([]);
});

test("the lists of namespaces hold, whatever a project allows", async () => {
  const parameters = { "application.namespaces": "team-*, /^ops$/", "applicationsetcontroller.namespaces": "ops" };
  const snapshot = {
    ...{ namespace: "fairlead", argoCdConfig: await loadArgoCdConfig({}), parameters },
    ...{ projects: [toSettingsObject(project({ sourceNamespaces: ["*"] }))], secrets: [], trust: { authorities: {} } },
  };
  const resolve = createProjectResolver(snapshot, { connect: (target) => ({ target, identity: "" }) });
  for (const namespace of ["fairlead", "team-a", "ops"]) resolve(application({}, namespace));
  expect(() => resolve(application({}, "other"))).toThrow("not among application.namespaces");
  resolveGeneratorAccess(snapshot, "ops", "shop");
  expect(() => resolveGeneratorAccess(snapshot, "team-a", "shop")).toThrow("applicationsetcontroller.namespaces");
  expect(checkListedNamespace("application.namespaces", "other", { "application.namespaces": "" })).toBeUndefined();
});

describe("check", () => {
  let repository: TestRepository;
  beforeAll(async () => {
    repository = await createRepository();
    await repository.commit({ ...FILES, "argo.yaml": "" });
  });
  afterAll(() => repository.remove());

  test.for(UNSUPPORTED)("says that $name is $outcome", async (each) => {
    const objects = [buildSubject(each, "web", OWN, "prod"), ...(each.settings?.(OWN) ?? [])];
    await writeFile(join(repository.folder, "argo.yaml"), objects.map(yamlOf).join("---\n"));
    const report = await checkRepository(repository.folder, { repoURLs: [OWN] });
    const subjects = [...report.applications, ...report.applicationSets];
    const messages = [report, ...subjects].flatMap(({ findings }) => findings.map(({ message }) => message));
    expect(messages).toContainEqual(expect.stringContaining(each.name));
    if (each.outcome === "refused") expect(subjects.map(({ verdict }) => verdict)).toEqual(["unsupported"]);
  });
});
