/** Matches the Applications and sets of the two sides, and tells which of them a cluster has. It has no I/O. */
import { posix } from "node:path";
import type { GeneratedSet } from "../argo/appset/generate.ts";
import { getManifestName, getRole } from "../check/discovery.ts";
import type { OfflineRenderRequest, OfflineRenderResult } from "../check/renderer.ts";
import { type RepoScan, toContentKey } from "../check/scan.ts";
import { groupBy } from "../core/collections.ts";
import type { Manifest } from "../core/object.ts";

/** An Application, a set, or a folder that someone renders and applies by hand. */
export interface FleetMember {
  readonly kind: "Application" | "ApplicationSet" | "Folder";
  readonly name: string;
  readonly manifest?: Manifest;
  readonly file: string;
  /** Whether what it declares or generates is known. */
  readonly isExpanded: boolean;
  readonly request?: OfflineRenderRequest;
  readonly generated?: GeneratedSet;
  /** What declares or generates it. An app that manages itself is its own. */
  owner?: FleetMember;
}

/** One member on both sides. A side on which a cluster would not have it is left out. */
export interface MemberPair {
  readonly kind: FleetMember["kind"];
  /** Its name, with its namespace where only that tells it from another. */
  readonly name: string;
  readonly base?: FleetMember;
  readonly head?: FleetMember;
  /** Whether `head` is the base's, since what declares it is broken, and so leaves it as it is. */
  readonly keepsBase: boolean;
  /** Tells apart the installations of a repository that has several, for each of which `in-cluster` is another cluster. */
  readonly installation: string;
}

function listMembers({ roots, sets, apps }: RepoScan): FleetMember[] {
  const declaredBy = new Map<string, FleetMember>();
  const adopt = (member: FleetMember, rendered: OfflineRenderResult | undefined): FleetMember => {
    const own = member.manifest && toContentKey(member.manifest);
    for (const key of rendered?.output?.manifests.filter(getRole).map(toContentKey) ?? [])
      if (key !== own || declaredBy.get(key)?.kind !== "Application") declaredBy.set(key, member);
    return member;
  };
  const describe = (manifest: Manifest) => ({ manifest, name: getManifestName(manifest), file: manifest.origin.file });
  const folders = roots.map(({ folder, rendered }) =>
    adopt({ kind: "Folder", name: folder, file: folder, isExpanded: !rendered?.failure }, rendered),
  );
  const bySet = new Map(
    sets.map(({ set, generated }): [Manifest, FleetMember] => [
      set,
      { kind: "ApplicationSet", ...describe(set), generated, isExpanded: generated !== undefined },
    ]),
  );
  const applications = apps.map(({ app, set, request, rendered }) => {
    const isExpanded = request !== undefined && !rendered?.failure;
    return adopt(
      { kind: "Application", ...describe(app), request, isExpanded, owner: set && bySet.get(set) },
      rendered,
    );
  });
  const members = [...folders, ...bySet.values(), ...applications];
  for (const member of members) member.owner ??= member.manifest && declaredBy.get(toContentKey(member.manifest));
  return members;
}

/** A member and all that are above it, the outermost last. */
function listLineage(member: FleetMember): FleetMember[] {
  const lineage = new Set([member]);
  for (const { owner } of lineage) if (owner) lineage.add(owner);
  return [...lineage];
}

const getRoot = (member: FleetMember): FleetMember => listLineage(member).at(-1) ?? member;
const getNamespace = ({ manifest }: FleetMember): string => manifest?.object.metadata.namespace ?? "";

/** What tells members apart, each tried only on those that the one before leaves alike. */
const DISTINCTIONS: readonly ((member: FleetMember) => string)[] = [
  ({ kind, name }) => `${kind}/${name}`,
  getNamespace,
  (member) => getRoot(member).file,
  ({ file }) => file,
];

type Candidate = { readonly member: FleetMember; readonly side: "base" | "head" };
type Match = Partial<Record<Candidate["side"], FleetMember>> & { readonly depth: number };

function match(candidates: readonly Candidate[], depth = 0): Match[] {
  const [base = [], head = []] = (["base", "head"] as const).map((side) =>
    candidates.filter((each) => each.side === side),
  );
  const distinguish = DISTINCTIONS[depth];
  if (distinguish && (depth === 0 || base.length > 1 || head.length > 1))
    return [...groupBy(candidates, ({ member }) => distinguish(member)).values()].flatMap((some) =>
      match(some, depth + 1),
    );
  const length = Math.max(base.length, head.length);
  return Array.from({ length }, (_, index) => ({ base: base[index]?.member, head: head[index]?.member, depth }));
}

/** Pairs the members of the two sides. `unread` has the files that the work tree has broken. */
export function pairMembers(baseScan: RepoScan, headScan: RepoScan, unread: ReadonlySet<string>): MemberPair[] {
  const all = match([
    ...listMembers(baseScan).map((member) => ({ member, side: "base" as const })),
    ...listMembers(headScan).map((member) => ({ member, side: "head" as const })),
  ]);
  const matches = new Map(
    all.flatMap((each) => [each.base, each.head].flatMap((member) => (member ? [[member, each] as const] : []))),
  );

  // A file that its parent leaves out, as with a line that is commented out, is found all the same.
  const isUndeclaredOnBase = (base: FleetMember): boolean => {
    const { head } = matches.get(base) ?? {};
    const parent = head?.owner && head.owner !== head && head.file === base.file ? head.owner : undefined;
    return !base.owner && parent !== undefined && matches.get(parent)?.base?.isExpanded === true;
  };
  const isUndeclaredOnHead = (head: FleetMember): boolean => {
    const parent = matches.get(head)?.base?.owner;
    return !head.owner && parent !== undefined && (matches.get(parent)?.head?.isExpanded ?? parent.kind !== "Folder");
  };
  const isLeftAlone = (base: FleetMember): boolean => {
    const parent = base.owner && matches.get(base.owner)?.head;
    if (unread.has(base.file) && !matches.get(base)?.head) return true;
    return parent?.isExpanded === false || parent?.generated?.invalid.some(({ name }) => name === base.name) === true;
  };
  const hasSeveralInstallations = all.some(({ depth }) => depth > 2);

  return all.flatMap(({ base: found, head: declared, depth }): MemberPair[] => {
    const base = found && !listLineage(found).some(isUndeclaredOnBase) ? found : undefined;
    const keepsBase = base !== undefined && listLineage(base).some(isLeftAlone);
    const kept = declared && !listLineage(declared).some(isUndeclaredOnHead) ? declared : undefined;
    const head = keepsBase ? base : kept;
    const member = head ?? base;
    if (!member) return [];
    const name = depth === 2 && getNamespace(member) ? `${getNamespace(member)}/${member.name}` : member.name;
    const root = getRoot(member);
    const folder = root.kind === "Folder" ? root.file : posix.dirname(root.file);
    return [{ kind: member.kind, name, base, head, keepsBase, installation: hasSeveralInstallations ? folder : "" }];
  });
}

/** An owner as a report names it. A folder has no name in the cluster. */
export function formatOwner({ owner }: FleetMember): string | undefined {
  return owner && owner.kind !== "Folder" ? `${owner.kind}/${owner.name}` : undefined;
}
