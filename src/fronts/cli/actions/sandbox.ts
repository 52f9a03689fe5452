import { sandboxDown, sandboxUp } from "../../../sandbox/index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";

export interface UpFlags {
  readonly binaries?: string;
  readonly admissionWebhooks?: boolean;
}

export async function runSandboxUp(flags: UpFlags, { globals, terminal, interrupts }: Invocation): Promise<number> {
  const starting = sandboxUp({ ...flags, onProgress: (text) => terminal.log([{ text, style: "dim" }]) });
  const sandbox = await waitUnlessAborted(starting, interrupts.signal).catch((error: unknown) => {
    const text = 'The sandbox goes on starting. Stop it with "fairlead sandbox down".';
    if (interrupts.signal.aborted) terminal.log([{ mark: "warning", text }]);
    throw error;
  });
  const running = sandbox.alreadyRunning ? "was already running" : "is running";
  const text = `The sandbox ${running} at ${sandbox.server}. Stop it with "fairlead sandbox down".`;
  terminal.log([{ mark: "done", text }]);
  if (globals.output === "json") terminal.printJson(sandbox);
  else terminal.write(`${sandbox.kubeconfig}\n`);
  return EXIT.done;
}

export async function runSandboxDown({ globals, terminal, interrupts }: Invocation): Promise<number> {
  const stopped = await waitUnlessAborted(sandboxDown(), interrupts.signal);
  if (globals.output === "json") terminal.printJson({ stopped });
  else terminal.print([{ text: stopped ? "The sandbox has stopped." : "No sandbox is running." }]);
  return EXIT.done;
}

/** Waits for `work` until an interrupt. Another process does the work, so an interrupt can only end the wait for it. */
function waitUnlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}
