import type { Container, Pod } from "../../resource/typed.ts";
import type { Notice } from "../notice.ts";
import type { ConfigLookup } from "./config.ts";

/** What the node knows beyond one pod. */
export interface World {
  readonly now: number;
  readonly backoffScale: number;
  readonly config: ConfigLookup;
  /** When a thing first happened in the pod's namespace, if it has. */
  readonly firstTime: (milestone: string) => number | undefined;
}

/** A container with its place in the pod. */
export interface Slot {
  readonly pod: Pod;
  readonly container: Container;
  readonly role: "init" | "sidecar" | "app";
}

export interface Exit {
  readonly exitCode: number;
  readonly reason: "Completed" | "Error" | "OOMKilled" | "StartError";
  readonly message?: string;
}

/** A probe that never passes. Any but a readiness probe gets its container killed. */
export interface ProbeFailure {
  readonly probe: "Startup" | "Liveness" | "Readiness";
  readonly output: string;
  readonly period: number;
}

/** One run of a container. Its whole course is fixed when it starts. */
export interface Run {
  readonly image: string;
  readonly number: number;
  readonly startedAt: number;
  readonly readyAt: number;
  readonly endsAt: number;
  readonly exit: Exit;
  readonly probeFailure?: ProbeFailure;
}

export type State =
  | { readonly is: "waiting"; readonly reason: string; readonly message?: string }
  | { readonly is: "running"; readonly run: Run; readonly ready: boolean }
  | { readonly is: "terminated"; readonly run: Run };

/** All that the node remembers of a container. */
export interface Life {
  /** The image that the counts below are for. */
  readonly image: string;
  readonly state: State;
  /** The run before the present state. */
  readonly previous?: Run;
  readonly failedPulls: number;
  readonly exits: number;
  /** What to show until a back-off ends. */
  readonly backOff?: { readonly until: number; readonly state: State; readonly notices: readonly Notice[] };
  /** When something happens next. */
  readonly dueAt: number;
}

/** What a step asks of the edge, besides showing its new state. */
export interface Effects {
  readonly notices: Notice[];
  /** For `World.firstTime`. */
  readonly milestones: string[];
}

/** Whether a container's work has an end. */
export function isTask({ pod, role }: Slot): boolean {
  return role === "init" || (role === "app" && (pod.spec?.restartPolicy ?? "Always") !== "Always");
}

export function restartsAfter(slot: Slot, { exitCode }: Exit): boolean {
  return !isTask(slot) || (exitCode !== 0 && slot.pod.spec?.restartPolicy !== "Never");
}

/** How a container ended, if it will not run again. */
export function finalExit(slot: Slot, { state }: Life): Exit | undefined {
  return state.is === "terminated" && !restartsAfter(slot, state.run.exit) ? state.run.exit : undefined;
}

/** Whether a container runs and has passed its startup probe. */
export function hasStarted({ state }: Life): boolean {
  return state.is === "running" && state.run.probeFailure?.probe !== "Startup";
}

export function latestRun({ state, previous }: Life): Run | undefined {
  return state.is === "waiting" ? previous : state.run;
}

/** As the kubelet's messages name a pod. */
export function podLabel({ metadata }: Pod): string {
  return `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
}
