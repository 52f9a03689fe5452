/** Finds the apps that a change does not reach, and that may yet declare or need an object that it adds, removes or starts to read. */
import type { OfflineRenderRequest } from "../check/renderer.ts";
import { type ObjectRef, toKindKey } from "../core/identity.ts";
import { getFields, toJson } from "../core/json.ts";
import { CRD } from "../core/kinds.ts";
import { getProducedSecret } from "../core/references.ts";
import { type DesiredObject, getDefinedKind } from "../plan/desired/objects.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import type { TextTest } from "./inputs.ts";
import { type AppPair, getClusterKey } from "./ownership.ts";
import { listNewlyRead } from "./references.ts";
import type { RepoSide } from "./repo-side.ts";

/** Words of which an app's files and spec must have one of each list, to have to do with some objects. */
type SearchTerms = readonly TextTest[];

function hasAnyWord(words: Iterable<string>): TextTest {
  const wanted = new Set(words);
  // A name with dots is one word, and so is each of its parts.
  return (text) =>
    wanted.size > 0 && [/[\w-]+/g, /[\w.-]*\w/g].some((word) => text.match(word)?.some((each) => wanted.has(each)));
}

const listKeys = ({ object }: DesiredObject): string[] => Object.keys(getFields(object, "data"));

/** The objects that an app gains, and those that it loses in whole or in part. */
function diffDeclaredObjects(app: AppPair): { gained: DesiredObject[]; lost: DesiredObject[] } {
  const index = (snapshot: AppSnapshot | undefined) =>
    new Map(snapshot?.objects?.map((each) => [`${getClusterKey(app, snapshot)} ${each.key}`, each]));
  const [before, after] = [index(app.base), index(app.head && !app.head.objects ? app.base : app.head)];
  const isWhole = (id: string, declared: DesiredObject): boolean => {
    const kept = after.get(id);
    return kept !== undefined && listKeys(declared).every((key) => Object.hasOwn(getFields(kept.object, "data"), key));
  };
  return {
    gained: [...after].flatMap(([id, each]) => (before.has(id) || each.placement.hook ? [] : each)),
    lost: [...before].flatMap(([id, each]) => (isWhole(id, each) ? [] : each)),
  };
}

/** Another app declares an object only if it names the kind, and needs one only if it names the object. */
function listSearchTerms(apps: readonly AppPair[]): SearchTerms[] {
  const changes = apps.map(diffDeclaredObjects);
  const lost = changes.flatMap((each) => each.lost);
  const gained = changes.flatMap((each) => each.gained.map(({ ref }) => ref));
  const needed = [
    ...lost.flatMap(({ ref, object }) => [ref, getProducedSecret(object) ?? ref]),
    ...apps.flatMap(listNewlyRead),
  ];
  const definedKinds = lost.flatMap(({ ref, object }) =>
    toKindKey(ref) === CRD ? getDefinedKind(object).replace(/.*\//, "") : [],
  );
  const toSearchTerms = (refs: readonly ObjectRef[], field: "kind" | "name"): SearchTerms[] => {
    const [namespaced, global] = [refs.filter((ref) => ref.namespace), refs.filter((ref) => !ref.namespace)];
    const namespaces = hasAnyWord(namespaced.map(({ namespace = "" }) => namespace));
    return [
      [namespaces, hasAnyWord(namespaced.map((ref) => ref[field]))],
      [hasAnyWord(global.map((ref) => ref[field]))],
    ];
  };
  const isQuiet = gained.length + needed.length === 0;
  return isQuiet
    ? []
    : [...toSearchTerms(gained, "kind"), ...toSearchTerms(needed, "name"), [hasAnyWord(definedKinds)]];
}

/** Gives a test of whether an app must be rendered to see how it gets on with these. Undefined if none must. */
export function createNeighbourTest(
  changed: readonly AppPair[],
  side: RepoSide,
): ((request: OfflineRenderRequest) => Promise<boolean>) | undefined {
  const alternatives = listSearchTerms(changed);
  if (alternatives.length === 0) return undefined;
  const gainsGlobal = changed.some((app) => diffDeclaredObjects(app).gained.some(({ ref }) => !ref.namespace));
  return async (request) => {
    const inputs = await side.listInputs(request, { withPinned: true });
    const spec = toJson([request.name, request.namespace, request.sources]);
    const mentions = async (test: TextTest): Promise<boolean> => test(spec) || side.texts.some(inputs.paths, test);
    const isOpaque = await side.texts.hasOpaque(inputs);
    for (const [first, second] of alternatives) {
      // What cannot be searched may name any object, but is given its namespace from here.
      if (first && (await mentions(first)) && (!second || isOpaque || (await mentions(second)))) return true;
    }
    return isOpaque && gainsGlobal;
  };
}
