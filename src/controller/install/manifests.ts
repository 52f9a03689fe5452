/** The objects that run the controller and the server in a cluster. */
import { DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import type { KubeObject } from "../../core/object.ts";
import { CONTROLLER_COMPONENT, SERVER_COMPONENT } from "./components.ts";
import { CRDS } from "./crds.ts";
import { buildAccount, buildViewerRoles, CONTROLLER_RIGHTS, SERVER_RIGHTS } from "./rbac.ts";
import { DEFAULT_ARGOCD_IMAGE, type Sidecars } from "./sidecars.ts";
import { buildWorkload } from "./workload.ts";

/** The namespace that Argo CD's own manifests assume. */
const ARGO_CD_NAMESPACE = "argocd";

export interface InstallOptions {
  /** An image that the repository's Dockerfile has built. */
  readonly image: string;
  /** Where Applications are. The controller runs in the first. Default: `fairlead`. */
  readonly namespaces?: readonly string[];
  /** The only namespaces of its own cluster that it may deploy to. Default: it may do anything there. */
  readonly destinations?: readonly string[];
  /**
   * True includes the CRDs, which replace Argo CD's when they are applied. By default the controller adds those that
   * are absent, unless `destinations` denies it the right. False does neither.
   */
  readonly crds?: boolean;
  /** The sidecars of config management plugins, as `readSidecars` gives them. */
  readonly sidecars?: Sidecars;
  /** The image of Argo CD from which the sidecars get argocd-cmp-server. */
  readonly argocdImage?: string;
  /** False leaves out the server of the web page and the API. */
  readonly server?: boolean;
}

/**
 * The objects that run the controller and the server in a cluster, in the order to apply them. Only the first namespace
 * is among them, and not if it is Argo CD's, so that deleting them takes nothing of others with it.
 */
export function installManifests(options: InstallOptions): KubeObject[] {
  const {
    image,
    namespaces = [],
    destinations,
    crds,
    sidecars,
    server = true,
    argocdImage = DEFAULT_ARGOCD_IMAGE,
  } = options;
  for (const each of [image, argocdImage]) {
    if (!/^[!-~]+$/.test(each))
      throw new FairleadError("input", `${JSON.stringify(each)} is not the name of an image.`);
  }
  const [home = DEFAULT_NAMESPACE, ...others] = checkNamespaces(namespaces);
  const addsCrds = crds === undefined && destinations === undefined;
  const scope = { home, others, destinations: destinations && checkNamespaces(destinations) };
  const flags = [`--namespace=${[home, ...others].join(",")}`];
  const workload = { home, image, flags, plugins: sidecars && { sidecars, argocdImage } };
  return structuredClone([
    ...(home === ARGO_CD_NAMESPACE ? [] : [{ apiVersion: "v1", kind: "Namespace", metadata: { name: home } }]),
    ...(crds ? CRDS : []),
    ...buildAccount(CONTROLLER_COMPONENT.name, CONTROLLER_RIGHTS, scope),
    ...(server ? buildAccount(SERVER_COMPONENT.name, SERVER_RIGHTS, scope) : []),
    ...buildViewerRoles([home, ...others]),
    ...(sidecars?.configMaps ?? []).map((configMap) => moveConfigMap(configMap, home)),
    ...buildWorkload(CONTROLLER_COMPONENT, { ...workload, flags: addsCrds ? [...flags, "--install-crds"] : flags }),
    ...(server ? buildWorkload(SERVER_COMPONENT, workload) : []),
  ]);
}

/** A ConfigMap for the controller's namespace. One that was saved from a cluster loses its identity and its owners. */
function moveConfigMap(configMap: KubeObject, namespace: string): KubeObject {
  return { ...configMap, apiVersion: "v1", metadata: { name: configMap.metadata.name, namespace } };
}

function checkNamespaces(namespaces: readonly string[]): string[] {
  return [...new Set(namespaces)].map((namespace) => validateApp({ name: "any", namespace }).namespace);
}
