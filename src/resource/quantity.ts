const POWERS = "num kMGTPE";

/** A quantity such as `500m` or `5Gi`, close enough to compare. NaN for what is no quantity. */
export function parseQuantity(quantity: unknown): number {
  const [, digits, prefix = " ", binary] = /^([\d.]+(?:e[-+]?\d+)?)([numkKMGTPE])?(i)?$/.exec(String(quantity)) ?? [];
  return Number(digits) * (binary ? 1024 : 1000) ** (POWERS.indexOf(prefix.replace("K", "k")) - 3);
}
