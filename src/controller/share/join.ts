import type { Share } from "../ports.ts";
import type { Push } from "../sources/sources.ts";
import { ownerAmong } from "./member.ts";
import { type ShareOptions, TIMING } from "./options.ts";
import { Peers } from "./peers.ts";
import { Presence } from "./presence.ts";

export interface JoinedShare extends Share {
  /** Tells the other replicas of a webhook that reached this one. */
  announce(push: Push): void;
}

/** Replicas agree on who does what only eventually. It is each app's own lock that rules out two writers. */
export async function joinShare({ timing = TIMING, signal, ...options }: ShareOptions): Promise<JoinedShare> {
  let isJoined = false;
  let fatal: { error: unknown } | undefined;
  const onFatal = (error: unknown): void => {
    fatal ??= { error };
    if (!isJoined) return;
    isJoined = false;
    options.onChange();
    options.onFatal(error);
  };
  const onChange = (): void => {
    if (!isJoined) return;
    const replicas = peers.members.length + 1;
    if (presence.isSure) options.log({ level: "info", message: "The replicas' shares have changed.", replicas });
    else options.log({ level: "warn", message: "This replica pauses until it can renew its Lease." });
    options.onChange();
  };
  const onOwnChange = (): void => {
    peers.reprieve();
    onChange();
  };
  const presence: Presence = new Presence({ ...options, timing, onFatal, onChange: onOwnChange });
  const peers: Peers = new Peers({
    ...options,
    timing,
    ownName: presence.member.name,
    mayJudge: () => presence.isSure,
    onChange,
    onFatal,
    onPush: (push) => isJoined && options.onPush(push),
  });
  const close = (): Promise<void> => {
    isJoined = false;
    peers.close();
    return presence.leave();
  };
  try {
    await peers.follow(signal);
    await presence.enter(signal);
    if (fatal) throw fatal.error;
  } catch (error) {
    await close();
    throw error;
  }
  isJoined = true;
  return {
    includes: (application) =>
      isJoined && presence.isSure && ownerAmong([presence.member, ...peers.members], application) === presence.member,
    announce: (push) => presence.announce(push),
    close,
  };
}
