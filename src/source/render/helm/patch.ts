/** A change to what a chart renders: an entry of Kustomize's `patches`, with its text inlined. */
export interface Patch {
  /** A strategic-merge patch or a JSON patch (RFC 6902), in YAML or JSON. */
  readonly patch: string;
  /** Without it, a strategic-merge patch applies to the object that it names. */
  readonly target?: PatchTarget;
  readonly options?: { readonly allowNameChange?: boolean; readonly allowKindChange?: boolean };
  /** Where it was written, as errors and warnings name it. It has no effect on the result. */
  readonly origin?: string;
}

/** The objects that a patch applies to. All fields but the selectors are regular expressions for the whole value. */
export interface PatchTarget {
  readonly group?: string;
  readonly version?: string;
  readonly kind?: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly annotationSelector?: string;
}
