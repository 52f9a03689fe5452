/** Like `Map.groupBy`, which Node 20 lacks. Items with no key are left out. */
export function groupBy<T, K = string>(items: Iterable<T>, keyOf: (item: T) => K | undefined): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The value that a map has for a key, which is computed and kept if it has none. */
export function memoize<K, T>(
  cache: Pick<Map<K, T>, "has" | "get"> & { set(key: K, value: T): unknown },
  key: K,
  compute: () => T,
): T {
  if (!cache.has(key)) cache.set(key, compute());
  return cache.get(key) as T;
}
