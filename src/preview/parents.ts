/** Tells which Applications may declare more of Argo CD's objects, and so must be rendered to find them all. */
import { posix } from "node:path";
import { getRole } from "../check/discovery.ts";
import type { OfflineRenderRequest, OfflineRenderResult } from "../check/renderer.ts";
import { getList, getText } from "../core/json.ts";
import { LOCAL_DEPENDENCY } from "../source/fetch/dependencies.ts";
import { tryParseYaml } from "../source/parse/manifests.ts";
import type { AppInputs, TextIndex, TextTest } from "./inputs.ts";

const ARGO_SETTINGS = /argocd-cm|argocd-cmd-params-cm|argocd\.argoproj\.io\/secret-type/;
const ARGO_KIND = /\b(?:Application|ApplicationSet|AppProject)\b/;
const ARGO_KIND_FIELD = new RegExp(`\\bkind"?:\\s*["']?${ARGO_KIND.source}`);
/** Where Applications are kept. A source that is elsewhere and deploys there may well be an app of apps. */
const CONTROL_NAMESPACE = /argo|fairlead|gitops/;
const DEPENDENCY_LISTS = ["Chart.yaml", "requirements.yaml"];

const mentionsArgoObjects: TextTest = (text) =>
  (text.includes("argoproj.io/v1alpha1") && ARGO_KIND.test(text)) ||
  ARGO_KIND_FIELD.test(text) ||
  ARGO_SETTINGS.test(text);

const hasRemoteDependency: TextTest = (text) =>
  getList(tryParseYaml(text)?.[0], "dependencies")
    .map((each) => getText(each, "repository"))
    .some((repository) => repository && !repository.startsWith(LOCAL_DEPENDENCY));

/** Whether an app's files mention Argo CD's objects, or have a part that cannot be searched for them. */
export async function mayBeParent(
  { namespace }: OfflineRenderRequest,
  inputs: AppInputs,
  texts: TextIndex,
): Promise<boolean> {
  const lists = texts.listFiles(inputs.paths).filter((file) => DEPENDENCY_LISTS.includes(posix.basename(file)));
  return (
    (await texts.hasOpaque({
      ...inputs,
      hasRemoteSource: inputs.hasRemoteSource && CONTROL_NAMESPACE.test(namespace),
    })) ||
    (await texts.some(inputs.paths, mentionsArgoObjects)) ||
    texts.some(lists, hasRemoteDependency)
  );
}

/** Whether a render has Applications, sets, projects or settings. A storage class leads to no app. */
export function isParent(rendered: OfflineRenderResult | undefined): boolean {
  return rendered?.output?.manifests.map(getRole).some((role) => role !== undefined && role !== "class") ?? false;
}
