/** Makes one call of the engine through a proxy, and disturbs it at one of its writes. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type Client, connect, type SyncResult } from "../../src/index.ts";
import { eventually } from "../support/app.ts";
import type { FaultProxy, Hook, ProxiedRequest } from "../support/proxy.ts";
import type { Fault } from "./steps.ts";
import { isApply, isRenewal, isWrite } from "./writes.ts";

/** A run may write for 10 s after its last renewal, so a pause that is to outlast its lock takes this long. */
const PAUSE = 10_250;

export interface Call {
  readonly proxy: FaultProxy;
  readonly fault?: Fault;
  start(client: Client): Promise<SyncResult | undefined>;
  /** Takes the writes that reached the server, in order, once it has answered them. */
  onWrites(writes: ProxiedRequest[]): void;
  /** Runs while the call is paused. It resolves with whether the call held the lock. */
  onPause(): Promise<boolean>;
  onWarning(message: string): void;
}

export interface Ending {
  readonly result?: SyncResult;
  readonly error?: Error;
  /** The fault, unless the run had too few writes to meet it. */
  readonly met?: Fault["type"];
}

/** As an admission policy would, it repeats what it was sent. */
function buildRejection({ body }: ProxiedRequest) {
  return { status: 422, message: `The policy does not allow ${JSON.stringify(JSON.parse(body).data ?? {})}` };
}

export async function callDisturbed({ proxy, fault, start, onWrites, onPause, onWarning }: Call): Promise<Ending> {
  const client = await connect({ kubeconfig: proxy.kubeconfig, onWarning });
  const forwarded: ProxiedRequest[] = [];
  const reportWrites = async () => {
    await eventually(() => expect(forwarded.every(({ answer }) => answer)).toBe(true));
    onWrites(forwarded.splice(0));
  };
  let [count, isCutOff] = [0, false];
  let met: Fault["type"] | undefined;
  let rejected: string | undefined;
  let onCutOff: () => void;
  const cutOff = new Promise<void>((resolve) => {
    onCutOff = resolve;
  });
  const never = new Promise<undefined>(() => {});

  const intercept: Hook = (request) => {
    if (isCutOff) return never;
    // A policy rejects dry runs too.
    if (request.path === rejected && ["PATCH", "PUT"].includes(request.method)) return buildRejection(request);
    if (!isWrite(request)) return undefined;
    const isDue = fault && !met && !isRenewal(request) && count++ >= (fault.at ?? 0);
    const type = isDue && (fault.type !== "reject" || isApply(request)) ? fault.type : undefined;
    met ??= type;
    if (type === "reject") {
      rejected = request.path;
      return buildRejection(request);
    }
    isCutOff = ["kill-before", "kill-after", "pause"].includes(type);
    if (isCutOff) onCutOff();
    if (type === "kill-before" || type === "pause") return never;
    forwarded.push(request);
    return type ? "lose-reply" : undefined;
  };
  proxy.intercept(intercept);

  const ending = start(client).then(
    (result) => ({ result }),
    (error) => ({ error }),
  );
  try {
    await Promise.race([ending, cutOff]);
    if (met === "pause") {
      const outlasted = sleep(PAUSE, undefined, { ref: false });
      await reportWrites();
      if (await onPause()) await outlasted;
      // What it sent while it could still write is lost, as no lock can stop a request that is on its way.
      proxy.breakConnections();
      isCutOff = false;
    } else if (isCutOff) client.close();
    const ended = await ending;
    await reportWrites();
    return { ...ended, met };
  } finally {
    client.close();
  }
}
