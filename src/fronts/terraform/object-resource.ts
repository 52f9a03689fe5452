/** A resource that is one object with `metadata` and `spec`, such as an AppProject. */
import { type Fields, getIn, getList, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { App } from "../../index.ts";
import { DEFAULT_TIMEOUT } from "../iac/application.ts";
import type { ProviderContext } from "../iac/lifecycle.ts";
import { refuseIfMoved } from "../iac/moved.ts";
import {
  createObject,
  type DesiredObject,
  destroyObject,
  type Endpoint,
  getInstance,
  locateObject,
  type ObjectLocator,
  readObject,
  updateObject,
} from "../iac/object.ts";
import { isDeclaredBy, toCanonicalBlock, toFields } from "./fields.ts";
import { computed, nestOne } from "./members.ts";
import { mergeAndWarn } from "./merge.ts";
import {
  checkName,
  getDeclaredMetadata,
  planObject,
  refreshMetadata,
  resolveName,
  warnIfOnlyMoved,
  withObservedMetadata,
} from "./metadata.ts";
import type { SchemaBlock } from "./plugin/schema.ts";
import { checkAttributes, type ResourceContext, type TerraformResource } from "./resource.ts";
import { keepZeros, withZeros } from "./unset.ts";

export interface ObjectDefinition extends Pick<TerraformResource, "version" | "oldestVersion" | "upgrade"> {
  readonly api: Endpoint;
  readonly metadata: SchemaBlock;
  readonly spec: SchemaBlock;
  /** Whether `app adopt` can move it. */
  readonly isAdoptable?: boolean;
  formatId(name: App): string;
  /** Checks the `spec` block of a configuration, in which values may be unknown. */
  checkSpec?(spec: unknown): void;
  /** Resolves once the object may be deleted, and rejects if it must stay. */
  checkDeletion?(locator: ObjectLocator, call: ProviderContext): Promise<void>;
}

function toBlock({ metadata, spec }: ObjectDefinition): SchemaBlock {
  return {
    id: computed,
    metadata: nestOne(metadata, { least: 1 }),
    spec: nestOne(spec, { least: 1 }),
    instance: computed,
  };
}

function locate({ api }: ObjectDefinition, state: Fields, context: ResourceContext): ObjectLocator {
  const { name, namespace } = resolveName(state, context);
  return locateObject(api, name, namespace);
}

function toIdentity({ formatId }: ObjectDefinition, object: KubeObject): Fields {
  const { name = "", namespace = "" } = object.metadata;
  return { id: formatId({ name, namespace }), instance: getInstance(object) ?? null };
}

/** The state after a refresh or an import, with the cluster's spec and metadata wherever they differ. */
export function toRefreshedObject(definition: ObjectDefinition, state: Fields, live: KubeObject): Fields {
  const isImport = getList(state, "metadata").length === 0;
  const isUnchanged = !isImport && isDeclaredBy(definition.spec, getIn(state, "spec", 0), live.spec);
  const spec = isUnchanged ? state.spec : [toCanonicalBlock(definition.spec, live.spec)];
  const metadata = refreshMetadata(state, live.metadata);
  const fresh = withObservedMetadata({ ...state, metadata, spec }, live.metadata);
  const block = toBlock(definition);
  return isImport ? withZeros(block, { ...fresh, ...toIdentity(definition, live) }) : keepZeros(block, state, fresh);
}

async function apply(
  definition: ObjectDefinition,
  prior: Fields | undefined,
  planned: Fields,
  context: ResourceContext,
) {
  const locator = locate(definition, planned, context);
  const declared = getIn(planned, "spec", 0);
  const spec = toFields(definition.spec, declared);
  const desired: DesiredObject = {
    ...getDeclaredMetadata(planned),
    previous: getDeclaredMetadata(prior),
    merge: (live) => ({ spec: mergeAndWarn(definition.spec, live?.spec, spec, context.onWarning) }),
  };
  if (prior) {
    const updated = await updateObject(locator, desired, getText(prior, "instance"), context);
    // The plan promised the UID. The next refresh has the new one, if the object had to be made again.
    return withObservedMetadata(planned, { ...updated.metadata, uid: getIn(prior, "metadata", 0, "uid") });
  }
  const { name, namespace } = locator.metadata;
  const conflict = `${locator.title} already exists, with another spec. To manage it, import it with the id ${name}:${namespace}.`;
  const findConflict = (found: KubeObject) =>
    isDeclaredBy(definition.spec, declared, found.spec) ? undefined : conflict;
  if (definition.isAdoptable) await refuseIfMoved(definition.api, { name, namespace }, context);
  const created = await createObject(locator, desired, findConflict, context);
  return { ...withObservedMetadata(planned, created.metadata), ...toIdentity(definition, created) };
}

export function createObjectResource(definition: ObjectDefinition): TerraformResource {
  const { version, oldestVersion, upgrade, checkSpec, checkDeletion } = definition;
  const block = toBlock(definition);
  return {
    version,
    oldestVersion,
    upgrade,
    block,
    timeout: DEFAULT_TIMEOUT,
    validate(config) {
      checkName(config);
      checkAttributes(block, config);
      checkSpec?.(getIn(config, "spec", 0));
    },
    async plan(prior, config, context) {
      const planned = planObject(prior, keepZeros(block, prior, config), context);
      if (definition.isAdoptable) warnIfOnlyMoved(planned, context.onWarning);
      return planned;
    },
    apply: async (prior, planned, context) => ({ observed: await apply(definition, prior, planned, context) }),
    async read(state, context) {
      const live = await readObject(locate(definition, state, context), context);
      return live && toRefreshedObject(definition, state, live);
    },
    delete(state, context) {
      const locator = locate(definition, state, context);
      const check = async () => checkDeletion?.(locator, context);
      return destroyObject(locator, { instance: getText(state, "instance"), check }, context);
    },
  };
}
