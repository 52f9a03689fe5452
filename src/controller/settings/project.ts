import * as z from "zod/mini";
import { FairleadError } from "../../resource/errors.ts";
import { at, digestOf } from "../../resource/json.ts";
import { isBlank } from "../../source/render/schema.ts";
import { checked, type Entry, readingOf } from "./entry.ts";
import { WINDOW } from "./windows.ts";

const text = z._default(z.string(), "");
const listOf = <T extends z.ZodMiniType>(item: T) => z._default(z.array(item), []);
const unread = z.optional(z.unknown());
const groupKind = { group: text, kind: z.string() };
const namedKinds = listOf(z.strictObject({ ...groupKind, name: text }));

/** Strict, since the CRD keeps a misspelt field, and a misspelt denial would protect nothing. */
const SPEC = z.strictObject({
  sourceRepos: listOf(z.string()),
  sourceNamespaces: listOf(z.string()),
  destinations: listOf(z.strictObject({ server: text, name: text, namespace: text })),
  permitOnlyProjectScopedClusters: z._default(z.boolean(), false),
  clusterResourceWhitelist: namedKinds,
  clusterResourceBlacklist: namedKinds,
  /** Absent is every kind, and empty is none. */
  namespaceResourceWhitelist: z.optional(z.array(z.strictObject(groupKind))),
  namespaceResourceBlacklist: listOf(z.strictObject(groupKind)),
  syncWindows: listOf(WINDOW),
  destinationServiceAccounts: listOf(
    z.strictObject({ server: text, namespace: text, defaultServiceAccount: z.string() }),
  ),
  description: unread,
  roles: unread,
  orphanedResources: unread,
  signatureKeys: unread,
  sourceIntegrity: unread,
});

export type ProjectSpec = z.infer<typeof SPEC>;

/** To ignore one of these would deploy what the project means to keep out. */
const UNENFORCED = ["signatureKeys", "sourceIntegrity"];

export const PERMISSIVE = {
  sourceRepos: ["*"],
  destinations: [{ server: "*", namespace: "*" }],
  clusterResourceWhitelist: [{ group: "*", kind: "*" }],
};

/** The one that Argo CD creates when it starts. */
const BUILT_IN_DEFAULT = { name: "default", labels: {}, spec: PERMISSIVE };

/** An item of `globalProjects` in `argocd-cm`. */
export interface GlobalProject {
  readonly name: string;
  selects(labels: Entry["labels"]): boolean;
}

export interface Project {
  readonly name: string;
  /** With what it inherits. */
  readonly spec: ProjectSpec;
  readonly unsupported: readonly string[];
  /** Without the windows, which concern only the Applications that they select. */
  readonly digest: string;
}

export function projectNamed(
  name: string,
  entries: readonly Entry[],
  globals: readonly GlobalProject[],
  namespace: string,
): Project {
  const find = (wanted: string, role = "") => {
    const found = [...entries, BUILT_IN_DEFAULT].find((entry) => entry.name === wanted);
    if (found) return found;
    const problem = `The project ${wanted}${role} does not exist. Create that AppProject in the namespace ${namespace}.`;
    throw new FairleadError("input", problem);
  };
  const own = find(name);
  const spec = globals
    .filter((global) => global.name !== name && global.selects(own.labels))
    .map((global) => specOf(find(global.name, `, which ${name} inherits by globalProjects in argocd-cm,`)))
    .reduce(inherit, specOf(own));
  const unenforced = UNENFORCED.find((field) => !isBlank(at(own.spec, field)));
  if (unenforced) {
    const problem = `The project ${name} has ${unenforced}, and Fairlead does not verify signatures`;
    throw new FairleadError("input", `${problem}. Its Applications do not run until that field is removed.`);
  }
  const warnsOfOrphans = at(spec.orphanedResources, "warn") === true;
  const unsupported = warnsOfOrphans ? [`The project ${name} has orphanedResources.warn, which is not supported.`] : [];
  const { syncWindows, description, roles, orphanedResources, ...rules } = spec;
  return { name, spec, unsupported, digest: digestOf([name, rules]) };
}

function specOf({ name, spec }: Pick<Entry, "name" | "spec">): ProjectSpec {
  return readingOf(`The project ${name}`, () => checked(SPEC, spec ?? {}, "spec"));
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
