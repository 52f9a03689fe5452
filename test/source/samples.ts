import { expect } from "vitest";
import { FairleadError } from "../../src/core/errors.ts";
import type { Manifest } from "../../src/core/object.ts";

/** Four lines. */
export function configMap(name: string): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
}

export function configMapObject(name: string) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name } };
}

export function namesOf(manifests: readonly Manifest[]): (string | undefined)[] {
  return manifests.map(({ object }) => object.metadata.name);
}

/** The message of the input error that `read` must end with. */
export async function problemsOf(read: () => unknown): Promise<string> {
  const error = await Promise.resolve()
    .then(read)
    .then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
  expect(error).toBeInstanceOf(FairleadError);
  expect(error).toMatchObject({ code: "input" });
  expect(error).not.toHaveProperty("cause");
  return (error as FairleadError).message;
}
