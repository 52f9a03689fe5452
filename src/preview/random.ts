/** Takes out of a comparison what a chart draws at random or from the clock, by several renders of each side. */

import { groupBy } from "../core/collections.ts";
import { getKindKey, type ObjectRef, toKey, toRef } from "../core/identity.ts";
import { getIn, isFields, toJson } from "../core/json.ts";
import { findPodTemplatePath } from "../core/kinds.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { differsFromDraws, getConfigData } from "../release/random.ts";
import type { TextTest } from "./inputs.ts";
import { differsBeyondChance, maskRandomRuns, varies } from "./random-text.ts";

const RANDOM_FUNCTION =
  /\b(?:rand[A-Z]|gen[A-Z]|uuidv4|htpasswd|bcrypt|shuffle|encryptAES)|(?:[({|=]|\{-)\s*(?:now|ago|keys|values)\s*[\s)|}]/;

/** Whether a template may give another result each time. Go lists a map's keys in a random order. */
export const mentionsRandomFunction: TextTest = (text) => text.includes("{{") && RANDOM_FUNCTION.test(text);

/** The renders of one side, the first of which is the one that is reported. */
export type Renders = readonly (readonly Manifest[])[];

/** An object with a value that its chart draws at random. */
export interface RandomObject {
  readonly ref: ObjectRef;
  /** Whether such a value is in its pod template, as the checksum of a random Secret is. */
  readonly isInPodTemplate: boolean;
}

export interface ComparableManifests {
  /** The work tree's manifests, with the base's value wherever only chance makes them differ. */
  readonly manifests: Manifest[];
  /** The objects that have such a value. */
  readonly random: RandomObject[];
  /** How each text that changes, and is partly random, is shown. */
  readonly maskedTexts: ReadonlyMap<string, string>;
  /** Whether a value that varies seems to change too. The clock or chance can do that, and one more render tells. */
  readonly isInDoubt: boolean;
}

/** Is told of each value that varies on some side, and still counts as changed. */
type OnDoubt = (base: readonly unknown[], head: readonly unknown[]) => void;

const areTexts = (draws: readonly unknown[]): draws is readonly string[] =>
  draws.every((draw) => typeof draw === "string");

/** One place in an object, in each render of both sides. */
function ignoreRandomParts(base: readonly unknown[], head: readonly unknown[], onDoubt: OnDoubt): unknown {
  const [before, after] = [base[0], head[0]];
  if (toJson(before) === toJson(after)) return after;
  const all = [...base, ...head];
  const compareMember = (pick: (value: unknown) => unknown) =>
    ignoreRandomParts(base.map(pick), head.map(pick), onDoubt);
  if (isFields(after) && all.every(isFields))
    return Object.fromEntries(Object.keys(after).map((key) => [key, compareMember((value) => getIn(value, key))]));
  if (Array.isArray(after) && all.every(Array.isArray)) {
    const isAligned = all.every(({ length }) => length === after.length);
    const findItem = (list: unknown, index: number): unknown => {
      const name = getIn(after, index, "name");
      const named =
        isAligned || name === undefined ? [] : (list as unknown[]).filter((item) => getIn(item, "name") === name);
      return named[0] ?? getIn(list, index);
    };
    return after.map((_, index) => compareMember((list) => findItem(list, index)));
  }
  const [baseTexts, headTexts] = [base.map((each) => toJson(each)), head.map((each) => toJson(each))];
  if (headTexts.some((text) => baseTexts.includes(text))) return before;
  if (!varies(baseTexts) && !varies(headTexts)) return after;
  const isChanged =
    areTexts(base) && areTexts(head)
      ? differsBeyondChance(base, head)
      : varies(baseTexts) !== varies(headTexts) || differsFromDraws(before, head) || differsFromDraws(after, base);
  if (isChanged) onDoubt(base, head);
  return isChanged ? after : before;
}

/** A Secret with its values as text, in which a part that is not random can be seen. */
function decodeSecret(object: KubeObject): KubeObject {
  if (getKindKey(object) !== "Secret") return object;
  const { stringData: _stringData, ...rest } = object;
  return { ...rest, data: getConfigData(object) };
}

function encodeSecret(object: KubeObject): KubeObject {
  if (getKindKey(object) !== "Secret") return object;
  const entries = Object.entries(object.data ?? {}).map(([key, text]) => [
    key,
    Buffer.from(text, "latin1").toString("base64"),
  ]);
  return { ...object, data: Object.fromEntries(entries) };
}

/** Indexes each render's objects. One whose name is random goes by its place among those of its template. */
function indexRenders(renders: Renders): Map<string, Manifest>[] {
  const toId = ({ object }: Manifest): string => toKey(toRef(object));
  const names = renders.map((manifests) => new Set(manifests.map(toId)));
  const toGroup = (manifest: Manifest): string =>
    names.every((all) => all.has(toId(manifest))) ? toId(manifest) : `${manifest.origin.file} ${manifest.object.kind}`;
  return renders.map((manifests) => {
    const groups = [...groupBy(manifests, toGroup)];
    return new Map(groups.flatMap(([group, some]) => some.map((each, index) => [`${group} ${index}`, each] as const)));
  });
}

function toRandomObject(drawn: KubeObject, kept: KubeObject): RandomObject {
  const path = findPodTemplatePath(kept);
  const isInPodTemplate = path !== undefined && toJson(getIn(drawn, ...path)) !== toJson(getIn(kept, ...path));
  return { ref: toRef(kept), isInPodTemplate };
}

export function ignoreRandomValues(baseRenders: Renders, headRenders: Renders): ComparableManifests {
  const [bases, heads] = [indexRenders(baseRenders), indexRenders(headRenders)];
  const replaced = new Map<Manifest, Manifest>();
  let isInDoubt = false;
  const maskedTexts = new Map<string, string>();
  const onDoubt: OnDoubt = (base, head) => {
    if (areTexts(base) && areTexts(head))
      for (const [drawn, shown] of maskRandomRuns(base, head)) maskedTexts.set(drawn, shown);
    isInDoubt = true;
  };
  for (const [id, manifest] of heads[0] ?? []) {
    const [base = [], head = []] = [bases, heads].map((side) =>
      side.map((render) => render.get(id)?.object).map((object) => object && decodeSecret(object)),
    );
    const settled = base[0] && ignoreRandomParts(base, head, onDoubt);
    if (settled && toJson(settled) !== toJson(head[0]))
      replaced.set(manifest, { ...manifest, object: encodeSecret(settled as KubeObject) });
  }
  const manifests = (headRenders[0] ?? []).map((manifest) => replaced.get(manifest) ?? manifest);
  return {
    manifests,
    random: Array.from(replaced, ([drawn, kept]) => toRandomObject(drawn.object, kept.object)),
    maskedTexts,
    isInDoubt,
  };
}
