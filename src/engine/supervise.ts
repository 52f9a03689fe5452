/** What every run of the engine goes through: its time limit, and the redaction of all that leaves it. */
import { createChildAbort, onAbort } from "../core/abort.ts";
import { validateDuration, withDeadline } from "../core/deadline.ts";
import { FairleadError } from "../core/errors.ts";
import { isFields } from "../core/json.ts";
import { createRedactor, type Redact, redactError, redactMessages } from "../core/redact.ts";
import { refuseUnresolvedSecrets } from "../source/unresolved-secrets.ts";
import type { Supervision, SyncOptions } from "./options.ts";
import { checkIgnoreRules } from "./threads/ignore-rules.ts";

/** Throws for an option of the wrong type, as plain JavaScript has no compiler, and for manifests that are unfit to send. */
function checkOptions(options: Partial<SyncOptions>): void {
  const { manifests = [], timeout, grace, settle, syncOptions, ignoreDifferences } = options;
  if (!Array.isArray(syncOptions ?? [])) throw new FairleadError("input", "syncOptions must be a list of texts.");
  checkIgnoreRules(ignoreDifferences ?? []);
  for (const [name, value] of Object.entries({ timeout, grace, settle }))
    if (value !== undefined) validateDuration(name, value);
  if (!Array.isArray(manifests) || !manifests.every((each) => isFields(each?.object) && isFields(each.origin)))
    throw new FairleadError("input", "manifests must come from readManifests, parseManifests or manifestsOf.");
  refuseUnresolvedSecrets(manifests);
}

/**
 * Runs a call that `closing` interrupts too, and redacts its events, its result and its error. A listener that throws
 * interrupts it as well, so that the run still records what it did, and its error is thrown afterwards.
 */
export async function supervise<O extends Partial<SyncOptions>, T>(
  options: O,
  closing: AbortSignal | undefined,
  call: (options: O & { readonly supervision: Supervision }) => Promise<T>,
): Promise<T> {
  checkOptions(options);
  const declared = createRedactor((options.manifests ?? []).map(({ object }) => object));
  const learnt = new Set<Redact>();
  const redact: Redact = (text) =>
    learnt.size === 0 ? declared(text) : [...learnt].reduce((rest, next) => next(rest), text);
  return withDeadline(options, async (limited, deadline) => {
    const supervision: Supervision = { deadline, redact, learn: (known) => void learnt.add(known) };
    const faulty = new AbortController();
    const run = createChildAbort(limited, faulty.signal);
    const unlink = onAbort(closing, (reason) => run.abort(reason));
    const onEvent: SyncOptions["onEvent"] = (event) => {
      try {
        options.onEvent?.(redactMessages(event, redact));
      } catch (error) {
        faulty.abort(error);
      }
    };
    const result = await call({ ...options, signal: run.signal, onEvent, supervision }).finally(unlink);
    faulty.signal.throwIfAborted();
    return redactMessages(result, redact);
  }).catch((error: unknown) => {
    throw redactError(error, redact);
  });
}
