/** Runs the sandbox commands. Another process does their work, so an interrupt can only end the wait for it. */
import { raceAbort } from "../../../core/abort.ts";
import { sandboxDown, sandboxUp } from "../../../sandbox/index.ts";
import type { Invocation } from "../invocation.ts";

interface UpFlags {
  readonly binaries?: string;
  readonly admissionWebhooks?: boolean;
}

const HOW_TO_STOP = 'Stop it with "fairlead sandbox down".';

export async function runSandboxUp({ terminal, signal, print }: Invocation, flags: UpFlags): Promise<void> {
  const starting = sandboxUp({ ...flags, onProgress: (text) => terminal.log([{ text, style: "dim" }]) });
  const sandbox = await raceAbort(starting, signal).catch((error: unknown) => {
    if (signal.aborted) terminal.log([{ mark: "warning", text: `The sandbox goes on starting. ${HOW_TO_STOP}` }]);
    throw error;
  });
  const running = sandbox.alreadyRunning ? "was already running" : "is running";
  terminal.log([{ mark: "done", text: `The sandbox ${running} at ${sandbox.server}. ${HOW_TO_STOP}` }]);
  print(sandbox, () => `${sandbox.kubeconfig}\n`);
}

export async function runSandboxDown({ signal, print }: Invocation): Promise<void> {
  const stopped = await raceAbort(sandboxDown(), signal);
  print({ stopped }, () => [{ text: stopped ? "The sandbox has stopped." : "No sandbox is running." }]);
}
