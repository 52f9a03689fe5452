/** A chart's values that are kept in the cluster, as Flux's `valuesFrom` has them. */

/** A key of a Secret or a ConfigMap in the app's namespace, which holds values as YAML. */
export interface ValuesReference {
  readonly kind: "Secret" | "ConfigMap";
  readonly name: string;
  /** Default: `values.yaml`. */
  readonly key?: string;
}

/** Gives the text that a reference stands for. */
export type ValuesReader = (reference: ValuesReference, namespace: string, signal?: AbortSignal) => Promise<string>;
