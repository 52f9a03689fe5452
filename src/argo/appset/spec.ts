/** An ApplicationSet's spec, and its errors. An unknown field is an error, since a misspelt `exclude` or policy could delete an app. */

import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { type FieldPath, getIn } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { IgnoreRule } from "../../plan/diff/ignore/rules.ts";
import { getIssuePath, withoutNulls } from "../../source/parse/fields.ts";
import { formatPath } from "../../source/parse/objects.ts";
import type { Application } from "../api/application.ts";
import { APPLICATIONS } from "../api/names.ts";
import { SCM_PROVIDERS } from "./generators/remote.ts";

/** Something that Argo CD has, and Fairlead has not. */
export class UnsupportedError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

/** Why a set cannot be expanded, and which of its fields is at fault. */
export class AppSetError extends FairleadError {
  readonly path: FieldPath;
  override readonly cause: FairleadError;

  constructor(path: FieldPath, cause: FairleadError | string) {
    const inner = typeof cause === "string" ? new FairleadError("input", cause) : cause;
    super(inner.code, `${formatPath(path)}: ${inner.message}${/[.:]$|\n/.test(inner.message) ? "" : "."}`);
    this.path = path;
    this.cause = inner;
  }
}

export function toAppSetError(path: FieldPath, error: unknown): unknown {
  return error instanceof FairleadError && !(error instanceof AppSetError) ? new AppSetError(path, error) : error;
}

export function blameField<T>(path: FieldPath, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw toAppSetError(path, error);
  }
}

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const texts = z.optional(z.array(z.string()));
const textMap = z.optional(z.record(z.string(), z.string()));
const fields = z.record(z.string(), z.unknown());

export const METADATA = z.strictObject({
  name: text,
  namespace: text,
  labels: textMap,
  annotations: textMap,
  finalizers: texts,
});

const TEMPLATE = z.strictObject({ metadata: z.optional(METADATA), spec: z.optional(fields) });

export const SELECTOR = z.strictObject({
  matchLabels: textMap,
  matchExpressions: z.optional(
    z.array(
      z.strictObject({ key: z.string(), operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]), values: texts }),
    ),
  ),
});

const template = z.optional(TEMPLATE);
const patterns = z._default(z.array(z.strictObject({ path: z.string(), exclude: flag })), []);

const polled = { requeueAfterSeconds: z.optional(z.int()), values: textMap, template };
const login = { api: text, tokenRef: z.optional(z.strictObject({ secretName: z.string(), key: z.string() })) };
const github = { ...login, appSecretName: text };
const gitlab = {
  ...login,
  insecure: flag,
  caRef: z.optional(z.strictObject({ configMapName: z.string(), key: z.string() })),
};
const gitea = { ...login, api: z.string(), insecure: flag };
const repository = { owner: z.string(), repo: z.string(), labels: texts };

const PULL_REQUEST = z.strictObject({
  github: z.optional(z.strictObject({ ...github, ...repository })),
  gitlab: z.optional(z.strictObject({ ...gitlab, project: z.string(), labels: texts, pullRequestState: text })),
  gitea: z.optional(z.strictObject({ ...gitea, ...repository })),
  filters: z._default(z.array(z.strictObject({ branchMatch: text, targetBranchMatch: text, titleMatch: text })), []),
  continueOnRepoNotFoundError: flag,
  ...polled,
});

const SCM_FILTER = z.strictObject({
  repositoryMatch: text,
  labelMatch: text,
  branchMatch: text,
  pathsExist: texts,
  pathsDoNotExist: texts,
});

const SCM_PROVIDER = z.strictObject({
  github: z.optional(
    z.strictObject({ ...github, organization: z.string(), allBranches: flag, excludeArchivedRepos: flag }),
  ),
  gitlab: z.optional(
    z.strictObject({
      ...gitlab,
      group: z.string(),
      allBranches: flag,
      includeSubgroups: flag,
      includeSharedProjects: flag,
      includeArchivedRepos: flag,
      topic: text,
    }),
  ),
  gitea: z.optional(z.strictObject({ ...gitea, owner: z.string(), allBranches: flag, excludeArchivedRepos: flag })),
  filters: z._default(z.array(SCM_FILTER), []),
  cloneProtocol: text,
  ...polled,
});

/** The hosts that only Argo CD has. Its two generators spell one of them differently. */
const OTHER_HOSTS = ["bitbucket", "bitbucketServer", "azuredevops", "azureDevOps", "awsCodeCommit"];

const GENERATORS = {
  list: z.strictObject({ elements: z._default(z.array(fields), []), elementsYaml: text, template }),
  clusters: z.strictObject({ selector: z.optional(SELECTOR), flatList: flag, values: textMap, template }),
  git: z.strictObject({
    repoURL: z.string(),
    revision: text,
    directories: patterns,
    files: patterns,
    pathParamPrefix: text,
    ...polled,
  }),
  pullRequest: PULL_REQUEST,
  scmProvider: SCM_PROVIDER,
  plugin: z.strictObject({
    configMapRef: z.strictObject({ name: z.string() }),
    input: z.optional(z.strictObject({ parameters: z.optional(fields) })),
    ...polled,
  }),
  matrix: z.strictObject({ generators: z.array(fields), template }),
  merge: z.strictObject({ generators: z.array(fields), mergeKeys: z.array(z.string()), template }),
};

type GeneratorKind = keyof typeof GENERATORS;
export type GeneratorOptions<K extends GeneratorKind> = z.infer<(typeof GENERATORS)[K]>;
export type AppSetGenerator = {
  [K in GeneratorKind]: { readonly kind: K; readonly options: GeneratorOptions<K> };
}[GeneratorKind];

export const POLICIES = {
  sync: { updates: true, deletes: true },
  "create-only": { updates: false, deletes: false },
  "create-update": { updates: true, deletes: false },
  "create-delete": { updates: false, deletes: true },
} as const;

const STEP = z.strictObject({
  matchExpressions: z.optional(
    z.array(z.strictObject({ key: z.string(), operator: z.enum(["In", "NotIn"]), values: texts })),
  ),
  maxUpdate: z.optional(z.unknown()),
});

const STRATEGY = z.strictObject({
  type: z.optional(z.enum(["", "AllAtOnce", "RollingSync"])),
  deletionOrder: z.optional(z.enum(["", "AllAtOnce", "Reverse"])),
  rollingSync: z.optional(z.strictObject({ steps: z.optional(z.array(STEP)) })),
});

const SPEC = z.strictObject({
  generators: z.array(fields),
  template: TEMPLATE,
  templatePatch: text,
  goTemplate: flag,
  goTemplateOptions: z.optional(
    z.array(z.enum(["missingkey=error", "missingkey=default", "missingkey=invalid", "missingkey=zero"])),
  ),
  syncPolicy: z.optional(
    z.strictObject({
      applicationsSync: z.optional(z.enum(Object.keys(POLICIES))),
      preserveResourcesOnDeletion: flag,
    }),
  ),
  preservedFields: z.optional(z.strictObject({ annotations: texts, labels: texts })),
  ignoreApplicationDifferences: z.optional(
    z.array(z.strictObject({ name: text, jsonPointers: texts, jqPathExpressions: texts })),
  ),
  strategy: z.optional(STRATEGY),
  applyNestedSelectors: flag,
});

/** An ApplicationSet as the cluster has it. Its spec is not checked yet. */
export type ApplicationSet = KubeObject & Pick<Application, "metadata">;

export type AppSetSpec = z.infer<typeof SPEC>;

export function parseSetField<T>(schema: z.ZodMiniType<T>, value: unknown, at: FieldPath): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { issues } = result.error;
  // A misspelt field also shows as a missing one, and says more.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const path = issue ? [...at, ...getIssuePath(issue)] : at;
  if (issue?.code === "unrecognized_keys")
    throw new AppSetError([...path, ...issue.keys.slice(0, 1)], "it is not a known field");
  if (issue?.code === "invalid_value")
    throw new AppSetError(path, `it must be one of ${issue.values.filter(Boolean).join(", ")}`);
  const expected = issue?.code === "invalid_type" ? issue.expected.replace(/record|object/, "mapping") : "valid value";
  throw new AppSetError(path, `it must be a ${expected.replace("array", "list").replace("int", "whole number")}`);
}

export function checkSetSpec(given: unknown): AppSetSpec {
  const spec = parseSetField(SPEC, withoutNulls(given), ["spec"]);
  for (const [index, { maxUpdate = 0 }] of spec.strategy?.rollingSync?.steps?.entries() ?? []) {
    if (typeof maxUpdate !== "object" && /^\d+%?$/.test(String(maxUpdate))) continue;
    const path = ["spec", "strategy", "rollingSync", "steps", index, "maxUpdate"];
    throw new AppSetError(path, "it must be a count or a percentage, such as 2 or 10%");
  }
  return spec;
}

export function getSetIgnoreRules({ ignoreApplicationDifferences = [] }: AppSetSpec): IgnoreRule[] {
  return ignoreApplicationDifferences.map((rule) => ({ ...rule, group: APPLICATIONS.group, kind: APPLICATIONS.kind }));
}

/** The generators in one item of a list of them. It is nearly always one. */
export function parseGenerators(item: Readonly<Record<string, unknown>>, path: FieldPath): AppSetGenerator[] {
  const kinds = Object.keys(item).filter((key) => key !== "selector");
  if (kinds.length === 0) throw new AppSetError(path, "it names no generator. For every cluster, write clusters: {}");
  return kinds.map((kind) => {
    const host = ["pullRequest", "scmProvider"].includes(kind) && OTHER_HOSTS.find((each) => getIn(item, kind, each));
    if (host) {
      const problem = `the host ${host} is not supported. There are ${SCM_PROVIDERS.join(", ")}`;
      throw new AppSetError([...path, kind, host], new UnsupportedError(problem));
    }
    if (Object.hasOwn(GENERATORS, kind)) {
      return {
        kind,
        options: parseSetField<unknown>(GENERATORS[kind as GeneratorKind], item[kind], [...path, kind]),
      } as AppSetGenerator;
    }
    const problem = `the generator ${kind} is not supported. There are ${Object.keys(GENERATORS).join(", ")}`;
    throw new AppSetError([...path, kind], new UnsupportedError(problem));
  });
}
