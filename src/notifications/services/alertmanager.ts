import type { MessageContent } from "../../argo/notifications/content.ts";
import { formatNames, formatSummary } from "../../argo/notifications/summary.ts";
import { toHttpsUrl } from "../../argo/notifications/variables.ts";
import { toDigest } from "../../core/json.ts";
import { OutageError } from "../errors.ts";
import { callService, JSON_TYPE, toBasicAuth } from "../http.ts";
import type { ServiceDriver } from "./driver.ts";

const TYPE = "alertmanager";

function buildOwnAlert(content: MessageContent): object {
  const link = content.render([TYPE, "generatorURL"], {}, "{{ with .app.spec.source }}{{ .repoURL }}{{ end }}");
  return {
    labels: { alertname: content.templateName, ...content.renderMap([TYPE, "labels"]) },
    annotations: content.renderMap([TYPE, "annotations"]),
    generatorURL: link.startsWith("git@") ? toHttpsUrl(link) : link || undefined,
  };
}

/** Alertmanager takes alerts with the same labels for one, so a shared alert is told from the next by its Applications. */
function buildDefaultAlert({ summary }: MessageContent): object {
  const { trigger, severity, title, applications, url } = summary;
  const [first, second] = applications;
  const subject = second
    ? { group: toDigest(applications).slice(0, 8) }
    : { application: first?.name, namespace: first?.namespace };
  const project = applications.every((each) => each.project === first?.project) ? first?.project : undefined;
  return {
    labels: { alertname: trigger, severity: severity === "error" ? "warning" : "info", ...subject, project },
    annotations: { summary: title, description: formatSummary(summary), applications: formatNames(applications) },
    generatorURL: url || undefined,
  };
}

/** It goes to each member of an Alertmanager cluster, and one that takes it is enough. */
export const prepareAlertmanager: ServiceDriver<typeof TYPE> = ({ options }, content) => {
  const { targets, scheme, apiPath, basicAuth, bearerToken, insecureSkipVerify: insecure } = options;
  const alert = content.get(TYPE) ? buildOwnAlert(content) : buildDefaultAlert(content);
  const payload = [{ ...alert, startsAt: new Date(content.now).toISOString() }];
  const headers = {
    ...JSON_TYPE,
    ...(bearerToken && { authorization: `Bearer ${bearerToken}` }),
    ...toBasicAuth(basicAuth),
  };
  const request = { method: "POST", headers, body: JSON.stringify(payload), insecure };
  return {
    payload,
    async send(context) {
      const calls = targets.map((target) =>
        callService({ ...request, url: `${scheme}://${target}${apiPath}` }, context),
      );
      await Promise.any(calls).catch(({ errors }: AggregateError) => {
        throw errors.find((each) => each instanceof OutageError) ?? errors[0];
      });
    },
  };
};
