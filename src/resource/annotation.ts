import { FairleadError } from "./errors.ts";
import type { KubeObject } from "./object.ts";

export interface Annotation {
  readonly name: string;
  readonly value: string;
}

/** The first of these annotations that the object has, without the spaces around its value. */
export function annotationOf(object: KubeObject, ...names: readonly string[]): Annotation | undefined {
  for (const name of names) {
    const value = object.metadata.annotations?.[name];
    if (typeof value === "string") return { name, value: value.trim() };
  }
  return undefined;
}

/** The items of an annotation that is a list with commas. */
export function itemsOf(annotation: Annotation | undefined): string[] {
  return (annotation?.value ?? "").split(",").flatMap((item) => item.trim() || []);
}

export class AnnotationError extends FairleadError {
  readonly annotation: string;

  constructor({ name, value }: Annotation, problem: string) {
    super("input", `the annotation ${name} is ${JSON.stringify(value)}, and ${problem}`);
    this.annotation = name;
  }
}
