/** Keeps controllers from acting on an Application or a set while it moves, and notes on it how to undo that. */
import * as z from "zod/mini";
import { withAnnotations } from "../../core/app.ts";
import { getIn, getList, getText, isSameJson, toJson, withField, withoutFields } from "../../core/json.ts";
import { ANNOTATIONS, isHookFinalizer } from "../api/names.ts";
import { parseJsonAnnotation } from "../api/schema.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";

const MARK = z.object({
  /** The other namespace of the move. */
  namespace: z.string(),
  /** Those that the original had. A controller adds the finalizers for hooks by itself. */
  finalizers: z.array(z.string()),
  /** The value that the original's `skip-reconcile` had. */
  skipReconcile: z.optional(z.string()),
  /** What it moves with, as `Kind/name`. The originals cannot tell once they have gone. */
  parent: z.optional(z.string()),
  /** Whether it is an Application that declares others which move. */
  isParent: z.optional(z.boolean()),
});

export type MoveMark = z.infer<typeof MARK>;
type MarkName = typeof ANNOTATIONS.movingTo | typeof ANNOTATIONS.movingFrom;

export function parseMoveMark(object: FleetObject | undefined, name: MarkName): MoveMark | undefined {
  return object && parseJsonAnnotation(object, name, MARK);
}

const GENERATORS = ["spec", "generators"];

/**
 * A generator that always fails. No annotation pauses a set in Argo CD, but neither controller writes or deletes an
 * Application while a generator fails, and both report the failure.
 */
const FAILING_GENERATOR = { matrix: { generators: [] } };

/** Argo CD adds an empty template to it whenever it writes the set. */
function isFailingGenerator(generator: unknown): boolean {
  return isSameJson(getIn(generator, "matrix", "generators"), []);
}

function listOwnGenerators(set: FleetObject): unknown[] {
  return getList(set, ...GENERATORS).filter((each) => !isFailingGenerator(each));
}

/** Why a set's controller could not keep its Applications, if it says so. */
export function findSetError(set: FleetObject): string | undefined {
  const error = getList(set, "status", "conditions").find(
    (each) => getText(each, "type") === "ErrorOccurred" && getText(each, "status") === "True",
  );
  return error ? (getText(error, "message") ?? "") : undefined;
}

/** Whether a set's controller has met the hold. It reconciles a set once at a time, so no earlier write is under way. */
export function hasSeenHold(set: FleetObject): boolean {
  return /matrix/i.test(findSetError(set) ?? "");
}

/** The object as it was before its hold, if it has one. */
export function withoutHold(object: FleetObject, name: MarkName): FleetObject {
  const mark = parseMoveMark(object, name);
  if (!mark) return object;
  const finalizers = [...new Set([...mark.finalizers, ...(object.metadata.finalizers ?? [])])];
  const unmarked = withoutFields({ ...object, metadata: { ...object.metadata, finalizers } }, [
    ["metadata", "annotations", name],
  ]);
  return isApplication(object)
    ? withField(unmarked, ["metadata", "annotations", ANNOTATIONS.skipReconcile], mark.skipReconcile)
    : withField(unmarked, GENERATORS, listOwnGenerators(object));
}

/** The object with a hold, and with nothing by which a deletion could reach its objects or be started by Kubernetes. */
export function withHold(
  object: FleetObject,
  name: MarkName,
  move: Pick<MoveMark, "namespace" | "parent" | "isParent">,
): FleetObject {
  const free = withoutHold(object, name);
  const { finalizers = [], annotations } = free.metadata;
  const mark: MoveMark = {
    ...move,
    finalizers: finalizers.filter((each) => !isHookFinalizer(each)),
    skipReconcile: annotations?.[ANNOTATIONS.skipReconcile],
  };
  const failing = getList(object, ...GENERATORS).find(isFailingGenerator) ?? FAILING_GENERATOR;
  const paused = isApplication(free)
    ? withAnnotations(free, { [ANNOTATIONS.skipReconcile]: "true" })
    : withField(free, GENERATORS, [failing, ...listOwnGenerators(free)]);
  const { metadata } = withAnnotations(paused, { [name]: toJson(mark) });
  return {
    ...paused,
    metadata: { ...free.metadata, ...metadata, finalizers: [], ownerReferences: [] } as FleetObject["metadata"],
  };
}
