/** AppProjects: their specs, what they inherit, and what they permit. */

import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { compileGlob, compilePatternRegExp, type TextMatcher } from "../../core/glob.ts";
import { type ObjectRef, toKindKey } from "../../core/identity.ts";
import { getIn, toDigest } from "../../core/json.ts";
import { splitOciUrl } from "../../source/fetch/oci/reference.ts";
import { withoutCredentials } from "../../source/url.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { hasReplacedKeys, INTEGRITY_FIELDS } from "../integrity/policy.ts";
import type { RegisteredCluster } from "./clusters.ts";
import { blameObject, parseSettingsField, type SettingsObject, splitList, type UnsupportedSetting } from "./objects.ts";
import { compileRepoPattern, toSecretKey } from "./repositories.ts";
import { WINDOW } from "./windows.ts";

const text = z._default(z.string(), "");
const listOf = <T extends z.ZodMiniType>(item: T) => z._default(z.array(item), []);
const unread = z.optional(z.unknown());
const groupKind = { group: text, kind: z.string() };
const namedKinds = listOf(z.strictObject({ ...groupKind, name: text }));

/**
 * An AppProject's spec. It is strict, since the CRD keeps a misspelt field, and a misspelt denial would protect
 * nothing.
 */
const SPEC = z.strictObject({
  sourceRepos: listOf(z.string()),
  sourceNamespaces: listOf(z.string()),
  destinations: listOf(z.strictObject({ server: text, name: text, namespace: text })),
  permitOnlyProjectScopedClusters: z._default(z.boolean(), false),
  clusterResourceWhitelist: namedKinds,
  clusterResourceBlacklist: namedKinds,
  /** The namespaced kinds that are allowed. Absent is every kind, and empty is none. */
  namespaceResourceWhitelist: z.optional(z.array(z.strictObject(groupKind))),
  namespaceResourceBlacklist: listOf(z.strictObject(groupKind)),
  syncWindows: listOf(WINDOW),
  destinationServiceAccounts: listOf(
    z.strictObject({ server: text, namespace: text, defaultServiceAccount: z.string() }),
  ),
  ...INTEGRITY_FIELDS,
  description: unread,
  roles: unread,
  orphanedResources: unread,
});

export type ProjectSpec = z.infer<typeof SPEC>;

export const PERMISSIVE = {
  sourceRepos: ["*"],
  destinations: [{ server: "*", namespace: "*" }],
  clusterResourceWhitelist: [{ group: "*", kind: "*" }],
};

/** The default project that Argo CD creates when it starts. It stands in until there has been a real one. */
export const BUILT_IN_DEFAULT: SettingsObject = { name: "default", labels: {}, spec: PERMISSIVE, data: {}, digest: "" };

/** An item of `globalProjects` in `argocd-cm`. */
export interface GlobalProject {
  readonly name: string;
  selects(labels: SettingsObject["labels"]): boolean;
}

export interface AppProject {
  readonly name: string;
  /** The spec, with what it inherits. */
  readonly spec: ProjectSpec;
  readonly includableKinds: readonly string[];
  readonly unsupported: readonly UnsupportedSetting[];
  /** A digest of the rules. It leaves out the windows, which concern only the Applications that they select. */
  readonly digest: string;
}

export function findProject(
  name: string,
  entries: readonly SettingsObject[],
  globals: readonly GlobalProject[],
  namespace: string,
): AppProject {
  const find = (wanted: string, role = "") => {
    const found = entries.find((entry) => entry.name === wanted);
    if (found) return found;
    const problem = `The project ${wanted}${role} does not exist. Create that AppProject in the namespace ${namespace}.`;
    throw new FairleadError("input", problem);
  };
  const own = find(name);
  const inherited = globals
    .filter((global) => global.name !== name && global.selects(own.labels))
    .map((global) => parseProjectSpec(find(global.name, `, which ${name} inherits by globalProjects in argocd-cm,`)));
  const spec = inherited.reduce(inherit, parseProjectSpec(own));
  const unsupported = describeIgnoredFields(spec, inherited).map(
    (clause): UnsupportedSetting => ({ kind: "AppProject", name, message: `The project ${name} ${clause}.` }),
  );
  const includableKinds = findIncludableKinds(own, spec);
  const { syncWindows, description, roles, orphanedResources, ...rules } = spec;
  return { name, spec, includableKinds, unsupported, digest: toDigest([name, rules, includableKinds]) };
}

/** What a project asks for in vain, as clauses. */
function describeIgnoredFields(spec: ProjectSpec, inherited: readonly ProjectSpec[]): string[] {
  const wantsSignatures = (each: ProjectSpec) => each.signatureKeys.length > 0 || each.sourceIntegrity?.git;
  return [
    ...(getIn(spec.orphanedResources, "warn") === true ? ["has orphanedResources.warn, which is not supported"] : []),
    ...(hasReplacedKeys(spec) ? ["has signatureKeys, which has no effect beside sourceIntegrity.git"] : []),
    ...(inherited.some(wantsSignatures) && !wantsSignatures(spec)
      ? ["verifies no signatures, since the signatureKeys and sourceIntegrity of a global project are not inherited"]
      : []),
  ];
}

/** The project's annotation decides. Without it, a project that allows every cluster-scoped kind is an administrator's. */
function findIncludableKinds({ annotations = {} }: SettingsObject, spec: ProjectSpec): string[] {
  const consent = annotations[ANNOTATIONS.allowInclude];
  if (consent !== undefined) return splitList(consent);
  const allowsAll = spec.clusterResourceWhitelist.some(({ group, kind, name }) =>
    [group, kind, name || "*"].every((glob) => glob === "*"),
  );
  return allowsAll && spec.clusterResourceBlacklist.length === 0 ? ["*"] : [];
}

function parseProjectSpec({ name, spec }: Pick<SettingsObject, "name" | "spec">): ProjectSpec {
  return blameObject(`The project ${name}`, () => parseSettingsField(SPEC, spec ?? {}, "spec"));
}

function inherit(own: ProjectSpec, global: ProjectSpec): ProjectSpec {
  const kinds = global.namespaceResourceWhitelist ?? [];
  return {
    ...own,
    sourceRepos: [...own.sourceRepos, ...global.sourceRepos],
    destinations: [...own.destinations, ...global.destinations],
    clusterResourceWhitelist: [...own.clusterResourceWhitelist, ...global.clusterResourceWhitelist],
    clusterResourceBlacklist: [...own.clusterResourceBlacklist, ...global.clusterResourceBlacklist],
    ...(kinds.length > 0 && { namespaceResourceWhitelist: [...(own.namespaceResourceWhitelist ?? []), ...kinds] }),
    namespaceResourceBlacklist: [...own.namespaceResourceBlacklist, ...global.namespaceResourceBlacklist],
    syncWindows: [...own.syncWindows, ...global.syncWindows],
    destinationServiceAccounts: [...own.destinationServiceAccounts, ...global.destinationServiceAccounts],
  };
}

/** A project's rules. Each `check` method says why not, as a clause. */
export interface ProjectPermissions {
  isSourceNamespace: TextMatcher;
  checkRepository(url: string): string | undefined;
  /** As `checkRepository`, but only a `!` rule or an invalid address counts. */
  checkRepositoryDenials(url: string): string | undefined;
  checkDestination(cluster: RegisteredCluster, namespace: string): string | undefined;
  checkKind(ref: ObjectRef): string | undefined;
  /** The service account for a destination, as `name` or `namespace:name`. */
  findAccount(server: string, namespace: string): string | undefined;
}

/**
 * Compiles a project's rules. `ownRepositories` are those whose Secrets name the project. It throws for a malformed
 * rule.
 */
export function compilePermissions(project: AppProject, ownRepositories: readonly string[]): ProjectPermissions {
  const sourceNamespaces = project.spec.sourceNamespaces.map(compileGlobOrRegExp);
  return {
    isSourceNamespace: (namespace) => sourceNamespaces.some((matches) => matches(namespace)),
    checkRepository: compileRepoRule(project, ownRepositories),
    checkRepositoryDenials: compileRepoDenials(project),
    checkDestination: compileDestinationRule(project),
    checkKind: compileKindRule(project),
    findAccount: compileAccountRule(project),
  };
}

function compileRepoDenials(project: AppProject): ProjectPermissions["checkRepository"] {
  const sourceRepos = ["*", ...project.spec.sourceRepos];
  return compileRepoRule({ ...project, spec: { ...project.spec, sourceRepos } }, []);
}

function compileRepoRule({ name, spec }: AppProject, own: readonly string[]): ProjectPermissions["checkRepository"] {
  const rules = spec.sourceRepos.map((pattern) => compileNegatable(pattern, compileRepoPattern));
  const ownAddresses = new Set(own.map(toSecretKey));
  return (url) => {
    const address = toSecretKey(url);
    if (!address) return "a repository's address must be a valid one, with no backslash, /./ or /../ in it";
    // A tag or a digest at its end does not make it another repository.
    const spellings = [url, splitOciUrl(url).repoURL];
    const isDenied = rules.some(({ isDenial, passes }) => isDenial && !spellings.every(passes));
    if (!isDenied && (ownAddresses.has(address) || rules.some(({ passes }) => passes(url)))) return undefined;
    const verb = isDenied ? "denies" : "does not allow";
    return `the project ${name} ${verb} the repository ${withoutCredentials(url)} in its sourceRepos`;
  };
}

function compileDestinationRule({ name: project, spec }: AppProject): ProjectPermissions["checkDestination"] {
  const rules = spec.destinations.map(({ name, server, namespace }) => {
    const [byName, byServer, byNamespace] = [
      compileNegatable(name),
      compileNegatable(server),
      compileNegatable(namespace),
    ];
    return (cluster: RegisteredCluster, wanted: string) => {
      const isNamed = cluster.name !== "" && byName.passes(cluster.name);
      const isServed = byServer.passes(cluster.server);
      const isWithin = byNamespace.passes(wanted);
      if ((isNamed || isServed) && isWithin) return "allows";
      // Argo CD's own asymmetry: a denied name holds in every namespace, and a denied namespace only by server.
      const denies =
        (byName.isDenial && !isNamed) ||
        (byServer.isDenial && !isServed && isWithin) ||
        (byNamespace.isDenial && !isWithin && isServed);
      return denies ? "denies" : undefined;
    };
  });
  return (cluster, namespace) => {
    const isOwn = cluster.project === project;
    if (spec.permitOnlyProjectScopedClusters && !isOwn) {
      return `the project ${project} has permitOnlyProjectScopedClusters, and no Secret gives it the cluster ${cluster.label}`;
    }
    const verdicts = rules.map((rule) => rule(cluster, namespace));
    const isDenied = verdicts.includes("denies");
    if (!isDenied && (isOwn || verdicts.includes("allows"))) return undefined;
    const place = `${namespace ? `the namespace ${namespace}` : "an empty namespace"} of the cluster ${cluster.label}`;
    return `the project ${project} ${isDenied ? "denies" : "does not allow"} ${place} in its destinations`;
  };
}

function compileKindRule({ name, spec }: AppProject): ProjectPermissions["checkKind"] {
  const lists = {
    cluster: [compileKindList(spec.clusterResourceWhitelist), compileKindList(spec.clusterResourceBlacklist)],
    namespace: [
      compileKindList(spec.namespaceResourceWhitelist ?? [{ group: "*", kind: "*" }]),
      compileKindList(spec.namespaceResourceBlacklist),
    ],
  } as const;
  return (ref) => {
    const scope = ref.namespace ? "namespace" : "cluster";
    const [isAllowed, isDenied] = lists[scope];
    const subject = ref.namespace ? `the kind ${toKindKey(ref)}` : `${toKindKey(ref)} ${ref.name}`;
    if (isDenied(ref)) return `the project ${name} denies ${subject} in its ${scope}ResourceBlacklist`;
    return isAllowed(ref)
      ? undefined
      : `the project ${name} does not allow ${subject} in its ${scope}ResourceWhitelist`;
  };
}

function compileKindList(
  items: readonly { group: string; kind: string; name?: string }[],
): (ref: ObjectRef) => boolean {
  const tests = items.map(({ group, kind, name }) => {
    const [isGroup, isKind, isName] = [
      compileProjectGlob(group),
      compileProjectGlob(kind),
      compileProjectGlob(name || "*"),
    ];
    return (ref: ObjectRef) => isGroup(ref.group) && isKind(ref.kind) && isName(ref.name);
  });
  return (ref) => tests.some((test) => test(ref));
}

function compileAccountRule({ spec }: AppProject): ProjectPermissions["findAccount"] {
  const rules = spec.destinationServiceAccounts.map(({ server, namespace, defaultServiceAccount: account }, index) => {
    const field = `spec.destinationServiceAccounts[${index}]`;
    if (!/^([a-z\d-]+:)?[a-z\d.-]+$/.test(account)) {
      throw new FairleadError("input", `${field}.defaultServiceAccount must be a name, or namespace:name.`);
    }
    if (`${server}${namespace}`.includes("!")) throw new FairleadError("input", `${field} cannot deny with !.`);
    return { isServer: compileProjectGlob(server), isNamespace: compileProjectGlob(namespace), account };
  });
  return (server, namespace) => rules.find((rule) => rule.isServer(server) && rule.isNamespace(namespace))?.account;
}

/** Compiles a glob or, between slashes, a regular expression. */
export function compileGlobOrRegExp(pattern: string): TextMatcher {
  if (!/^\/.*\/$/.test(pattern)) return compileProjectGlob(pattern);
  const expression = compilePatternRegExp(pattern.slice(1, -1), pattern);
  return (text) => expression.test(text);
}

/** A pattern that `!` may negate. */
interface NegatablePattern {
  readonly isDenial: boolean;
  /** Whether a text passes. For a denial, that is all that it does not name. */
  readonly passes: TextMatcher;
}

function compileNegatable(
  pattern: string,
  compile: (glob: string) => TextMatcher = compileProjectGlob,
): NegatablePattern {
  const isDenial = pattern.startsWith("!");
  const matches = compile(pattern.slice(Number(isDenial)));
  return { isDenial, passes: (text) => matches(text) !== isDenial };
}

function compileProjectGlob(glob: string): TextMatcher {
  return compileGlob(glob, { strict: true });
}
