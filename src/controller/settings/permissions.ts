import { FairleadError } from "../../resource/errors.ts";
import { kindKey, type ObjectRef } from "../../resource/identity.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import type { KnownCluster } from "./clusters.ts";
import { globOrExpression, type Matcher, matcherOf, signed } from "./patterns.ts";
import type { Project } from "./project.ts";
import { repositoryMatcher, secretKeyOf } from "./repository-url.ts";

/** A project's rules. Each `against` says why not, as a clause. */
export interface Permissions {
  takesApplicationsIn: Matcher;
  againstRepository(url: string): string | undefined;
  againstDestination(cluster: KnownCluster, namespace: string): string | undefined;
  againstKind(ref: ObjectRef): string | undefined;
  /** As `name` or `namespace:name`. */
  accountFor(server: string, namespace: string): string | undefined;
}

/** `ownRepositories` are those whose Secrets name the project. It throws for a malformed rule. */
export function permissionsOf(project: Project, ownRepositories: readonly string[]): Permissions {
  const sourceNamespaces = project.spec.sourceNamespaces.map(globOrExpression);
  return {
    takesApplicationsIn: (namespace) => sourceNamespaces.some((matches) => matches(namespace)),
    againstRepository: repositoryRule(project, ownRepositories),
    againstDestination: destinationRule(project),
    againstKind: kindRule(project),
    accountFor: accountRule(project),
  };
}

function repositoryRule({ name, spec }: Project, own: readonly string[]): Permissions["againstRepository"] {
  const rules = spec.sourceRepos.map((pattern) => signed(pattern, repositoryMatcher));
  const ownAddresses = new Set(own.map(secretKeyOf));
  return (url) => {
    const address = secretKeyOf(url);
    if (!address) return "a repository's address must be a valid one, with no backslash, /./ or /../ in it";
    const isDenied = rules.some(({ isDenial, passes }) => isDenial && !passes(url));
    if (!isDenied && (ownAddresses.has(address) || rules.some(({ passes }) => passes(url)))) return undefined;
    const verb = isDenied ? "denies" : "does not allow";
    return `the project ${name} ${verb} the repository ${withoutCredentials(url)} in its sourceRepos`;
  };
}

function destinationRule({ name: project, spec }: Project): Permissions["againstDestination"] {
  const rules = spec.destinations.map(({ name, server, namespace }) => {
    const [byName, byServer, byNamespace] = [signed(name), signed(server), signed(namespace)];
    return (cluster: KnownCluster, wanted: string) => {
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

function kindRule({ name, spec }: Project): Permissions["againstKind"] {
  const lists = {
    cluster: [listing(spec.clusterResourceWhitelist), listing(spec.clusterResourceBlacklist)],
    namespace: [
      listing(spec.namespaceResourceWhitelist ?? [{ group: "*", kind: "*" }]),
      listing(spec.namespaceResourceBlacklist),
    ],
  } as const;
  return (ref) => {
    const scope = ref.namespace ? "namespace" : "cluster";
    const [isAllowed, isDenied] = lists[scope];
    const subject = ref.namespace ? `the kind ${kindKey(ref)}` : `${kindKey(ref)} ${ref.name}`;
    if (isDenied(ref)) return `the project ${name} denies ${subject} in its ${scope}ResourceBlacklist`;
    return isAllowed(ref)
      ? undefined
      : `the project ${name} does not allow ${subject} in its ${scope}ResourceWhitelist`;
  };
}

function listing(items: readonly { group: string; kind: string; name?: string }[]): (ref: ObjectRef) => boolean {
  const tests = items.map(({ group, kind, name }) => {
    const [isGroup, isKind, isName] = [matcherOf(group), matcherOf(kind), matcherOf(name || "*")];
    return (ref: ObjectRef) => isGroup(ref.group) && isKind(ref.kind) && isName(ref.name);
  });
  return (ref) => tests.some((test) => test(ref));
}

function accountRule({ spec }: Project): Permissions["accountFor"] {
  const rules = spec.destinationServiceAccounts.map(({ server, namespace, defaultServiceAccount: account }, index) => {
    const field = `spec.destinationServiceAccounts[${index}]`;
    if (!/^([a-z\d-]+:)?[a-z\d.-]+$/.test(account)) {
      throw new FairleadError("input", `${field}.defaultServiceAccount must be a name, or namespace:name.`);
    }
    if (`${server}${namespace}`.includes("!")) throw new FairleadError("input", `${field} cannot deny with !.`);
    return { isServer: matcherOf(server), isNamespace: matcherOf(namespace), account };
  });
  return (server, namespace) => rules.find((rule) => rule.isServer(server) && rule.isNamespace(namespace))?.account;
}
