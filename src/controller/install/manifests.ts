import { CONTROLLER, DEFAULT_NAMESPACE } from "../../application/names.ts";
import { checkApp } from "../../resource/app.ts";
import { FairleadError } from "../../resource/errors.ts";
import type { KubeObject } from "../../resource/object.ts";
import { CRDS } from "../crds.ts";
import { rightsOf } from "./rbac.ts";
import { workloadOf } from "./workload.ts";

export interface InstallOptions {
  /** One that the repository's Dockerfile has built. */
  readonly image: string;
  /** Where Applications are. The controller runs in the first. Default: `fairlead`. */
  readonly namespaces?: readonly string[];
  /** The only namespaces of its own cluster that it may deploy to. Default: it may do anything there. */
  readonly destinations?: readonly string[];
  /** False leaves them out, as applying them would replace Argo CD's. Default true. */
  readonly crds?: boolean;
}

/**
 * The objects that run the controller in a cluster, in the order to apply them. Only the first namespace is among them,
 * so that deleting them takes no other with it.
 */
export function installManifests({ image, namespaces = [], destinations, crds = true }: InstallOptions): KubeObject[] {
  if (!/^[!-~]+$/.test(image))
    throw new FairleadError("input", `${JSON.stringify(image)} is not the name of an image.`);
  const [home = DEFAULT_NAMESPACE, ...others] = checked(namespaces);
  return structuredClone([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: home } },
    ...(crds ? CRDS : []),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: CONTROLLER, namespace: home } },
    ...rightsOf(home, others, destinations && checked(destinations)),
    ...workloadOf(home, others, image),
  ]);
}

function checked(namespaces: readonly string[]): string[] {
  return [...new Set(namespaces)].map((namespace) => checkApp({ name: "any", namespace }).namespace);
}
