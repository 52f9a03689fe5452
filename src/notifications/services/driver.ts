/** What each type of service has a file for, beside this one. */
import type { NotificationConfig } from "../../argo/notifications/config.ts";
import type { MessageContent } from "../../argo/notifications/content.ts";
import type { Service, ServiceType } from "../../argo/notifications/services.ts";

/** The first message of a Slack thread. */
export interface Thread {
  readonly channel: string;
  readonly ts: string;
}

export interface SendContext {
  readonly config: NotificationConfig;
  /** The receiver's threads, by their `groupingKey`. */
  readonly threads: Map<string, Thread>;
  readonly signal: AbortSignal;
}

/** A message that is ready to go. */
export interface PreparedMessage {
  /** What the receiver gets, for a person to look at. It has no login, but a template may have put a secret in it. */
  readonly payload: object;
  send(context: SendContext): Promise<void>;
}

/** Makes a service's message. It does no I/O, and loads no library before `send`. */
export type ServiceDriver<T extends ServiceType> = (service: Service<T>, content: MessageContent) => PreparedMessage;
