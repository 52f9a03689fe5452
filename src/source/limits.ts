const MIB = 1024 * 1024;

/** Over everything that one call reads. */
export const MAX_INPUT_BYTES = 64 * MIB;
/** Over everything that one call reads: a few hundred bytes of aliases can stand for gigabytes. */
export const MAX_ALIAS_GROWTH = 8 * MIB;
export const MAX_DEPTH = 100;
/** Keys and values in one document. Parsing takes memory for each, however short its text. */
export const MAX_NODES = 4_000_000;
/** Keys that `<<` copies in one document. */
export const MAX_MERGED_KEYS = 100_000;

export const largerThan = (bytes: number) =>
  `the input is larger than ${bytes / MIB} MiB, which is the limit. Split it into several apps.`;
export const TOO_LARGE = largerThan(MAX_INPUT_BYTES);
export const TOO_MANY_ALIASES = `aliases add more than ${MAX_ALIAS_GROWTH / MIB} MiB to the input, which is the limit`;
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep, which is the limit`;
export const TOO_MANY_NODES = `the document has more than ${MAX_NODES / 1e6} million keys and values, which is the limit`;
export const TOO_MANY_MERGES = `<< merges more than ${MAX_MERGED_KEYS.toLocaleString("en-US")} keys in one document, which is the limit`;
