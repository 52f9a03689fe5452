import { FairleadError } from "../resource/errors.ts";
import { isFields } from "../resource/json.ts";
import type { SyncOptions } from "./options.ts";

/** Callers in plain JavaScript have no compiler to stop them. */
function checkOptions({ manifests, timeout, grace, settle }: Partial<SyncOptions>): void {
  for (const [name, value] of Object.entries({ timeout, grace, settle })) {
    if (value === undefined || (Number.isFinite(value) && value >= 0)) continue;
    throw new FairleadError("input", `${name} must be a number of milliseconds, and is ${JSON.stringify(value)}.`);
  }
  if (
    manifests === undefined ||
    (Array.isArray(manifests) && manifests.every((each) => isFields(each?.object) && isFields(each.origin)))
  )
    return;
  throw new FairleadError("input", "manifests must come from readManifests, parseManifests or manifestsOf.");
}

/**
 * Runs a call that `closing` interrupts too. A listener that throws interrupts it as well, so that the run still
 * records what it did, and its error is thrown afterwards.
 */
export async function supervised<O extends Partial<SyncOptions>, T>(
  options: O,
  closing: AbortSignal,
  call: (options: O) => Promise<T>,
): Promise<T> {
  checkOptions(options);
  const faulty = new AbortController();
  const signal = AbortSignal.any([closing, faulty.signal, ...(options.signal ? [options.signal] : [])]);
  const onEvent: SyncOptions["onEvent"] = (event) => {
    try {
      options.onEvent?.(event);
    } catch (error) {
      faulty.abort(error);
    }
  };
  const result = await call({ ...options, signal, onEvent });
  faulty.signal.throwIfAborted();
  return result;
}
