/** Which Applications a call is about, and how they are shown. */
import * as z from "zod/mini";
import { type Application, getSources, toInstanceName } from "../../argo/api/application.ts";
import { isOutdated } from "../../argo/status/summary.ts";
import { memoize } from "../../core/collections.ts";
import { getText, mapStrings, withField } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { matchesSelector, parseSelector } from "../../core/view.ts";
import { withoutManagedFields } from "../../kube/cache/informer.ts";
import { getProjectName } from "../../query/inspect/stand-ins.ts";
import { maskHelmSecrets } from "../../query/view/helm-values.ts";
import type { AppRow, AppTarget } from "../../query/view/model.ts";
import type { Overview, OverviewEntry } from "../../query/view/overview.ts";
import { toApplicationRow } from "../../query/view/rows.ts";
import { maskCredentials, toRepoIdentity } from "../../source/url.ts";
import { Actions } from "../actions.ts";
import { type Action, type Principal, requirePermission } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { type ApiServices, type CallContext, listOf, TEXT } from "./call.ts";

const SHOWN = new WeakMap<Application, Application>();

/**
 * An Application with a mask for each login in a URL, and each secret among its Helm values. The status of an earlier spec shows as
 * Unknown, or a wait just after an edit would end at once.
 */
export function toShownApplication(application: Application): Application {
  const hide = (text: string): string => (text.includes("://") ? maskCredentials(text) : text);
  return memoize(SHOWN, application, () => {
    const shown = mapStrings(maskHelmSecrets(withoutManagedFields(application)), hide) as Application;
    const outdated = isOutdated(application) ? ["sync", "health"] : [];
    return outdated.reduce((rest, key) => withField(rest, ["status", key, "status"], "Unknown"), shown);
  });
}

/** The fields that say where an Application is expected. */
export const APP_SCOPE = { appNamespace: TEXT, project: listOf(z.string()), projects: listOf(z.string()) };
export const APP_QUERY = z.object({ ...APP_SCOPE, name: z.string() });
export const SELECTION = z.object({ ...APP_SCOPE, name: TEXT, selector: TEXT, repo: TEXT });

type AppScope = z.infer<z.ZodMiniObject<typeof APP_SCOPE>>;

const listProjects = ({ project, projects }: AppScope): string[] => [...project, ...projects].filter(Boolean);

/** A name may have its namespace before it, as in `team/shop`. */
function parseName(text: string, namespace: string): AppTarget {
  const [name = "", given] = text.split("/", 2).reverse();
  return { type: "application", namespace: given ?? namespace, name };
}

/** A pipeline that still says `argocd` should learn that it is the namespace that is wrong, and not its rights. */
export function requireServedNamespace({ namespace }: AppTarget, served: readonly string[]): void {
  if (served.includes(namespace)) return;
  throw new HttpError(403, `namespace '${namespace}' is not permitted. Leave it out, which means ${served[0]}.`);
}

/**
 * Reads the Application that a call names, for a caller who has this right to it. As in Argo CD, only one who names a
 * project, and has the right there, learns that the Application is not in it.
 */
export async function authorizeApplication(
  { services, caller }: CallContext,
  request: z.infer<typeof APP_QUERY>,
  action: Action,
) {
  const principal = await caller.identify();
  const target = parseName(request.name, request.appNamespace || services.namespaces[0]);
  requireServedNamespace(target, services.namespaces);
  const [project] = listProjects(request);
  if (project) requirePermission(principal, action, { ...target, project });
  const actions = new Actions(services, principal, target);
  const application = await actions.read(action).catch((error: unknown) => {
    if (!project || !(error instanceof HttpError)) throw error;
  });
  if (!application || (project && getProjectName(application) !== project))
    throw new HttpError(404, `applications.argoproj.io "${target.name}" not found`);
  return { principal, actions, application, row: toApplicationRow(application) };
}

/** Gives a function that picks the Applications that a request asks for, and that the caller may see. */
export function compileSelection(
  request: z.infer<typeof SELECTION>,
  { auth, namespaces }: ApiServices,
  defaultNamespace = "",
): (entries: Overview["entries"], principal: Principal) => Map<string, Application> {
  const { name = "", selector = "", repo, appNamespace } = request;
  const [labels, projects] = [parseSelector(selector), listProjects(request)];
  const wanted = parseName(name, appNamespace || defaultNamespace);
  if (!labels) throw new HttpError(400, `${JSON.stringify(selector)} is not a label selector.`);
  const hasRepo = ({ spec }: Application): boolean =>
    [getSources(spec)]
      .flat()
      .some((source) => toRepoIdentity(getText(source, "repoURL") ?? "") === toRepoIdentity(repo ?? ""));
  // Pipelines select a parent's children by Argo CD's tracking label, which Fairlead does not write.
  const getLabels = ({ labels: own, parent }: AppRow): Labels => {
    const { trackingLabel } = auth.settings;
    const isTracked = trackingLabel && parent?.type === "application";
    return { ...(isTracked && { [trackingLabel]: toInstanceName(parent, namespaces[0]) }), ...own };
  };
  const matches = ({ row }: OverviewEntry, application: Application): boolean =>
    (!wanted.name || row.name === wanted.name) &&
    (!wanted.namespace || row.namespace === wanted.namespace) &&
    (projects.length === 0 || projects.includes(row.project ?? "")) &&
    (!selector || matchesSelector(labels, getLabels(row))) &&
    (!repo || hasRepo(application));
  return (entries, principal) => {
    const chosen = new Map<string, Application>();
    for (const [key, entry] of entries) {
      const { row, application } = entry;
      if (application && principal.may("get", row) && matches(entry, application)) chosen.set(key, application);
    }
    return chosen;
  };
}
