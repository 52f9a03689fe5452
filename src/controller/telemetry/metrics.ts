import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Application } from "../../argo/api/application.ts";
import { parseRolloutState } from "../../argo/api/rollout.ts";
import { getList, getText } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import type { Telemetry } from "../runtime/services.ts";

export interface Metrics extends Omit<Telemetry, "recordEvent"> {
  readonly registry: Registry;
  countLostEvent(): void;
  countWebhook(status: number): void;
}

/** Registers the metrics. Only gauges name an Application, as a counter would keep the series of each deleted one. */
export function openMetrics(applications: () => Iterable<Application>): Metrics {
  const registry = new Registry();
  const registers = [registry];
  // By default it would wake an idle process a hundred times a second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  addGauges(registry, applications);
  addHoldGauge(registry, applications);
  const comparisons = new Histogram({
    name: "fairlead_comparison_duration_seconds",
    help: "How long it took to compare an Application with its source.",
    labelNames: ["namespace", "project"],
    buckets: [0.01, 0.05, 0.25, 1, 5, 15, 60],
    registers,
  });
  const operations = new Histogram({
    name: "fairlead_operation_duration_seconds",
    help: "How long an operation took, by the phase that it ended in.",
    labelNames: ["namespace", "project", "phase"],
    buckets: [0.5, 2, 5, 15, 60, 180, 600],
    registers,
  });
  const webhooks = new Counter({
    name: "fairlead_webhook_requests_total",
    help: "Webhooks, by the HTTP status of the answer.",
    labelNames: ["code"],
    registers,
  });
  const deliveries = new Counter({
    name: "fairlead_notification_deliveries_total",
    help: "Tries to deliver a notification or a commit status.",
    labelNames: ["service", "succeeded"],
    registers,
  });
  const lost = new Counter({
    name: "fairlead_events_lost_total",
    help: "Kubernetes Events that were not written.",
    registers,
  });
  return {
    registry,
    recordComparison: (application, milliseconds) =>
      comparisons.observe(getProjectLabels(application), milliseconds / SECOND),
    recordOperation: (application, phase, milliseconds) =>
      operations.observe({ ...getProjectLabels(application), phase }, milliseconds / SECOND),
    recordDelivery: (service, succeeded) => deliveries.inc({ service, succeeded: String(succeeded) }),
    countLostEvent: () => lost.inc(),
    countWebhook: (code) => webhooks.inc({ code }),
  };
}

/** The labels `namespace` and `project`. The CRD may have no schema, so no field can be trusted to have its type. */
function getProjectLabels(application: Application) {
  return { namespace: application.metadata.namespace, project: getText(application, "spec", "project") ?? "" };
}

function addGauges(registry: Registry, applications: () => Iterable<Application>): void {
  const gauge = (name: string, help: string, own: string[], seriesOf: (status: unknown) => Record<string, string>[]) =>
    new Gauge({
      name,
      help,
      labelNames: ["namespace", "name", "project", ...own],
      registers: [registry],
      collect() {
        this.reset();
        for (const application of applications()) {
          const common = { ...getProjectLabels(application), name: application.metadata.name };
          for (const labels of seriesOf(application.status)) this.set({ ...common, ...labels }, 1);
        }
      },
    });
  gauge(
    "fairlead_app_info",
    "Each Application of this replica.",
    ["sync_status", "health_status", "phase"],
    (status) => [
      {
        sync_status: getText(status, "sync", "status") ?? "Unknown",
        health_status: getText(status, "health", "status") ?? "Unknown",
        phase: getText(status, "operationState", "phase") ?? "",
      },
    ],
  );
  gauge("fairlead_app_condition", "Each condition of those Applications.", ["condition"], (status) =>
    getList(status, "conditions").map((each) => ({ condition: getText(each, "type") ?? "" })),
  );
}

function addHoldGauge(registry: Registry, applications: () => Iterable<Application>): void {
  new Gauge({
    name: "fairlead_app_held_seconds",
    help: "For how long a gate or a rollback has kept an Application from a change.",
    labelNames: ["namespace", "name", "project", "reason", "state"],
    registers: [registry],
    collect() {
      this.reset();
      for (const application of applications()) {
        const { held, rollback } = parseRolloutState(application) ?? {};
        const hold = held?.hasChanges
          ? held
          : rollback && { reason: "Rollback", state: "failing", since: rollback.since };
        if (!hold) continue;
        const labels = { ...getProjectLabels(application), name: application.metadata.name };
        this.set({ ...labels, reason: hold.reason, state: hold.state }, Math.max(Date.now() - hold.since, 0) / SECOND);
      }
    },
  });
}
