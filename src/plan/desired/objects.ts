import { FairleadError, truncateList } from "../../core/errors.ts";
import {
  type ApiCatalog,
  type ApiKind,
  formatRef,
  getKindKey,
  type ObjectRef,
  splitApiVersion,
  toKey,
  toKindKey,
  toRef,
} from "../../core/identity.ts";
import { type FieldPath, getFields, getText, toDigest } from "../../core/json.ts";
import { CRD } from "../../core/kinds.ts";
import { AnnotationError, formatOrigin, type KubeObject, locateField, type Manifest } from "../../core/object.ts";
import { getRender, withRender } from "../../core/release.ts";
import { parseWaitRules, type WaitRules } from "../../health/wait/annotations.ts";
import type { Plan } from "../plan.ts";
import { type Placement, parsePlacement, type ResolvedSyncOptions, resolveSyncOptions } from "./annotations.ts";

/** A manifest that has been checked, and whose object is in its namespace and as it will be sent. */
export interface DesiredObject extends Manifest {
  readonly ref: ObjectRef;
  readonly key: string;
  /** The kind as the cluster serves it. Undefined while it does not serve this version. */
  readonly api?: ApiKind;
  readonly digest: string;
  readonly placement: Placement;
  readonly handling: ResolvedSyncOptions;
  readonly rules: WaitRules;
  /** The setting that rules it out, where the app has accepted that. It then has no phase. */
  readonly excludedBy?: string;
  /** Why the live object is left as it is, as a clause. It then has no phase. */
  readonly skipReason?: string;
  /** The field manager that applies it, where that is not Fairlead's own. */
  readonly manager?: string;
}

export function withPhases(
  each: DesiredObject,
  phases: Placement["phases"],
  wave = each.placement.wave,
): DesiredObject {
  return { ...each, placement: { ...each.placement, phases, wave } };
}

/** An object with its place in the user's files, as in `k8s/db.yaml:9: Secret/db`. */
export function formatDeclaration({ origin, ref }: DesiredObject): string {
  return `${formatOrigin(origin)}: ${formatRef(ref)}`;
}

export type KindResolver = Pick<ApiCatalog, "find">;

class ManifestError extends Error {
  readonly path: FieldPath;

  constructor(path: FieldPath, message: string) {
    super(message);
    this.path = path;
  }
}

/** The key of the kind that a CRD defines. */
export function getDefinedKind(definition: KubeObject): string {
  const group = getText(definition, "spec", "group") ?? "";
  return toKindKey({ group, kind: getText(definition, "spec", "names", "kind") ?? "" });
}

const SERVER_SET = /^(namespace|uid|resourceVersion|generation|creationTimestamp|managedFields|selfLink)$/;

/** The object in `namespace`, or in none, and without what the server sets, which `kubectl get -o yaml` has. */
export function withNamespace(object: KubeObject, namespace: string | undefined): KubeObject {
  const kept = Object.entries(object.metadata).filter(([field]) => !SERVER_SET.test(field));
  return { ...object, metadata: Object.fromEntries(namespace ? [...kept, ["namespace", namespace]] : kept) };
}

const SECRET_KEY = /^[-.\w]+$/;

/**
 * Validates a Secret, and moves its `stringData` to `data`. The server does not track who set a `stringData` key, so
 * one that left the manifest would stay in the Secret.
 */
function withEncodedData(secret: KubeObject): KubeObject {
  for (const field of ["data", "stringData"]) {
    const entries = Object.entries(getFields(secret, field));
    // A slip such as `password:x`, with no space, puts the value in the key, which the server's error would quote.
    const slip = entries.find(([name]) => !SECRET_KEY.test(name));
    if (slip) {
      const rule = "may hold only letters, digits, -, _ and dots. Is a colon and a space missing before its value?";
      throw new ManifestError([field, slip[0]], `a key of ${field} ${rule}`);
    }
    const [key] = entries.find(([, value]) => value !== null && typeof value !== "string") ?? [];
    // The server's own error would quote the value.
    if (key !== undefined) throw new ManifestError([field, key], `${field}.${key} is not text: put it in quotes`);
    if (typeof (secret[field] ?? {}) !== "object" || Array.isArray(secret[field])) {
      throw new ManifestError([field], `${field} must map keys to values`);
    }
  }
  if (!secret.stringData) return secret;
  const { stringData, ...rest } = secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text ?? "").toString("base64")]);
  return { ...rest, data: { ...getFields(secret, "data"), ...Object.fromEntries(encoded) } };
}

function toDesiredObject(
  manifest: Manifest,
  namespace: string,
  kinds: KindResolver,
  scopes: ReadonlyMap<string, boolean>,
  syncOptions: readonly string[],
): DesiredObject {
  const given = manifest.object;
  const kind = toRef(given);
  const api = kinds.find(kind, splitApiVersion(given.apiVersion).version);
  // For a kind that nothing defines yet, the guess is corrected when the kind appears.
  const looksNamespaced = Boolean(given.metadata.namespace) || !/^Cluster./.test(kind.kind);
  const namespaced = scopes.get(toKindKey(kind)) ?? (api ?? kinds.find(kind))?.namespaced ?? looksNamespaced;
  if (namespaced && !given.metadata.namespace && !namespace) {
    throw new ManifestError(["metadata"], "it names no namespace, and neither does the destination");
  }
  const placed = withNamespace(given, namespaced ? given.metadata.namespace || namespace : undefined);
  const object = toKindKey(kind) === "Secret" ? withEncodedData(placed) : placed;
  const placement = parsePlacement(object);
  if (!object.metadata.name && !placement.hook) {
    throw new ManifestError(["metadata", "generateName"], "only a hook may have generateName in place of a name");
  }
  const ref = toRef(object);
  const handling = resolveSyncOptions(syncOptions, object);
  // Some options change what an apply does, and so must void the proof that there is nothing to write.
  const digest = digestObject(object, handling, syncOptions);
  const { origin, lineOf, template } = manifest;
  const rules = parseWaitRules(object);
  const declared = { object, origin, lineOf, template, ref, key: toKey(ref), digest, api, placement, handling, rules };
  return withRender(declared, getRender(manifest));
}

/** The id of an object's step in a phase. A hook may share its name with a plain object, as some charts' do. */
export function toStepId({ key, placement }: DesiredObject, phase: string): string {
  return placement.hook ? `${phase}:${key}` : key;
}

/** The objects that a plan applies, by the id of each step that does. */
export function indexByStep(declared: readonly DesiredObject[], plan: Plan): Map<string, DesiredObject> {
  const ids = new Set([...plan.steps, ...plan.onFailure].map(({ id }) => id));
  const toPairs = (each: DesiredObject) => each.placement.phases.map((phase) => [toStepId(each, phase), each] as const);
  return new Map(declared.flatMap(toPairs).filter(([id]) => ids.has(id)));
}

type GetApplyTimes = (placement: Placement) => readonly string[];

/** Finds objects that are declared twice. Two hooks may share a name if they are never applied at the same time. */
function findDuplicates(declared: readonly DesiredObject[], getApplyTimes: GetApplyTimes): string[] {
  const first = new Map<string, DesiredObject>();
  return declared.flatMap((each) => {
    const ids = getApplyTimes(each.placement).map((time) => toStepId(each, time));
    const twin = ids.map((id) => first.get(id)).find(Boolean);
    if (twin) return `${formatDeclaration(each)} is already declared at ${formatOrigin(twin.origin)}`;
    for (const id of ids) first.set(id, each);
    return [];
  });
}

function describeProblem(manifest: Manifest, error: unknown): string {
  if (!(error instanceof AnnotationError || error instanceof ManifestError)) throw error;
  const path = error instanceof AnnotationError ? ["metadata", "annotations", error.annotation] : error.path;
  return `${formatOrigin(locateField(manifest, path))}: ${formatRef(toRef(manifest.object))}: ${error.message}`;
}

const MAX_PROBLEMS = 20;

function refuseProblems(problems: readonly string[]): void {
  if (problems.length > 0) throw new FairleadError("input", truncateList(problems, MAX_PROBLEMS).join("\n"));
}

export function checkDuplicates(declared: readonly DesiredObject[], getApplyTimes: GetApplyTimes): void {
  refuseProblems(findDuplicates(declared, getApplyTimes));
}

/** Validates and completes manifests. Throws an `input` error that names each problem with its file and line. */
export function toDesiredObjects(
  manifests: readonly Manifest[],
  namespace: string,
  kinds: KindResolver,
  syncOptions: readonly string[] = [],
): DesiredObject[] {
  const crds = manifests.map(({ object }) => object).filter((object) => getKindKey(object) === CRD);
  const scopes = new Map(crds.map((crd) => [getDefinedKind(crd), getText(crd, "spec", "scope") !== "Cluster"]));
  const problems: string[] = [];
  const declared = manifests.flatMap((manifest) => {
    try {
      return toDesiredObject(manifest, namespace, kinds, scopes, syncOptions);
    } catch (error) {
      problems.push(describeProblem(manifest, error));
      return [];
    }
  });
  const getApplyTimes: GetApplyTimes = ({ phases, helmEvents }) => (phases.length > 0 && helmEvents) || phases;
  refuseProblems([...problems, ...findDuplicates(declared, getApplyTimes)]);
  return declared;
}

export function digestObject(
  object: KubeObject,
  handling: DesiredObject["handling"],
  syncOptions: readonly string[],
): string {
  return toDigest(syncOptions.length > 0 ? [object, handling] : object);
}
