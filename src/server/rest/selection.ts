/** Which Applications a REST request is about, and how they are shown. */
import type { HonoRequest } from "hono";
import { type Application, getSources } from "../../argo/api/application.ts";
import { memoize } from "../../core/collections.ts";
import { getText, mapStrings } from "../../core/json.ts";
import { matchesSelector, parseSelector } from "../../core/view.ts";
import { withoutManagedFields } from "../../kube/cache/informer.ts";
import { maskHelmSecrets } from "../../query/view/helm-values.ts";
import type { AppTarget } from "../../query/view/model.ts";
import type { Overview, OverviewEntry } from "../../query/view/overview.ts";
import { toRepoIdentity, withoutCredentials } from "../../source/url.ts";
import type { Principal } from "../caller.ts";
import { HttpError } from "../errors.ts";

const SHOWN = new WeakMap<Application, string>();

/** An Application as JSON, with no login in any URL and no secret among its Helm values. */
export function toApplicationJson(application: Application): string {
  const hide = (text: string): string => (text.includes("://") ? withoutCredentials(text) : text);
  return memoize(SHOWN, application, () =>
    JSON.stringify(mapStrings(maskHelmSecrets(withoutManagedFields(application)), hide)),
  );
}

export function listProjects(request: HonoRequest): string[] {
  return ["project", "projects"].flatMap((name) => request.queries(name) ?? []).filter(Boolean);
}

/** A name may have its namespace before it, as in `team/shop`. */
export function parseName(text: string, namespace: string): AppTarget {
  const [name = "", given] = text.split("/", 2).reverse();
  return { type: "application", namespace: given ?? namespace, name };
}

/** Gives a function that picks the Applications that a list's query asks for, and that the caller may see. */
export function compileSelection(
  request: HonoRequest,
): (overview: Overview, principal: Principal) => Map<string, Application> {
  const { name = "", selector = "", repo, appNamespace = "" } = request.query();
  const [labels, projects, wanted] = [parseSelector(selector), listProjects(request), parseName(name, appNamespace)];
  if (!labels) throw new HttpError(400, `${JSON.stringify(selector)} is not a label selector.`);
  const hasRepo = ({ spec }: Application): boolean =>
    [getSources(spec)]
      .flat()
      .some((source) => toRepoIdentity(getText(source, "repoURL") ?? "") === toRepoIdentity(repo ?? ""));
  const matches = ({ row }: OverviewEntry, application: Application): boolean =>
    (!wanted.name || row.name === wanted.name) &&
    (!wanted.namespace || row.namespace === wanted.namespace) &&
    (projects.length === 0 || projects.includes(row.project ?? "")) &&
    (!selector || matchesSelector(labels, row.labels)) &&
    (!repo || hasRepo(application));
  return ({ entries }, principal) => {
    const chosen = new Map<string, Application>();
    for (const [key, entry] of entries) {
      const { row, application } = entry;
      if (application && principal.may("get", row) && matches(entry, application)) chosen.set(key, application);
    }
    return chosen;
  };
}
