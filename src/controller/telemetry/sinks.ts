/** Where the transitions of an Application's status are reported. A new destination is a new row of `SINKS`. */
import type { Application } from "../../argo/api/application.ts";
import { describeTransition, type StatusTransition } from "../../argo/status/transitions.ts";
import { formatApp } from "../../core/app.ts";
import type { ControllerServices } from "../runtime/services.ts";

type TransitionSink = (transition: StatusTransition, application: Application, services: ControllerServices) => void;

const recordEvent: TransitionSink = (transition, application, { telemetry }) => {
  const { type, reason, message } = describeTransition(transition);
  telemetry.recordEvent(application, type, reason, message);
};

const writeLog: TransitionSink = (transition, { metadata }, { log }) => {
  const { type, message } = describeTransition(transition);
  log({ level: type === "Warning" ? "warn" : "info", application: formatApp(metadata), message });
};

const recordMetrics: TransitionSink = (transition, application, { telemetry }) => {
  if (transition.type !== "OperationCompleted") return;
  const { phase, startedAt, finishedAt = "" } = transition.state;
  telemetry.recordOperation(application, phase, Date.parse(finishedAt) - Date.parse(startedAt));
};

const SINKS: readonly TransitionSink[] = [recordEvent, writeLog, recordMetrics];

/** Reports a transition to every sink. It is called after the status is stored, so a sink hears of it at most once. */
export const reportTransition: TransitionSink = (transition, application, services) => {
  for (const sink of SINKS) sink(transition, application, services);
};
