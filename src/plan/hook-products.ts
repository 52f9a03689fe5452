import { annotationOf, itemsOf } from "../resource/annotation.ts";
import { groupBy } from "../resource/group.ts";
import { keyOf, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import { fieldsAt, listAt, textAt, textsAt } from "../resource/json.ts";
import { BINDINGS, CLUSTER_ROLE, podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { isConfiguration, referencesOf } from "../resource/references.ts";
import { compareStages, type Stage } from "../resource/stage.ts";
import type { Declared } from "./declared.ts";
import { endsByItself } from "./hooks.ts";
import { HOOK } from "./placement.ts";

/** The cluster's own roles that may create Secrets and ConfigMaps. */
const WRITING_ROLES = ["cluster-admin", "admin", "edit"];

/** The declared objects, by key. */
type Index = ReadonlyMap<string, Declared>;

/** A Secret or ConfigMap that is not declared, and the declared workloads that cannot start without it. */
interface Lack {
  readonly ref: ObjectRef;
  readonly users: readonly Declared[];
}

/**
 * The first stage that an object ever has, with all that follows the Sync phase as one. It goes by the annotations,
 * since a hook that is not due has no phase, and what it made in an earlier sync would still be there.
 */
function findFirstStage({ object, placement: { hook, wave } }: Declared): Stage {
  const argo = itemsOf(annotationOf(object, HOOK));
  const helm = itemsOf(annotationOf(object, "helm.sh/hook")).map((name) => name.toLowerCase());
  const names = argo.includes("Skip") ? [] : argo.length > 0 ? argo : helm;
  if (["PreSync", "pre-install", "pre-upgrade"].some((name) => names.includes(name))) return { phase: "PreSync", wave };
  return { phase: !hook || names.includes("Sync") ? "Sync" : "PostSync", wave };
}

function findLacks(index: Index): Lack[] {
  const uses = [...index.values()].flatMap((user) =>
    (podTemplatePath(user.object) ? referencesOf(user.object) : [])
      .filter(({ to, strength }) => strength === "required" && isConfiguration(to) && !index.has(keyOf(to)))
      .map(({ to }) => ({ to, user })),
  );
  return [...groupBy(uses, ({ to }) => keyOf(to)).values()].flatMap((same) =>
    same[0] ? { ref: same[0].to, users: same.map(({ user }) => user) } : [],
  );
}

function readPodSpec(object: KubeObject): unknown {
  return fieldsAt(object, ...(podTemplatePath(object) ?? []), "spec");
}

/** The words of a hook's commands, arguments and literal variables, and of its ConfigMaps, which may be its scripts. */
function listWords({ object }: Declared, index: Index): Set<string> {
  const containers = ["initContainers", "containers"].flatMap((list) => listAt(readPodSpec(object), list));
  const given = containers.flatMap((container) => [
    ...textsAt(container, "command"),
    ...textsAt(container, "args"),
    ...listAt(container, "env").flatMap((variable) => textAt(variable, "value") ?? []),
  ]);
  const scripts = referencesOf(object)
    .filter(({ to }) => to.kind === "ConfigMap")
    .flatMap(({ to }) => Object.values(fieldsAt(index.get(keyOf(to))?.object, "data")));
  // The dash of a shell's default value is no part of a word, as that of a flag is.
  return new Set([...given, ...scripts].join(" ").split(/:-|[^\w.-]/));
}

function allowsCreating(binding: Declared, target: ObjectRef, index: Index): boolean {
  const [kind, name = ""] = ["kind", "name"].map((field) => textAt(binding.object, "roleRef", field));
  const roleKind = `${binding.ref.group}/${kind}`;
  const role = index.get(keyOf(refTo(roleKind, name, roleKind === CLUSTER_ROLE ? undefined : binding.ref.namespace)));
  if (!role) return roleKind === CLUSTER_ROLE && WRITING_ROLES.includes(name);
  return listAt(role.object, "rules").some((rule) => {
    const has = (field: string, item: string): boolean =>
      textsAt(rule, field).some((each) => [item, "*"].includes(each));
    const coversName = textsAt(rule, "resourceNames").length === 0 || has("resourceNames", target.name);
    return (
      has("apiGroups", "") && has("resources", `${target.kind.toLowerCase()}s`) && has("verbs", "create") && coversName
    );
  });
}

/** The declared bindings of the account that a hook runs as. */
function findBindings({ object, ref }: Declared, index: Index): Declared[] {
  const spec = readPodSpec(object);
  const account = textAt(spec, "serviceAccountName") || textAt(spec, "serviceAccount") || "default";
  const bindsAccount = (binding: Declared): boolean =>
    listAt(binding.object, "subjects").some(
      (subject) =>
        textAt(subject, "kind") === "ServiceAccount" &&
        textAt(subject, "name") === account &&
        (textAt(subject, "namespace") || binding.ref.namespace) === ref.namespace,
    );
  return [...index.values()].filter((each) => BINDINGS.includes(kindKey(each.ref)) && bindsAccount(each));
}

/** Those of `lacks` that one hook may make. */
function findProducts(hook: Declared, lacks: readonly Lack[], index: Index): ObjectRef[] {
  const stage = findFirstStage(hook);
  if (stage.phase === "PostSync") return [];
  const [words, bindings] = [listWords(hook, index), findBindings(hook, index)];
  const mayCreate = (ref: ObjectRef): boolean =>
    bindings.some(
      (each) => (each.ref.namespace ?? ref.namespace) === ref.namespace && allowsCreating(each, ref, index),
    );
  // A migration names its database's host, and the Secret that was forgotten often has that name too.
  const isHost = ({ name, namespace }: ObjectRef): boolean => index.has(keyOf(refTo("Service", name, namespace)));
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
 * By key, each undeclared Secret and ConfigMap that a workload needs and a hook may make, with that hook. No hook really
 * runs in a rehearsal, so only the manifests can tell such an object from a misspelt name.
 */
export function findHookProducts(declared: readonly Declared[]): ReadonlyMap<string, ObjectRef> {
  const included = declared.filter(({ excludedBy }) => !excludedBy);
  const hooks = included.filter(({ ref, placement }) => placement.hook && endsByItself(ref));
  const index = new Map(included.map((each) => [each.key, each]));
  const lacks = hooks.length > 0 ? findLacks(index) : [];
  return new Map(hooks.flatMap((hook) => findProducts(hook, lacks, index).map((ref) => [keyOf(ref), hook.ref])));
}
