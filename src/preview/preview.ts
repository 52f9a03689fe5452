import { parseAppSetConfig } from "../argo/settings/parameters.ts";
import { OfflineRenderer } from "../check/renderer.ts";
import { describeAssumedProject } from "../check/settings.ts";
import { openWorkTree } from "../check/work-tree.ts";
import { FairleadError } from "../core/errors.ts";
import { formatOrigin } from "../core/object.ts";
import { redactMessages } from "../core/redact.ts";
import { compareText } from "../plan/order/graph.ts";
import { describeChangedFiles, describePinned, describeUnread } from "./changed-files.ts";
import { renderFleet } from "./compare.ts";
import { narrowToController } from "./controllers.ts";
import { reviewIfLive } from "./live/public.ts";
import { isAffected, predictApplications } from "./predict.ts";
import type { PreviewOptions, PreviewReport } from "./report.ts";
import { previewRollout } from "./rollout.ts";
import { openSides } from "./scan.ts";
import { findNewFindings, listRemovedProjects, listUndeclaredProjects } from "./scan-findings.ts";
import { readWrittenSecrets } from "./secret-files.ts";
import { createFleetRedactor } from "./secrets.ts";

export async function previewRepository(path: string | undefined, options: PreviewOptions): Promise<PreviewReport> {
  const { fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const opened = await openWorkTree(path ?? ".", signal);
  const workTree = path === undefined ? { ...opened, scope: "." } : opened;
  const renderer = new OfflineRenderer({ mayFetch, signal, isUntrusted: true });
  try {
    const { scan, mergeBase, changed, assumed, hasAppsOutside } = await openSides(workTree, renderer, {
      ...options,
      signal,
    });
    const { sides, members, requests, rendered } = await renderFleet(scan);
    const scans = [sides.base.scan, sides.head.scan] as const;
    if (scans.every(({ apps, sets, findings }) => apps.length + sets.length + findings.length === 0)) {
      const advice = "Give the folder of their manifests, or the whole repository.";
      throw new FairleadError(
        "input",
        `${path ?? "This repository"} holds no Application and no ApplicationSet. ${advice}`,
      );
    }
    const findings = findNewFindings(...scans, changed);

    const apps = [...rendered.keys()];
    const getRedactor = createFleetRedactor(
      apps,
      scans.flatMap(({ argoObjects }) => argoObjects.map(({ object }) => object)),
      (await Promise.all([sides.base, sides.head].map(({ files }) => readWrittenSecrets(files.texts)))).flat(),
    );
    const listChanged = [...rendered].map(
      async ([app, each]) => [app, await describeChangedFiles(each, sides, changed)] as const,
    );
    const [removedProjects, undeclaredProjects] = [listRemovedProjects(...scans), listUndeclaredProjects(...scans)];
    // A finding says the opposite.
    for (const name of [...removedProjects, ...undeclaredProjects]) assumed.delete(describeAssumedProject(name));
    const previews = predictApplications({
      apps,
      members,
      getRedactor,
      rules: parseAppSetConfig(sides.head.scan.settings.parameters),
      removedProjects,
      undeclaredProjects,
      scope: hasAppsOutside ? workTree.scope : undefined,
      changedFiles: new Map(await Promise.all(listChanged)),
    });
    const live = await reviewIfLive({ previews, rendered, sides, getRedactor, assumed }, options);
    for (const [app, preview] of live) previews.set(app, preview);

    const rollout = previewRollout(...scans, !hasAppsOutside, previews);
    const narrowed = rollout.previews.map((each) => narrowToController(each, options.controller ?? each.controller));
    const applications = narrowed
      .filter(isAffected)
      .sort((a, b) => compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin)));
    const general = {
      findings: [
        ...findings,
        ...rollout.findings,
        ...(await describePinned(requests, sides)),
        ...(await describeUnread(requests, sides, changed)),
      ],
      assumptions: [...assumed].sort(),
    };
    return {
      version: 1,
      base: { ref: mergeBase.ref, commit: mergeBase.commit },
      applications,
      ...(rollout.order.length > 1 && { order: rollout.order }),
      ...redactMessages(general, getRedactor()),
    };
  } finally {
    await renderer.close();
  }
}
