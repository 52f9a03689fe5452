import type { Application } from "../../application/application.ts";
import { ANNOTATIONS } from "../../application/names.ts";
import { annotationOf } from "../../resource/annotation.ts";
import type { Draft, Publication } from "./publisher.ts";
import type { Services } from "./services.ts";

/** What a worker does for its Application in one part of that one's life. */
export interface Duty {
  /** Brings things up to date with the Application, and says when to be called again if nothing happens. */
  step(application: Application, now: number): Promise<number | undefined>;
  /** Resolves once it writes no more. */
  close(): Promise<void>;
}

export interface DutyHost {
  readonly services: Services;
  publish(application: Application, draft: Draft, now: number): Promise<Publication>;
  setFinalizers(application: Application, finalizers: readonly string[]): Promise<boolean>;
  /** Asks for a step. */
  onChange(): void;
  onCompared(milliseconds: number): void;
  onWarning(message: string): void;
  onError(error: unknown): void;
}

export function approvedAt(application: Application): number | undefined {
  return Date.parse(annotationOf(application, ANNOTATIONS.deletionApproved)?.value ?? "") || undefined;
}

/** Starts with `normal` or `hard`, and differs from one request to the next. */
export function refreshAskedOf({ metadata: { annotations = {} } }: Application): string | undefined {
  const depth = annotations[ANNOTATIONS.refresh];
  return depth === undefined ? undefined : `${depth} ${annotations[ANNOTATIONS.refreshTime]}`;
}
