/** The sidecars of config management plugins, taken from the manifests that add them to Argo CD's repo-server. */
import { FairleadError } from "../../core/errors.ts";
import {
  type Fields,
  getFields,
  getIn,
  getList,
  getText,
  getTexts,
  isFields,
  toJson,
  withField,
} from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseYaml } from "../../source/parse/manifests.ts";
import { flattenLists } from "../../source/parse/objects.ts";
import { readText } from "../../source/parse/text.ts";

/** Plugins' sidecars as they are written for Argo CD: the parts of a pod's spec, and the plugins' ConfigMaps. */
export interface Sidecars {
  readonly containers: readonly Fields[];
  readonly initContainers?: readonly Fields[];
  readonly volumes?: readonly Fields[];
  readonly imagePullSecrets?: readonly Fields[];
  readonly configMaps?: readonly KubeObject[];
}

/** What the sidecars add to the pod of the controller or the server. */
export interface SidecarParts extends Required<Omit<Sidecars, "configMaps">> {
  /** The main container's mounts of the folders in which they put their sockets. */
  readonly socketMounts: readonly Fields[];
}

export const DEFAULT_ARGOCD_IMAGE = "quay.io/argoproj/argocd:v3.5.1";
/** Where the main container sees a folder for each sidecar. It is short, as a socket's path may have only 107 bytes. */
export const SOCKET_FOLDERS = "/plugins";
/** The user that Argo CD's sidecars run as. Only its owner may connect to a sidecar's socket. */
export const SIDECAR_USER = 999;

const SERVER = "argocd-cmp-server";
const SERVER_MOUNT = { name: "cmp-server", mountPath: "/var/run/argocd" };
const DEFAULT_SOCKET_FOLDER = "/home/argocd/cmp-server/plugins";
/** The containers of Argo CD's own, which a whole repo-server Deployment has too. */
const ARGO_CD_CONTAINERS = ["argocd-repo-server", "repo-server", "copyutil"];

/** Reads the sidecars in files that hold a Deployment, a patch of one or a part of a pod's spec, and ConfigMaps. */
export async function readSidecars(files: readonly string[]): Promise<Sidecars> {
  const specs: unknown[] = [];
  const configMaps: KubeObject[] = [];
  for (const file of files) {
    for (const document of parseYaml(await readText(file), file).flatMap(flattenLists)) {
      const spec = getIn(document, "spec", "template", "spec") ?? document;
      const isPodSpec = ["containers", "initContainers", "volumes"].some((field) => Array.isArray(getIn(spec, field)));
      if (isPodSpec) specs.push(spec);
      else if (isConfigMap(document)) configMaps.push(document);
      else refuse(`${file} may hold only Deployments, the containers and volumes of a pod, and ConfigMaps with names.`);
    }
  }
  const gather = (field: string) => specs.flatMap((spec) => getList(spec, field)).filter(isFields);
  const [containers, initContainers] = [gather("containers"), gather("initContainers")];
  const [volumes, imagePullSecrets] = [gather("volumes"), gather("imagePullSecrets")];
  return { containers, initContainers, volumes, imagePullSecrets, configMaps };
}

function isConfigMap(document: unknown): document is KubeObject {
  return getText(document, "kind") === "ConfigMap" && Boolean(getText(document, "metadata", "name"));
}

/**
 * Fits sidecars to a component's pod. Their volumes get names of their own, so that none can mean one of the
 * component's. `restricted` is the security context of the container that brings argocd-cmp-server.
 */
export function buildSidecarParts(given: Sidecars, argocdImage: string, restricted: object): SidecarParts {
  const isUsers = (container: Fields) => !ARGO_CD_CONTAINERS.includes(getName(container));
  const sidecars = given.containers.filter(isUsers).filter(isSidecar);
  if (sidecars.length === 0) refuse(`No container runs ${SERVER}, or mounts ${SERVER_MOUNT.mountPath}.`);
  const sidecarVolumes = new Set(sidecars.flatMap(getOwnMounts).map(getName));
  // Those that fill a sidecar's volume, as with the plugin's programs.
  const installers = (given.initContainers ?? [])
    .filter(isUsers)
    .filter((container) => getOwnMounts(container).some((mount) => sidecarVolumes.has(getName(mount))));
  for (const container of [...sidecars, ...installers]) checkContainer(container);

  const toSocketVolume = (index: number): string => `cmp-socket-${index + 1}`;
  const used = new Set([...sidecars, ...installers].flatMap(getOwnMounts).map(getName));
  const copy = ["cp", "/usr/local/bin/argocd", `${SERVER_MOUNT.mountPath}/${SERVER}`];
  const copier = { name: "copyutil", image: argocdImage, command: copy, securityContext: restricted };
  return {
    initContainers: [{ ...copier, volumeMounts: [SERVER_MOUNT] }, ...installers.map((each) => withMounts(each, []))],
    containers: sidecars.map((sidecar, index) =>
      withMounts(sidecar, [
        { ...SERVER_MOUNT, readOnly: true },
        { name: toSocketVolume(index), mountPath: getSocketFolder(sidecar) },
      ]),
    ),
    volumes: [
      ...[SERVER_MOUNT.name, ...sidecars.map((_, index) => toSocketVolume(index))].map((name) => ({
        name,
        emptyDir: {},
      })),
      ...[...used].map((name) => withOwnName(findVolume(name, given.volumes ?? []))),
    ],
    socketMounts: sidecars.map((sidecar, index) => ({
      name: toSocketVolume(index),
      mountPath: `${SOCKET_FOLDERS}/${getName(sidecar)}`,
      readOnly: true,
    })),
    imagePullSecrets: [...new Map(given.imagePullSecrets?.map((each) => [getName(each), each])).values()],
  };
}

export function getName(item: unknown): string {
  return getText(item, "name") ?? "";
}

const getMountPath = (mount: unknown): string | undefined => getText(mount, "mountPath")?.replace(/\/$/, "");

function isSidecar(container: Fields): boolean {
  const words = [...getTexts(container, "command"), ...getTexts(container, "args")];
  const folders = getList(container, "volumeMounts").map(getMountPath);
  return words.some((word) => word.includes(SERVER)) || folders.includes(SERVER_MOUNT.mountPath);
}

function checkContainer(container: Fields): void {
  const name = getName(container);
  if (!name || !getText(container, "image"))
    refuse(`The container ${name || "of a plugin"} needs a name and an image.`);
  const user = getIn(container, "securityContext", "runAsUser") ?? SIDECAR_USER;
  if (user !== SIDECAR_USER && isSidecar(container)) {
    refuse(`The sidecar ${name} must run as user ${SIDECAR_USER}, or the controller could not use its socket.`);
  }
}

function getSocketFolder(container: Fields): string {
  const variable = getList(container, "env").find((each) => getName(each) === "ARGOCD_PLUGINSOCKFILEPATH");
  return getText(variable, "value")?.replace(/\/$/, "") || DEFAULT_SOCKET_FOLDER;
}

/** A container's mounts, without the two that Argo CD's pod provides. */
function getOwnMounts(container: Fields): Fields[] {
  const provided = [SERVER_MOUNT.mountPath, getSocketFolder(container)];
  const mounts = getList(container, "volumeMounts").map((mount) => getFields(mount));
  return mounts.filter((mount) => !provided.includes(getMountPath(mount) ?? ""));
}

function withMounts(container: Fields, provided: readonly Fields[]): Fields {
  return withField(container, ["volumeMounts"], [...provided, ...getOwnMounts(container).map(withOwnName)]);
}

function withOwnName(volumeOrMount: Fields): Fields {
  return { ...volumeOrMount, name: `plugin-${getName(volumeOrMount)}` };
}

function findVolume(name: string, volumes: readonly Fields[]): Fields {
  const [volume, ...others] = volumes.filter((each) => getName(each) === name);
  if (!volume) refuse(`A plugin's container mounts the volume ${name}, which is not declared with it.`);
  if (others.some((other) => toJson(other) !== toJson(volume))) refuse(`Two different volumes are called ${name}.`);
  return volume;
}

function refuse(message: string): never {
  throw new FairleadError("input", message);
}
