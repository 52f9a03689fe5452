import * as z from "zod/mini";
import { memoize } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { isFields } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseDuration, SECOND } from "../../core/units.ts";
import { describeSchemaIssue, getIssueFields, withoutNulls } from "../../source/parse/fields.ts";
import type { ApplicationSpec, ApplicationStatus, Operation } from "./application.ts";

/* Fairlead's CRD lets anything through, so nothing in an Application is read before it has passed here. */

/** Parses a duration in a retry's back-off, where a bare number counts seconds. */
export function parseRetryDuration(text: string): number | undefined {
  return /^\d+$/.test(text) ? Number(text) * SECOND : parseDuration(text);
}

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const count = z.optional(z.int());
const unread = z.optional(z.unknown());
const listOf = <T extends z.ZodMiniType>(item: T) => z.optional(z.array(item));
const fields = <T extends z.core.$ZodLooseShape>(shape: T) => z.optional(z.strictObject(shape));
const texts = listOf(z.string());
const textMap = z.optional(z.record(z.string(), z.string()));
const isDuration = (value: string): boolean => value === "" || parseRetryDuration(value) !== undefined;
const retryDuration = z.optional(z.string().check(z.refine(isDuration, "must be a duration, such as 5s or 3m")));

const info = listOf(z.looseObject({ name: z.string(), value: z.string() }));
const retry = fields({
  limit: count,
  refresh: flag,
  backoff: fields({ duration: retryDuration, factor: count, maxDuration: retryDuration }),
});
/** The fields for sources. A source's own fields are checked when it is fetched. */
const sourceFields = { source: z.optional(z.looseObject({})), sources: listOf(z.looseObject({})) };
const revisionFields = { revision: text, revisions: texts };
const resourceName = { group: text, kind: z.string(), name: z.string(), namespace: text };

const SPEC = z.strictObject({
  ...sourceFields,
  project: text,
  destination: z.strictObject({ server: text, name: text, namespace: text }),
  syncPolicy: fields({
    automated: fields({ enabled: flag, prune: flag, selfHeal: flag, allowEmpty: flag }),
    syncOptions: texts,
    retry,
    managedNamespaceMetadata: fields({ labels: textMap, annotations: textMap }),
  }),
  ignoreDifferences: listOf(z.unknown()),
  info: unread,
  revisionHistoryLimit: count,
});

const OPERATION = z.strictObject({
  sync: z.strictObject({
    ...sourceFields,
    ...revisionFields,
    prune: flag,
    dryRun: flag,
    resources: listOf(z.strictObject(resourceName)),
    syncOptions: texts,
    syncStrategy: fields({ apply: fields({ force: flag }), hook: fields({ force: flag }) }),
    autoHealAttemptsCount: count,
  }),
  initiatedBy: z.optional(z.looseObject({ automated: flag, username: text })),
  retry,
  info,
});

const results = listOf(z.looseObject({ ...resourceName, message: text }));
const STATUS = z.looseObject({
  resources: results,
  conditions: listOf(z.looseObject({ type: z.string(), message: z.string() })),
  history: listOf(z.looseObject({ id: z.int() })),
  operationState: z.optional(
    z.looseObject({
      operation: z.unknown(),
      startedAt: z.string(),
      message: text,
      retryCount: count,
      syncResult: z.optional(z.looseObject({ ...sourceFields, ...revisionFields, resources: results })),
    }),
  ),
});

/** The one field of a spec that Argo CD has, and Fairlead has not. */
export const HYDRATOR = "spec.sourceHydrator";

/** Parses a spec. `unsupported` names the fields that will have no effect. Anything else that is wrong is thrown. */
export function parseApplicationSpec(given: unknown): { spec: ApplicationSpec; unsupported: string[] } {
  const spec = withoutNulls(given);
  const issues = SPEC.safeParse(spec).error?.issues ?? [];
  const wrong = issues.filter(({ code }) => code !== "unrecognized_keys");
  // A field that is missing is often one that is misspelt.
  if (wrong.length > 0)
    throw new FairleadError("input", issues.map((issue) => describeSchemaIssue(issue, "spec")).join("\n"));
  return { spec: spec as ApplicationSpec, unsupported: issues.flatMap((issue) => getIssueFields(issue, "spec")) };
}

/** Parses a request. An unknown field is an error, since with a misspelt `dryRun` a sync would do more than was meant. */
export function parseOperation(given: unknown): { operation: Operation; problem?: string } {
  const operation = withoutNulls(given);
  const [issue] = OPERATION.safeParse(operation).error?.issues ?? [];
  return issue
    ? { operation: {}, problem: describeSchemaIssue(issue, "operation") }
    : { operation: operation as Operation };
}

const STATUSES = new WeakMap<object, ApplicationStatus>();

/** Parses a status, once however many ask. One that someone has mangled counts as none. */
export function parseApplicationStatus(given: unknown): ApplicationStatus {
  return isFields(given) ? memoize(STATUSES, given, () => checkStatus(given)) : {};
}

function checkStatus(given: unknown): ApplicationStatus {
  if (!STATUS.safeParse(given).success) return {};
  const status = given as ApplicationStatus;
  const state = status.operationState;
  return state
    ? { ...status, operationState: { ...state, operation: parseOperation(state.operation).operation } }
    : status;
}

/** Parses an annotation that holds JSON. One that someone has mangled counts as none. */
export function parseJsonAnnotation<T>(
  { metadata }: KubeObject,
  name: string,
  schema: z.ZodMiniType<T>,
): T | undefined {
  try {
    const text = metadata.annotations?.[name];
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
