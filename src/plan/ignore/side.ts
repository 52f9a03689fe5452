import { at, type Path } from "../../resource/json.ts";

/** A part of the declared or the live object, with the paths inside it that are ignored. */
export interface Side {
  readonly value: unknown;
  readonly ignored: readonly Path[];
}

export function inside({ value, ignored }: Side, step: string | number): Side {
  return { value: at(value, step), ignored: ignored.filter(([first]) => first === step).map(([, ...rest]) => rest) };
}

export function isIgnored({ ignored }: Side): boolean {
  return ignored.some((path) => path.length === 0);
}
