/** The syncs that an Application's status remembers. */
import {
  type Application,
  getRevisions,
  getSources,
  isEquivalent,
  type SourceFields,
} from "../../argo/api/application.ts";
import { parseHistory } from "../../argo/api/history.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { ApplicationRevision } from "./options.ts";

/** The oldest first. */
export function listApplicationRevisions(application: Application): ApplicationRevision[] {
  return parseHistory(application).map((entry, place, all) => {
    const { id, deployedAt, deployStartedAt, initiatedBy: by, failure, rollbackTo } = entry;
    const [declared, revisions] = [getSources(entry), getRevisions(entry)];
    const sources = Array.from({ length: Math.max(declared.length, revisions.length) }, (_, index) => {
      const { repoURL, path, chart, targetRevision } = declared[index] ?? {};
      return {
        repoURL: repoURL && withoutCredentials(repoURL),
        path,
        chart,
        targetRevision,
        revision: revisions[index],
      };
    });
    const toOptions = (each: SourceFields | undefined) =>
      getSources(each).map((source) => ({ ...source, targetRevision: undefined }));
    return {
      id,
      ...(place > 0 && !isEquivalent(toOptions(entry), toOptions(all[place - 1])) && { hasNewOptions: true }),
      deployedAt,
      deployStartedAt,
      initiatedBy: by?.username || (by?.automated ? "automated" : undefined),
      failure,
      rollbackTo,
      sources,
    };
  });
}
