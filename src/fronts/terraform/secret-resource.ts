/** A resource that is a settings Secret: a repository, credentials for repositories, or a cluster. */
import { type Fields, getIn, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { FairleadError, withoutCredentials } from "../../index.ts";
import { DEFAULT_TIMEOUT } from "../iac/application.ts";
import type { ProviderContext } from "../iac/lifecycle.ts";
import {
  createObject,
  destroyObject,
  getInstance,
  type ObjectLocator,
  readObject,
  updateObject,
} from "../iac/object.ts";
import {
  formatSecretId,
  getAuthoredMetadata,
  getSecretIdentity,
  locateSecret,
  type SecretQuery,
  type SettingsSecretType,
  toUnregistered,
} from "../iac/settings-secret.ts";
import { isDeclaredBy, toCanonicalBlock, toFields } from "./fields.ts";
import { computed, nestOne, nullable, text } from "./members.ts";
import { mergeAndWarn } from "./merge.ts";
import { getDeclaredMetadata, LABELS_AND_ANNOTATIONS, refreshMetadata } from "./metadata.ts";
import { isSame, mapMembers, normalizeBlock, type SchemaBlock, UNKNOWN } from "./plugin/schema.ts";
import {
  checkAttributes,
  type PlannedChange,
  type ProviderConnection,
  type ResourceContext,
  type TerraformResource,
} from "./resource.ts";
import { parseSecretData, toSecretData } from "./secret-data.ts";
import { keepZeros, withZeros } from "./unset.ts";

export interface SecretDefinition {
  readonly type: SettingsSecretType;
  /** The attributes that are keys of the Secret. */
  readonly data: SchemaBlock;
  /** Those of them that say which Secret it is, and so replace the resource. The first is its URL. */
  readonly identity: readonly [string, ...string[]];
  /** What only Argo CD's server knows. A state keeps the values that it has, and a new one gets the fallbacks. */
  readonly reported?: SchemaBlock;
  /** Whether it has a `metadata` block, for the Secret's labels and annotations. */
  readonly hasMetadata?: boolean;
  formatId(state: Fields): string;
  /** Resolves once the Secret may be deleted. */
  checkDeletion?(locator: ObjectLocator, state: Fields, call: ProviderContext): Promise<void>;
  /** Gives a configuration the values that follow from others, and the state's own spelling of what means the same. */
  complete?(config: Fields, prior: Fields | undefined): Fields;
}

function toBlock({ data, reported, hasMetadata }: SecretDefinition): SchemaBlock {
  const metadata: SchemaBlock = hasMetadata ? { metadata: nestOne(LABELS_AND_ANNOTATIONS) } : {};
  return { id: computed, ...data, ...reported, ...metadata, namespace: nullable(text), instance: computed };
}

/** What the first write or an import gives a state. Terraform prints the id, even if the URL is sensitive. */
function toIdentity({ formatId }: SecretDefinition, state: Fields, secret: KubeObject): Fields {
  return { id: withoutCredentials(formatId(state)), instance: getInstance(secret) };
}

function toQuery({ type, identity: [url] }: SecretDefinition, state: Fields): SecretQuery {
  const [project = "", instance] = [getText(state, "project"), getText(state, "instance")];
  return { type, url: getText(state, url) ?? "", project, instance };
}

/** The namespace of a Secret in the state. terraform-provider-argocd stored none, and the default would be a wrong guess. */
function resolveNamespace(state: Fields, { applicationNamespace, isNamespaceSet }: ProviderConnection): string {
  const namespace = getText(state, "namespace");
  if (namespace || isNamespaceSet) return namespace || applicationNamespace;
  const advice = 'Set application_namespace in the provider block to Argo CD\'s namespace, such as "argocd".';
  throw new FairleadError("input", `The state does not say which namespace this resource's Secret is in.\n${advice}`);
}

export function planSecret(
  definition: SecretDefinition,
  prior: Fields | undefined,
  given: Fields,
  { isKnown, applicationNamespace }: ProviderConnection,
): PlannedChange {
  const { identity, reported = {}, complete } = definition;
  // With `ignore_changes = all`, Terraform clears each attribute that the provider may compute. Only then is there no URL.
  if (prior && given[identity[0]] === null) return { state: prior };
  const config = keepZeros(toBlock(definition), prior, complete?.(given, prior) ?? given);
  const usual = isKnown ? applicationNamespace : UNKNOWN;
  const moved = identity.filter((name) => prior && !isSame(config[name] ?? "", prior[name] ?? ""));
  if (prior && config.namespace && !isSame(config.namespace, prior.namespace ?? usual)) moved.push("namespace");
  const kept = moved.length === 0 ? prior : undefined;
  const state = {
    ...config,
    ...normalizeBlock(reported, kept),
    namespace: config.namespace ?? (prior ? prior.namespace : usual),
    ...(kept ? { id: kept.id, instance: kept.instance } : { id: UNKNOWN, instance: UNKNOWN }),
  };
  return { state, replacing: moved.map((name) => [name]) };
}

/** The state after a refresh or an import, with the Secret's values wherever they differ. Credentials are among them. */
export function toRefreshedSecret(definition: SecretDefinition, state: Fields, secret: KubeObject): Fields {
  const { data, identity, hasMetadata } = definition;
  const isImport = state[identity[0]] === null;
  const fields = parseSecretData(data, secret);
  const live = toCanonicalBlock(data, fields);
  const values = mapMembers(data, (member, name) => {
    const isUnchanged = identity.includes(name) || isDeclaredBy({ [name]: member }, state, fields);
    return isUnchanged && !isImport ? state[name] : live[name];
  });
  const metadata = hasMetadata && { metadata: refreshMetadata(state, getAuthoredMetadata(secret)) };
  const fresh = { ...state, ...values, ...metadata, namespace: secret.metadata.namespace };
  if (!isImport) return fresh;
  return withZeros(toBlock(definition), { ...fresh, ...toIdentity(definition, fresh, secret) });
}

async function read(definition: SecretDefinition, state: Fields, context: ResourceContext) {
  const { type, identity } = definition;
  const isImport = getIn(state, identity[0]) === null;
  const [url = "", project = ""] = getText(state, "id")?.split("|") ?? [];
  const locator = isImport
    ? locateSecret({ type, url, project, isLoose: true }, context.applicationNamespace, true)
    : locateSecret(toQuery(definition, state), resolveNamespace(state, context));
  const secret = await readObject(locator, context);
  if (!secret && !state.namespace) context.onWarning(`${locator.title} does not exist. Check application_namespace.`);
  return secret && toRefreshedSecret(definition, state, secret);
}

async function apply(
  definition: SecretDefinition,
  prior: Fields | undefined,
  planned: Fields,
  context: ResourceContext,
) {
  const { type, data } = definition;
  const fields = toFields(data, planned);
  const merge = (live: KubeObject | undefined): Fields => {
    const merged = mergeAndWarn(data, parseSecretData(data, live), fields, context.onWarning);
    return { data: toSecretData(data, merged, live) };
  };
  const desired = { ...getDeclaredMetadata(planned), previous: getDeclaredMetadata(prior), merge };
  if (prior) {
    const query = toQuery(definition, prior);
    await updateObject(locateSecret(query, resolveNamespace(planned, context)), desired, query.instance, context);
    return planned;
  }
  const namespace = getText(planned, "namespace") || context.applicationNamespace;
  const locator = locateSecret({ ...toQuery(definition, planned), isLoose: true }, namespace);
  const findConflict = (found: KubeObject): string | undefined => {
    if (isDeclaredBy(data, planned, parseSecretData(data, found))) return undefined;
    const remedy = `To manage it, import it with the id ${formatSecretId(getSecretIdentity(type, found))}`;
    return `${locator.title} already exists as ${found.metadata.name}, with other values.\n${remedy}`;
  };
  const created = await createObject(locator, desired, findConflict, context);
  return { ...planned, ...toIdentity(definition, planned, created) };
}

function destroy(definition: SecretDefinition, state: Fields, context: ResourceContext): Promise<void> {
  const query = toQuery(definition, state);
  const leave = (secret: KubeObject): KubeObject | undefined => {
    const left = toUnregistered(secret);
    if (left) context.onWarning(`Someone else made the Secret ${secret.metadata.name}, so it only loses its label.`);
    return left;
  };
  const locator = locateSecret(query, resolveNamespace(state, context));
  const check = async () => definition.checkDeletion?.(locator, state, context);
  return destroyObject(locator, { instance: query.instance, check, leave }, context);
}

export function createSecretResource(definition: SecretDefinition): TerraformResource {
  const block = toBlock(definition);
  const [url] = definition.identity;
  return {
    version: 0,
    block,
    timeout: DEFAULT_TIMEOUT,
    validate(config) {
      if (!config[url]) throw new FairleadError("input", `${url} is missing.`);
      if (config.namespace === "") throw new FairleadError("input", "namespace is empty. For the default, use null.");
      checkAttributes(block, config);
    },
    plan: async (prior, config, context) => planSecret(definition, prior, config, context),
    apply: async (prior, planned, context) => ({ observed: await apply(definition, prior, planned, context) }),
    read: (state, context) => read(definition, state, context),
    delete: (state, context) => destroy(definition, state, context),
  };
}
