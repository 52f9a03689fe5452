/** Reads the logs behind an Application's trouble. Its status has none, since more people may read that than the logs. */
import type { Application } from "../../application/application.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { isFromLog } from "../../health/present.ts";
import type { Verdict } from "../../health/verdict.ts";
import { withDeadline } from "../../resource/deadline.ts";
import { SECOND } from "../../resource/duration.ts";
import { FairleadError } from "../../resource/errors.ts";
import { formatRef } from "../../resource/identity.ts";
import { explainApplication } from "./application.ts";

const MOST_PODS = 3;
const READ_WITHIN = 4 * SECOND;

function isTroubled({ status }: Application): boolean {
  const phase = status?.operationState?.phase;
  return (
    (phase !== undefined && phase !== "Succeeded") || ["Degraded", "Progressing"].includes(status?.health?.status ?? "")
  );
}

/** Each pod whose log a verdict quotes, with those lines. */
function listLogs({ subject, evidence = [], waitsOn = [] }: Verdict): [string, string[]][] {
  const lines = evidence.filter(isFromLog).flatMap((text) => text.split("\n"));
  return [
    ...(lines.length > 0 ? [[formatRef(subject), lines] as [string, string[]]] : []),
    ...waitsOn.flatMap(listLogs),
  ];
}

/** Lines to show, read with the connection's own rights. There are none where it is refused, or is to another cluster. */
export async function readApplicationLogs(
  cluster: Cluster,
  application: Application,
  given: AbortSignal | undefined,
): Promise<string[]> {
  if (!isTroubled(application)) return [];
  const { name, namespace } = application.metadata;
  const account = await withDeadline({ timeout: READ_WITHIN, signal: given }, async (signal) =>
    explainApplication({ cluster, catalog: await cluster.catalog({ signal }), name, namespace, signal }),
  ).catch((error: unknown) => {
    if (!(error instanceof FairleadError)) throw error;
  });
  const logs = new Map((account?.objects ?? []).flatMap(({ verdict }) => listLogs(verdict)));
  return [...logs]
    .slice(0, MOST_PODS)
    .flatMap(([pod, lines]) => [`${pod} said:`, ...lines.map((line) => `  │ ${line}`)]);
}
