/** Runs the `appset` commands that show and steer a rollout. */
import type { App, Client, SetRollout } from "../../../index.ts";
import { withClient } from "../connection.ts";
import type { Invocation } from "../invocation.ts";
import { renderRollout } from "../render/appset.ts";
import { locateByName, printResult } from "./app.ts";

function showRollout(
  invocation: Invocation,
  target: string,
  call: (client: Client, set: App & { readonly signal: AbortSignal }) => Promise<SetRollout>,
): Promise<void> {
  const { signal } = invocation;
  return withClient(invocation, async (client) => {
    const read = (set: App) => client.getRollout({ ...set, signal });
    const set = await locateByName(client, target, invocation, { kind: "ApplicationSet", read });
    const rollout = await call(client, { ...set, signal });
    printResult(invocation, rollout, renderRollout(rollout));
  });
}

export function runAppSetStatus(invocation: Invocation, target: string): Promise<void> {
  return showRollout(invocation, target, (client, set) => client.getRollout(set));
}

export function runAppSetPause(invocation: Invocation, target: string): Promise<void> {
  return showRollout(invocation, target, (client, set) => client.pauseRollout(set));
}

export function runAppSetResume(invocation: Invocation, target: string): Promise<void> {
  return showRollout(invocation, target, (client, set) => client.resumeRollout(set));
}
