import { FairleadError } from "../../resource/errors.ts";
import { type Fields, isFields } from "../../resource/json.ts";

/** The parameters in a file or an `elementsYaml`: one mapping, or a list of them. */
export function elementsIn(document: unknown, name: string): Fields[] {
  const elements = [document].flat();
  if (elements.every(isFields)) return elements;
  throw new FairleadError("input", `${name} must hold a mapping, or a list of mappings`);
}
