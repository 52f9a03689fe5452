import { type Application, FairleadError } from "../index.ts";
import type { ApplicationWish } from "../provision/application.ts";
import {
  createApplication,
  DEFAULT_TIMEOUT,
  deleteApplication,
  instanceOf,
  readApplication,
  updateApplication,
} from "../provision/application.ts";
import { isUnfinished } from "../provision/attempt.ts";
import { at, type Fields, fieldsAt, listAt, numberAt, type Path, textAt } from "../resource/json.ts";
import { APPLICATION } from "./application-schema.ts";
import { declaredIn, hasSpecOf, refreshed, specOf, withFacts } from "./application-state.ts";
import { isSame, isUnknown, UNKNOWN } from "./plugin/value.ts";
import type { Applied, Connection, Context, Planned, Resource } from "./resource.ts";
import { checkTimeouts, parseId, timeoutIn } from "./resource.ts";

const RETRY: Path = ["spec", 0, "sync_policy", 0, "retry", 0];
const WHOLE_NUMBERS: readonly Path[] = [
  ["failed_phase_retry_limit"],
  ["spec", 0, "revision_history_limit"],
  [...RETRY, "limit"],
  [...RETRY, "backoff", 0, "factor"],
];

function validate(config: Fields): void {
  checkTimeouts(config);
  if (at(config, "metadata", 0, "name") === null) throw new FairleadError("input", "metadata needs a name.");
  for (const path of WHOLE_NUMBERS) {
    const value = at(config, ...path);
    if (value === undefined || isUnknown(value) || Number.isSafeInteger(Number(value))) continue;
    throw new FairleadError("input", `${path.at(-1)} must be a whole number, and is ${JSON.stringify(value)}.`);
  }
}

function nameIn(state: Fields, { applicationNamespace }: Connection): Pick<ApplicationWish, "name" | "namespace"> {
  const name = textAt(state, "metadata", 0, "name");
  const found = name ? { name, namespace: textAt(state, "metadata", 0, "namespace") } : parseId(state);
  return { name: found.name, namespace: found.namespace || applicationNamespace };
}

export function plan(
  prior: Fields | undefined,
  config: Fields,
  { isKnown, applicationNamespace }: Connection,
): Planned {
  // With `ignore_changes = all`, Terraform clears each attribute that the provider may compute. Only then is there no name.
  if (prior && at(config, "metadata", 0, "name") === null) return { state: prior };
  const before = fieldsAt(prior, "metadata", 0);
  const given = fieldsAt(config, "metadata", 0);
  const namespace = given.namespace ?? before.namespace ?? (isKnown ? applicationNamespace : UNKNOWN);
  const withMetadata = (computed: Fields): Fields => {
    const { generation = UNKNOWN, resource_version = UNKNOWN, uid = UNKNOWN } = computed;
    const metadata = [{ ...given, namespace, generation, resource_version, uid }];
    return listAt(config, "metadata").length > 0 ? { ...config, metadata } : config;
  };
  const { id, instance, status, outcome } = prior ?? {};
  const still: Fields = { ...withMetadata(before), id, instance, status, outcome };
  const isUnchanged = prior && isSame([still.metadata, still.spec], [prior.metadata, prior.spec]);
  if (isUnchanged && !isUnfinished(prior.outcome)) return { state: still };
  const moved = Object.entries({ name: given.name, namespace }).filter(([key, value]) => !isSame(value, before[key]));
  const kept = moved.length === 0 ? prior : undefined;
  return {
    state: {
      ...withMetadata(kept && outcome !== "deleted" ? { uid: before.uid } : {}),
      ...(kept ? { id, instance } : { id: UNKNOWN, instance: UNKNOWN }),
      status: UNKNOWN,
      outcome: UNKNOWN,
    },
    replacing: prior && moved.map(([key]) => ["metadata", 0, key]),
  };
}

async function apply(prior: Fields | undefined, planned: Fields, context: Context): Promise<Applied> {
  // Only settings of the provider's own have changed.
  if (!isUnknown(planned.outcome)) return { state: planned };
  const client = await context.connection.client();
  const wish: ApplicationWish = {
    ...{ ...nameIn(planned, context.connection), ...declaredIn(planned), spec: specOf(planned) },
    ...{ wait: planned.wait === true, sync: planned.sync === true },
    instance: textAt(planned, "instance"),
    failedPhaseRetryLimit: numberAt(planned, "failed_phase_retry_limit"),
    timeout: timeoutIn(planned, prior ? "update" : "create") ?? DEFAULT_TIMEOUT,
  };
  const mayTake = (found: Application): boolean => hasSpecOf(planned, found);
  const otherwise = `To manage it, import it with the id ${wish.name}:${wish.namespace}. To replace it, do not use create_before_destroy.`;
  const { facts, problem } = await (prior
    ? updateApplication(client, wish, context)
    : createApplication(client, wish, { ...context, mayTake, otherwise, taints: true }));
  if (!facts) return { state: prior, problem };
  const instance = prior ? planned.instance : (instanceOf(facts.application) ?? null);
  return { state: { ...withFacts(planned, facts), instance }, problem };
}

export const applicationResource: Resource = {
  // That of terraform-provider-argocd. A later one of our own must start at 100, so as not to be taken for its next.
  version: 4,
  block: APPLICATION,
  timeout: DEFAULT_TIMEOUT,
  validate,
  async plan(prior, config, { connection, onWarning }) {
    const isInVain = config.wait === false && config.failed_phase_retry_limit !== null;
    if (isInVain) onWarning("failed_phase_retry_limit has no effect without wait = true.");
    return plan(prior, config, connection);
  },
  apply,
  async read(state, { connection, signal }) {
    const name = nameIn(state, connection);
    const facts = await readApplication(await connection.client(), name, textAt(state, "outcome"), signal);
    return facts && refreshed(state, facts);
  },
  async delete(state, context) {
    const deletion = {
      ...{ ...nameIn(state, context.connection), cascade: state.cascade === true, wait: state.wait === true },
      instance: textAt(state, "instance"),
      timeout: timeoutIn(state, "delete") ?? DEFAULT_TIMEOUT,
    };
    await deleteApplication(await context.connection.client(), deletion, context);
  },
};
