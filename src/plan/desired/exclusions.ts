import { FairleadError, truncateList } from "../../core/errors.ts";
import { compileGlob } from "../../core/glob.ts";
import { type GroupKind, toKindKey } from "../../core/identity.ts";
import { getIn, getTexts, isFields } from "../../core/json.ts";
import type { DesiredObject } from "./objects.ts";
import { formatDeclaration, withPhases } from "./objects.ts";

/** An item of `resource.exclusions` or `resource.inclusions`. An empty list matches anything. */
export interface KindRule {
  readonly apiGroups?: readonly string[];
  readonly kinds?: readonly string[];
  readonly clusters?: readonly string[];
}

/** The kinds that an administrator has ruled out. */
export interface KindFilter {
  readonly exclusions?: readonly KindRule[];
  readonly inclusions?: readonly KindRule[];
  /** @internal The only kinds that `includeKinds` may bring back, as an Application's project has it. */
  readonly includableKinds?: readonly string[];
}

/** An app's two ways out of an exclusion. Each lists kinds, as `Lease`, `coordination.k8s.io/Lease` or `*`. */
export interface ExclusionOptions {
  readonly kindFilter?: KindFilter;
  /** The kinds to manage although they are ruled out. */
  readonly includeKinds?: readonly string[];
  /** The kinds to leave out, where they are ruled out. */
  readonly acknowledgeExcluded?: readonly string[];
}

const LISTS = ["apiGroups", "kinds", "clusters"];

/** Parses the filter in the data of an `argocd-cm`. `name` is how an error names that. */
export function parseKindFilter(
  data: Readonly<Record<string, string>>,
  name: string,
  parse: (text: string, name: string) => unknown[],
): KindFilter {
  const isRule = (rule: unknown): boolean =>
    isFields(rule) && Object.keys(rule).every((key) => LISTS.includes(key) && Array.isArray(getIn(rule, key) ?? []));
  const [exclusions, inclusions] = ["resource.exclusions", "resource.inclusions"].map((key) => {
    const [rules = []] = parse(data[key] ?? "", `${name}: ${key}`);
    if (!Array.isArray(rules) || !rules.every(isRule)) {
      throw new FairleadError("input", `${name}: ${key} must be a list of rules with the lists ${LISTS.join(", ")}.`);
    }
    return rules.map((rule): KindRule => Object.fromEntries(LISTS.map((list) => [list, getTexts(rule, list)])));
  });
  return { exclusions, inclusions };
}

function matchesAny(globs: readonly string[] = [], text: string): boolean {
  return globs.length === 0 || globs.some((glob) => compileGlob(glob)(text));
}

/** The setting that rules a kind out, if one does. */
function findExcludingSetting({ group, kind }: GroupKind, server: string, filter: KindFilter): string | undefined {
  const [exclusions = [], inclusions = []] = [filter.exclusions, filter.inclusions].map((rules) =>
    rules?.filter(({ clusters }) => matchesAny(clusters, server)),
  );
  const covers = (rule: KindRule): boolean => matchesAny(rule.apiGroups, group) && matchesAny(rule.kinds, kind);
  if (exclusions.some(covers)) return "resource.exclusions";
  return inclusions.length > 0 && !inclusions.some(covers) ? "resource.inclusions" : undefined;
}

function isNamed(subject: GroupKind, names: readonly string[] = []): boolean {
  const { group, kind } = subject;
  const spellings = ["true", kind, `${group}/${kind}`, `${kind}.${group}`].map((text) => text.toLowerCase());
  return names.some((name) => spellings.some(compileGlob(name.toLowerCase())));
}

export interface Exclusion {
  readonly setting: string;
  readonly isAcknowledged: boolean;
  readonly isIncludable: boolean;
}

type Excluder = (kind: GroupKind) => Exclusion | undefined;

/** A function that says whether a kind is ruled out. `server` is the cluster's address, as rules name it. */
export function createExcluder(options: ExclusionOptions, server: string): Excluder {
  const { kindFilter = {}, includeKinds, acknowledgeExcluded } = options;
  const known = new Map<string, ReturnType<Excluder>>();
  return (kind) => {
    const key = toKindKey(kind);
    if (!known.has(key)) {
      const isIncludable = !kindFilter.includableKinds || isNamed(kind, kindFilter.includableKinds);
      const setting =
        isIncludable && isNamed(kind, includeKinds) ? undefined : findExcludingSetting(kind, server, kindFilter);
      known.set(
        key,
        setting ? { setting, isIncludable, isAcknowledged: isNamed(kind, acknowledgeExcluded) } : undefined,
      );
    }
    return known.get(key);
  };
}

/** Takes their phases from the objects that are ruled out, so that they are neither applied nor pruned. */
export function withoutExcluded(declared: readonly DesiredObject[], excluder: Excluder): DesiredObject[] {
  return declared.map((each) => {
    const excludedBy = each.placement.phases.length > 0 ? excluder(each.ref)?.setting : undefined;
    return excludedBy ? { ...withPhases(each, []), excludedBy, digest: `excluded ${each.digest}` } : each;
  });
}

/** Says which objects are ruled out with no word from the app, and both ways out. */
export function describeExclusions(declared: readonly DesiredObject[], excluder: Excluder): string | undefined {
  const stopped = declared.filter(({ ref, excludedBy }) => excludedBy && !excluder(ref)?.isAcknowledged);
  if (stopped.length === 0) return undefined;
  const kinds = [...new Set(stopped.map(({ ref }) => toKindKey(ref)))].join(",");
  const lines = stopped.map((each) => `${formatDeclaration(each)} is ruled out by ${each.excludedBy} in argocd-cm.`);
  return [
    ...truncateList(lines),
    `To manage it all the same, annotate the Application with fairlead.dev/include: ${kinds}, or pass --include-kinds ${kinds}.`,
    ...(stopped.every(({ ref }) => excluder(ref)?.isIncludable)
      ? []
      : [
          `That needs the project's consent, which an administrator gives by annotating the AppProject with fairlead.dev/allow-include: ${kinds}.`,
        ]),
    `To leave it out, annotate it with fairlead.dev/acknowledge-excluded: ${kinds}, or pass --acknowledge-excluded ${kinds}.`,
  ].join("\n");
}
