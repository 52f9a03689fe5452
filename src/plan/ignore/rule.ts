import type { KubeObject } from "../../resource/object.ts";

/** An item of an Argo CD Application's `ignoreDifferences`. `group` and `kind` may be globs. */
export interface IgnoreRule {
  readonly group?: string;
  readonly kind: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly jsonPointers?: readonly string[];
  readonly jqPathExpressions?: readonly string[];
  readonly managedFieldsManagers?: readonly string[];
}

/**
 * The declared object with each ignored field that it declares as the live object has it, or left out where the live
 * object has none. It is the very same object if no rule touches it. For a write that replaces the object, it also has
 * the ignored fields that only the live object has.
 */
export type Ignorer = (declared: KubeObject, live: KubeObject, write?: "apply" | "replace") => KubeObject;
