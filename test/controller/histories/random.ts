import fc from "fast-check";

export type Random = (below: number) => number;

export function createRandom(seed: number): Random {
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 2000 });
  return (below) => numbers.pop() % below;
}
