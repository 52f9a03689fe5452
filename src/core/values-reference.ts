/** A chart's values that are kept in the cluster, as Flux's `valuesFrom` has them. */
import { FairleadError } from "./errors.ts";

/** A key of a Secret or a ConfigMap in the app's namespace, which holds values as YAML. */
export interface ValuesReference {
  readonly kind: "Secret" | "ConfigMap";
  readonly name: string;
  /** Default: `values.yaml`. */
  readonly key?: string;
}

export const DEFAULT_VALUES_KEY = "values.yaml";

export interface ValuesRequest {
  readonly namespace: string;
  readonly signal?: AbortSignal;
  /** If given, values that are absent are waited for, and this is told what for. */
  readonly onWait?: (message: string) => void;
}

export interface ClusterValues {
  readonly reference: ValuesReference;
  readonly text: string;
  /** A digest of the text. Its object's UID salts it, so that it does not help to guess a password. */
  readonly digest: string;
}

/** Gives what a reference stands for, or rejects with a `MissingValuesError`. */
export type ValuesReader = (reference: ValuesReference, request: ValuesRequest) => Promise<ClusterValues>;

/** The values are not there yet. It is no fault of the source, and clears when someone else has made them. */
export class MissingValuesError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

const REFERENCE = /^(secrets?|configmaps?|cm)\/([a-z\d](?:[-.a-z\d]{0,251}[a-z\d])?)(?::([-.\w]+))?$/i;

/** Parses `secret/NAME[:KEY]` or `configmap/NAME[:KEY]`. `origin` is where the text was given, for the error. */
export function parseValuesReference(text: string, origin: string): ValuesReference {
  const [, kind, name, key] = REFERENCE.exec(text.trim()) ?? [];
  if (kind && name) return { kind: /^s/i.test(kind) ? "Secret" : "ConfigMap", name, key };
  const forms = "secret/NAME or configmap/NAME, with :KEY if that is not values.yaml";
  throw new FairleadError("input", `${origin} takes ${forms}, and not ${JSON.stringify(text)}.`);
}

export function formatValuesReference({ kind, name, key }: ValuesReference): string {
  return `${kind}/${name}${key ? `:${key}` : ""}`;
}
