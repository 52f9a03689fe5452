import { groupBy } from "../../core/collections.ts";
import { makeRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getFields, getList, getText, getTexts } from "../../core/json.ts";
import { BINDINGS, CLUSTER_ROLE, findPodTemplatePath } from "../../core/kinds.ts";
import { getAnnotation, type KubeObject, splitAnnotation } from "../../core/object.ts";
import { findReferences, isConfiguration } from "../../core/references.ts";
import { compareStages, type Stage } from "../../core/stage.ts";
import { HOOK } from "../desired/annotations.ts";
import { isJobOrPod } from "../desired/hooks.ts";
import type { DesiredObject } from "../desired/objects.ts";
import { getBoundAccounts } from "../order/dependencies.ts";

/** The cluster's own roles that may create Secrets and ConfigMaps. */
const WRITING_ROLES = ["cluster-admin", "admin", "edit"];

/** The declared objects, by key. */
type ObjectIndex = ReadonlyMap<string, DesiredObject>;

/** A Secret or ConfigMap that is not declared, and the declared workloads that cannot start without it. */
interface MissingConfig {
  readonly ref: ObjectRef;
  readonly users: readonly DesiredObject[];
}

/**
 * The first stage that an object ever has, with all that follows the Sync phase as one. It goes by the annotations,
 * since a hook that is not due has no phase, and what it made in an earlier sync would still be there.
 */
function findFirstStage({ object, placement: { hook, wave } }: DesiredObject): Stage {
  const argo = splitAnnotation(getAnnotation(object, HOOK));
  const helm = splitAnnotation(getAnnotation(object, "helm.sh/hook")).map((name) => name.toLowerCase());
  const names = argo.includes("Skip") ? [] : argo.length > 0 ? argo : helm;
  if (["PreSync", "pre-install", "pre-upgrade"].some((name) => names.includes(name))) return { phase: "PreSync", wave };
  return { phase: !hook || names.includes("Sync") ? "Sync" : "PostSync", wave };
}

function findMissingConfig(index: ObjectIndex): MissingConfig[] {
  const uses = [...index.values()].flatMap((user) =>
    (findPodTemplatePath(user.object) ? findReferences(user.object) : [])
      .filter(({ to, strength }) => strength === "required" && isConfiguration(to) && !index.has(toKey(to)))
      .map(({ to }) => ({ to, user })),
  );
  const groups = groupBy(uses, ({ to }) => toKey(to));
  return [...groups.values()].map((same) => ({ ref: same[0].to, users: same.map(({ user }) => user) }));
}

function getPodSpec(object: KubeObject): unknown {
  return getFields(object, ...(findPodTemplatePath(object) ?? []), "spec");
}

/** The words of a hook's commands, arguments and literal variables, and of its ConfigMaps, which may be its scripts. */
function collectWords({ object }: DesiredObject, index: ObjectIndex): Set<string> {
  const containers = ["initContainers", "containers"].flatMap((list) => getList(getPodSpec(object), list));
  const given = containers.flatMap((container) => [
    ...getTexts(container, "command"),
    ...getTexts(container, "args"),
    ...getList(container, "env").flatMap((variable) => getText(variable, "value") ?? []),
  ]);
  const scripts = findReferences(object)
    .filter(({ to }) => to.kind === "ConfigMap")
    .flatMap(({ to }) => Object.values(getFields(index.get(toKey(to))?.object, "data")));
  // The dash of a shell's default value is no part of a word, as that of a flag is.
  return new Set([...given, ...scripts].join(" ").split(/:-|[^\w.-]/));
}

function canCreate(binding: DesiredObject, target: ObjectRef, index: ObjectIndex): boolean {
  const [kind, name = ""] = ["kind", "name"].map((field) => getText(binding.object, "roleRef", field));
  const roleKind = `${binding.ref.group}/${kind}`;
  const role = index.get(toKey(makeRef(roleKind, name, roleKind === CLUSTER_ROLE ? undefined : binding.ref.namespace)));
  if (!role) return roleKind === CLUSTER_ROLE && WRITING_ROLES.includes(name);
  return getList(role.object, "rules").some((rule) => {
    const has = (field: string, item: string): boolean =>
      getTexts(rule, field).some((each) => [item, "*"].includes(each));
    const coversName = getTexts(rule, "resourceNames").length === 0 || has("resourceNames", target.name);
    const coversKind = has("apiGroups", "") && has("resources", `${target.kind.toLowerCase()}s`);
    return coversKind && coversName && has("verbs", "create");
  });
}

/** The declared bindings of the account that a hook runs as. */
function findBindings({ object, ref }: DesiredObject, index: ObjectIndex): DesiredObject[] {
  const spec = getPodSpec(object);
  const account = getText(spec, "serviceAccountName") || getText(spec, "serviceAccount") || "default";
  const key = toKey(makeRef("ServiceAccount", account, ref.namespace));
  const bindings = [...index.values()].filter((each) => BINDINGS.includes(toKindKey(each.ref)));
  return bindings.filter((binding) => getBoundAccounts(binding).includes(key));
}

/** Those of `lacks` that one hook may make. */
function findProducts(hook: DesiredObject, lacks: readonly MissingConfig[], index: ObjectIndex): ObjectRef[] {
  const stage = findFirstStage(hook);
  if (stage.phase === "PostSync") return [];
  const [words, bindings] = [collectWords(hook, index), findBindings(hook, index)];
  const mayCreate = (ref: ObjectRef): boolean =>
    bindings.some((each) => (each.ref.namespace ?? ref.namespace) === ref.namespace && canCreate(each, ref, index));
  // A migration names its database's host, and the Secret that was forgotten often has that name too.
  const isHost = ({ name, namespace }: ObjectRef): boolean => index.has(toKey(makeRef("Service", name, namespace)));
  const isNamed = (ref: ObjectRef): boolean =>
    words.has(ref.name) && (mayCreate(ref) || (ref.namespace === hook.ref.namespace && !isHost(ref)));
  // On a real cluster, the hook would never start if it, or something ahead of it, waited for its product.
  const candidates = lacks
    .filter(({ users }) => users.every((user) => user !== hook && compareStages(stage, findFirstStage(user)) <= 0))
    .map(({ ref }) => ref);
  const named = candidates.filter(isNamed);
  // A hook that says which Secret it makes is no excuse for a misspelt one beside that.
  return [...named, ...candidates.filter((ref) => !named.some(({ kind }) => kind === ref.kind) && mayCreate(ref))];
}

/**
 * By key, each undeclared Secret and ConfigMap that a workload needs and a hook may make, with that hook. No hook
 * really runs in a rehearsal, so only the manifests can tell such an object from a misspelt name.
 */
export function findHookProducts(declared: readonly DesiredObject[]): ReadonlyMap<string, ObjectRef> {
  const included = declared.filter(({ excludedBy }) => !excludedBy);
  const hooks = included.filter(({ ref, placement }) => placement.hook && isJobOrPod(ref));
  const index = new Map(included.map((each) => [each.key, each]));
  const lacks = hooks.length > 0 ? findMissingConfig(index) : [];
  return new Map(hooks.flatMap((hook) => findProducts(hook, lacks, index).map((ref) => [toKey(ref), hook.ref])));
}
