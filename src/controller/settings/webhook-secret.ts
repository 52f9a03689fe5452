import { textAt } from "../../resource/json.ts";
import type { Data, Entry } from "./entry.ts";

export const MAIN_SECRET = "argocd-secret";
/** Only Secrets with this label can be referred to. */
export const REFERABLE = "app.kubernetes.io/part-of=argocd";

/** `$key` is another key of `argocd-secret`, and `$name:key` a key of another Secret. */
export function webhookSecretIn(
  host: string,
  main: Data,
  referable: readonly Entry[],
): { readonly secret?: string; readonly problem?: string } {
  const key = `webhook.${host}.secret`;
  const value = main[key];
  if (!value?.startsWith("$")) return { secret: value || undefined };
  const [first = "", second] = value.trim().slice(1).split(":");
  const data = second === undefined ? main : referable.find(({ name }) => name === first)?.data;
  const secret = textAt(data, second ?? first)?.trim();
  // The reference itself would be a secret that anyone can guess.
  if (secret) return { secret };
  return {
    problem: `${key} in ${MAIN_SECRET} starts with $, but names no key there or in a Secret labelled ${REFERABLE}.`,
  };
}
