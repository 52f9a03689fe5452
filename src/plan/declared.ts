import { type WaitRules, waitRulesOf } from "../health/wait-rules.ts";
import { AnnotationError } from "../resource/annotation.ts";
import type { ApiKind, Catalog } from "../resource/api-kind.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { formatRef, keyOf, kindKey, kindKeyOf, type ObjectRef, refOf, splitApiVersion } from "../resource/identity.ts";
import { digestOf, fieldsAt, type Path, textAt } from "../resource/json.ts";
import { CRD } from "../resource/kinds.ts";
import { formatOrigin, type KubeObject, type Manifest, originOf } from "../resource/object.ts";
import { renderOf, withRender } from "../resource/release.ts";
import { type Placement, placementOf } from "./placement.ts";
import type { Plan } from "./plan.ts";
import { type Handling, handlingOf } from "./sync-options.ts";

/** A manifest that has been checked, and whose object is in its namespace and as it will be sent. */
export interface Declared extends Manifest {
  readonly ref: ObjectRef;
  readonly key: string;
  /** Undefined while the cluster does not serve this version of its kind. */
  readonly api?: ApiKind;
  readonly digest: string;
  readonly placement: Placement;
  readonly handling: Handling;
  readonly rules: WaitRules;
  /** The setting that rules it out, where the app has accepted that. It then has no phase. */
  readonly excludedBy?: string;
  /** Why the live object is left as it is, as a clause. It then has no phase. */
  readonly skipReason?: string;
  /** The field manager that applies it, where that is not Fairlead's own. */
  readonly manager?: string;
}

export type Kinds = Pick<Catalog, "find">;

class ManifestError extends Error {
  readonly path: Path;

  constructor(path: Path, message: string) {
    super(message);
    this.path = path;
  }
}

/** The key of the kind that a CRD defines. */
export function definedKind(definition: KubeObject): string {
  return kindKey({
    group: textAt(definition, "spec", "group") ?? "",
    kind: textAt(definition, "spec", "names", "kind") ?? "",
  });
}

const SERVER_SET = /^(namespace|uid|resourceVersion|generation|creationTimestamp|managedFields|selfLink)$/;

/** In `namespace`, or in none. It also drops what the server sets, which a saved `kubectl get -o yaml` has. */
export function placedIn(object: KubeObject, namespace: string | undefined): KubeObject {
  const kept = Object.entries(object.metadata).filter(([field]) => !SERVER_SET.test(field));
  return { ...object, metadata: Object.fromEntries(namespace ? [...kept, ["namespace", namespace]] : kept) };
}

const SECRET_KEY = /^[-.\w]+$/;

/** The server does not track who set a `stringData` key, so one that left the manifest would stay in the Secret. */
function withEncodedData(secret: KubeObject): KubeObject {
  for (const field of ["data", "stringData"]) {
    // A slip such as `password:x`, with no space, puts the value in the key, which the server's error would quote.
    const slip = Object.entries(fieldsAt(secret, field)).find(([name]) => !SECRET_KEY.test(name));
    if (slip) {
      const rule = "may hold only letters, digits, -, _ and dots. Is a colon and a space missing before its value?";
      throw new ManifestError([field, slip[0]], `a key of ${field} ${rule}`);
    }
    const [key] =
      Object.entries(fieldsAt(secret, field)).find(([, value]) => value !== null && typeof value !== "string") ?? [];
    // The server's own error would quote the value.
    if (key !== undefined) throw new ManifestError([field, key], `${field}.${key} is not text: put it in quotes`);
    if (typeof (secret[field] ?? {}) !== "object" || Array.isArray(secret[field])) {
      throw new ManifestError([field], `${field} must map keys to values`);
    }
  }
  if (!secret.stringData) return secret;
  const { stringData, ...rest } = secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text ?? "").toString("base64")]);
  return { ...rest, data: { ...fieldsAt(secret, "data"), ...Object.fromEntries(encoded) } };
}

function declareOne(
  manifest: Manifest,
  namespace: string,
  kinds: Kinds,
  scopes: ReadonlyMap<string, boolean>,
  syncOptions: readonly string[],
): Declared {
  const given = manifest.object;
  const kind = refOf(given);
  const api = kinds.find(kind, splitApiVersion(given.apiVersion).version);
  // For a kind that nothing defines yet, the guess is corrected when the kind appears.
  const looksNamespaced = Boolean(given.metadata.namespace) || !/^Cluster./.test(kind.kind);
  const namespaced = scopes.get(kindKey(kind)) ?? (api ?? kinds.find(kind))?.namespaced ?? looksNamespaced;
  if (namespaced && !given.metadata.namespace && !namespace) {
    throw new ManifestError(["metadata"], "it names no namespace, and neither does the destination");
  }
  const placed = placedIn(given, namespaced ? given.metadata.namespace || namespace : undefined);
  const object = kindKey(kind) === "Secret" ? withEncodedData(placed) : placed;
  const placement = placementOf(object);
  if (!object.metadata.name && !placement.hook) {
    throw new ManifestError(["metadata", "generateName"], "only a hook may have generateName in place of a name");
  }
  const ref = refOf(object);
  const handling = handlingOf(syncOptions, object);
  // Some options change what an apply does, and so must void the proof that there is nothing to write.
  const digest = digestOf(syncOptions.length > 0 ? [object, handling] : object);
  const { origin, lineOf, template } = manifest;
  const rules = waitRulesOf(object);
  const declared = { object, origin, lineOf, template, ref, key: keyOf(ref), digest, api, placement, handling, rules };
  return withRender(declared, renderOf(manifest));
}

/** The id of an object's step in a phase. A hook may share its name with a plain object, as some charts' do. */
export function stepId({ key, placement }: Declared, phase: string): string {
  return placement.hook ? `${phase}:${key}` : key;
}

/** The objects that a plan applies, by the id of each step that does. */
export function byStep(declared: readonly Declared[], { steps, onFailure }: Plan): Map<string, Declared> {
  const ids = new Set([...steps, ...onFailure].map(({ id }) => id));
  const pairs = declared.flatMap((each) => each.placement.phases.map((phase) => [stepId(each, phase), each] as const));
  return new Map(pairs.filter(([id]) => ids.has(id)));
}

type TimesOf = (placement: Placement) => readonly string[];

/** `timesOf` gives the times at which an object is applied. Two hooks may share a name if they share none of those. */
function duplicatesIn(declared: readonly Declared[], timesOf: TimesOf): string[] {
  const first = new Map<string, Declared>();
  return declared.flatMap((each) => {
    const ids = timesOf(each.placement).map((time) => stepId(each, time));
    const twin = ids.map((id) => first.get(id)).find(Boolean);
    if (twin)
      return `${formatOrigin(each.origin)}: ${formatRef(each.ref)} is already declared at ${formatOrigin(twin.origin)}`;
    for (const id of ids) first.set(id, each);
    return [];
  });
}

function problemOf(manifest: Manifest, error: unknown): string {
  if (!(error instanceof AnnotationError || error instanceof ManifestError)) throw error;
  const path = error instanceof AnnotationError ? ["metadata", "annotations", error.annotation] : error.path;
  return `${formatOrigin(originOf(manifest, path))}: ${formatRef(refOf(manifest.object))}: ${error.message}`;
}

const MAX_PROBLEMS = 20;

function refuseProblems(problems: readonly string[]): void {
  if (problems.length > 0) throw new FairleadError("input", firstFew(problems, MAX_PROBLEMS).join("\n"));
}

export function checkDuplicates(declared: readonly Declared[], timesOf: TimesOf): void {
  refuseProblems(duplicatesIn(declared, timesOf));
}

/** Throws an `input` error that names each problem with its file and line. */
export function declare(
  manifests: readonly Manifest[],
  namespace: string,
  kinds: Kinds,
  syncOptions: readonly string[] = [],
): Declared[] {
  const scopes = new Map(
    manifests
      .filter(({ object }) => kindKeyOf(object) === CRD)
      .map(({ object }) => [definedKind(object), textAt(object, "spec", "scope") !== "Cluster"]),
  );
  const problems: string[] = [];
  const declared = manifests.flatMap((manifest) => {
    try {
      return declareOne(manifest, namespace, kinds, scopes, syncOptions);
    } catch (error) {
      problems.push(problemOf(manifest, error));
      return [];
    }
  });
  const timesOf: TimesOf = ({ phases, helmEvents }) => (phases.length > 0 && helmEvents) || phases;
  refuseProblems([...problems, ...duplicatesIn(declared, timesOf)]);
  return declared;
}
