/** Kubernetes objects and manifests: their generic shape, and their annotations. */
import { FairleadError } from "./errors.ts";
import type { FieldPath } from "./json.ts";

export type Labels = Readonly<Record<string, string>>;

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
}

export interface ManagedFields {
  readonly manager?: string;
  readonly operation?: string;
  readonly apiVersion?: string;
  readonly subresource?: string;
  readonly fieldsV1?: unknown;
}

export interface ObjectMeta {
  readonly name?: string;
  readonly generateName?: string;
  readonly namespace?: string;
  readonly labels?: Labels;
  readonly annotations?: Labels;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
  readonly finalizers?: readonly string[];
  readonly ownerReferences?: readonly OwnerReference[];
  readonly managedFields?: readonly ManagedFields[];
}

/** Any Kubernetes object. A declared one holds integers past 2^53 as bigint. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
  readonly [field: string]: unknown;
}

/** A place in the user's files. Lines count from 1. */
export interface Origin {
  readonly file: string;
  readonly line?: number;
}

/** A declared object and where it was written. */
export interface Manifest {
  readonly object: KubeObject;
  readonly origin: Origin;
  /** For a chart's object: its file as Helm names it, such as `shop/templates/web.yaml`. */
  readonly template?: string;
  /** The line of a field, or of its nearest ancestor that the file has. */
  readonly lineOf?: (path: FieldPath) => number | undefined;
}

export function formatOrigin({ file, line }: Origin): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function locateField(manifest: Manifest, path: FieldPath): Origin {
  return { file: manifest.origin.file, line: manifest.lineOf?.(path) ?? manifest.origin.line };
}

/** One of the reasons for which the API server refuses a request. */
export interface StatusCause {
  readonly reason?: string;
  readonly message?: string;
  readonly field?: string;
}

export interface Annotation {
  readonly name: string;
  readonly value: string;
}

/** The first of these annotations that the object has, without the spaces around its value. */
export function getAnnotation(object: KubeObject, ...names: readonly string[]): Annotation | undefined {
  for (const name of names) {
    const value = object.metadata.annotations?.[name];
    if (typeof value === "string") return { name, value: value.trim() };
  }
  return undefined;
}

/** The items of an annotation that is a list with commas. */
export function splitAnnotation(annotation: Annotation | undefined): string[] {
  return (annotation?.value ?? "").split(",").flatMap((item) => item.trim() || []);
}

export class AnnotationError extends FairleadError {
  readonly annotation: string;

  constructor({ name, value }: Annotation, problem: string) {
    super("input", `the annotation ${name} is ${JSON.stringify(value)}, and ${problem}`);
    this.annotation = name;
  }
}

export function filterKeys(labels: Labels = {}, isKept: (key: string) => boolean): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => isKept(key)));
}
