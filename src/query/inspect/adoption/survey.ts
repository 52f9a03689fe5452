/** Reads what the plan of a move rests on. It writes nothing. */
import type { AdoptionSubject } from "../../../argo/adoption/adoption.ts";
import { buildCopy, pickDeclared } from "../../../argo/adoption/copies.ts";
import type { Trial } from "../../../argo/adoption/first-sync.ts";
import { type AdoptionState, findMoves, formatSubject, type Move } from "../../../argo/adoption/moves.ts";
import { type AdoptionSurvey, predictCopy } from "../../../argo/adoption/plan.ts";
import { APPLICATION_SETS, APPLICATIONS, REPLICA_LABEL, REPLICA_NAMESPACES } from "../../../argo/api/names.ts";
import { type FleetObject, isApplication } from "../../../argo/handover/member.ts";
import { SETTINGS_SELECTORS, type SettingsName } from "../../../argo/settings/selectors.ts";
import { isEmpty, withField } from "../../../core/json.ts";
import { Limiter } from "../../../core/limiter.ts";
import { ignoreForbidden } from "../../../kube/cache/snapshot.ts";
import type { Cluster, Endpoint } from "../../../kube/cluster.ts";
import { LEASES } from "../../../kube/endpoints.ts";
import { ApiError, hasStatus } from "../../../kube/errors.ts";
import { listApplications } from "../../applications.ts";
import { getLeaseEnd } from "../../view/liveness.ts";
import type { UserConnection } from "../destinations.ts";
import { ApplicationInspector, getControllerNamespace } from "../inspector.ts";
import { readSettings, readSettingsObjects } from "../settings.ts";
import { tryApplication, trySet } from "./trials.ts";

/** How many Applications are rendered at once. */
const AT_ONCE = 4;

export interface AdoptionRequest extends Pick<AdoptionState, "root" | "from" | "namespace"> {
  readonly signal: AbortSignal;
}

export function getEndpoint({ kind }: AdoptionSubject): Endpoint {
  return kind === "Application" ? APPLICATIONS : APPLICATION_SETS;
}

async function listObjects(cluster: Cluster, namespace: string, signal: AbortSignal): Promise<FleetObject[]> {
  // The sets come first, so that the Applications are no older than a set that shows its hold to have been seen.
  const sets = await cluster.list({ api: APPLICATION_SETS, namespace }, { signal }).then(
    ({ items }) => items as FleetObject[],
    (error: unknown) => (hasStatus(error, 404) ? [] : Promise.reject(error)),
  );
  return [...sets, ...(await listApplications(cluster, { namespace, signal }))];
}

/** Reads the Applications and sets of both namespaces. */
export async function readObjects(cluster: Cluster, { from, namespace, signal }: AdoptionRequest) {
  const [originals, copies] = await Promise.all([
    listObjects(cluster, from, signal),
    listObjects(cluster, namespace, signal),
  ]);
  return { originals, copies };
}

/** For each namespace that a running replica serves, the one with its settings. */
async function findServed(
  cluster: Cluster,
  { from, namespace, signal }: AdoptionRequest,
): Promise<Map<string, string>> {
  const list = async (where?: string) =>
    (await cluster.list({ api: LEASES, namespace: where, labelSelector: REPLICA_LABEL }, { signal })).items;
  const leases = (await ignoreForbidden(list())) ?? (await Promise.all([from, namespace].map(list))).flat();
  const running = leases.filter((each) => getLeaseEnd(each) > cluster.now());
  return new Map(
    running.flatMap(({ metadata: { namespace: home = "", annotations } }) =>
      (annotations?.[REPLICA_NAMESPACES] ?? home).split(",").map((each) => [each, home] as const),
    ),
  );
}

/** Whether this is the way back. Nothing shows that Argo CD runs, so its settings must be there, and Fairlead's mark not. */
async function isMovingToArgoCd(cluster: Cluster, served: ReadonlyMap<string, string>, request: AdoptionRequest) {
  const { from, namespace, signal } = request;
  const has = async (name: SettingsName, where: string): Promise<boolean> =>
    Boolean((await readSettingsObjects(cluster, SETTINGS_SELECTORS[name], where, signal))?.length);
  if (served.has(namespace) || !(served.has(from) || (await has("installation", from)))) return false;
  return (await has("config", namespace)) && !(await has("installation", namespace));
}

async function findMissingConfigMaps(cluster: Cluster, homes: readonly string[], signal: AbortSignal) {
  const { config, parameters, notifications } = SETTINGS_SELECTORS;
  const missing = [config, parameters, notifications].map(async (selector) => {
    const [was, is] = await Promise.all(homes.map((each) => readSettingsObjects(cluster, selector, each, signal)));
    return was?.some(({ data }) => !isEmpty(data)) && is?.length === 0 ? [selector.name] : [];
  });
  return (await Promise.all(missing)).flat();
}

/** Tries the root's writes by dry runs, so that a missing right or a policy stops the move before it has begun. */
async function findRefusedWrites(cluster: Cluster, move: Move | undefined, state: AdoptionState, signal: AbortSignal) {
  if (!move?.original) return [];
  const { original, name } = move;
  const [api, options] = [getEndpoint(move), { dryRun: true, onWarning: () => {}, signal }];
  const copy = pickDeclared(buildCopy(move, original, state), original);
  const tries = [
    cluster.create(api, copy, options),
    cluster.update(api, withField(copy, ["metadata", "resourceVersion"], original.metadata.resourceVersion), options),
    cluster.update(api, original, options),
    cluster.delete({ api, namespace: state.from, name }, options),
  ];
  const toRefusal = (error: unknown): string[] => {
    if (!(error instanceof ApiError)) throw error;
    return [404, 409].includes(error.status) ? [] : [error.message];
  };
  return (await Promise.all(tries.map((each) => each.then(() => [], toRefusal)))).flat();
}

export async function surveyAdoption(
  user: UserConnection,
  request: AdoptionRequest,
): Promise<{ state: AdoptionState; survey: AdoptionSurvey }> {
  const { cluster } = user;
  const { root, from, namespace, signal } = request;
  const [objects, served] = await Promise.all([readObjects(cluster, request), findServed(cluster, request)]);
  const controller = (await isMovingToArgoCd(cluster, served, request)) ? "Argo CD" : "Fairlead";
  const state: AdoptionState = { ...objects, root, from, namespace, controller, server: cluster.server };
  const moves = findMoves(state);

  const sample = moves.flatMap(({ original }) => (original && isApplication(original) ? original : []))[0];
  const [oldHome, home] = [sample ? getControllerNamespace(sample) : from, served.get(namespace) ?? namespace];
  const [before, after, missingConfigMaps, refusedWrites] = await Promise.all([
    readSettings(cluster, oldHome, signal),
    readSettings(cluster, home, signal),
    findMissingConfigMaps(cluster, [oldHome, home], signal),
    findRefusedWrites(cluster, moves[0], state, signal),
  ]);

  // The way back is tried under the app's present name, which its stamps and its record have.
  const isBack = controller === "Argo CD";
  const inspector = new ApplicationInspector(user, { namespace: home, settings: after, signal });
  const trials = new Map<string, Trial>();
  const limiter = new Limiter(AT_ONCE);
  const tryMove = async (move: Move): Promise<void> => {
    const copy = predictCopy(move, state);
    if (!copy) return;
    const trial = isApplication(copy)
      ? tryApplication(inspector, copy, isBack ? from : undefined, signal)
      : trySet(copy, after.snapshot, signal);
    trials.set(formatSubject(move), await trial);
  };
  await Promise.all(moves.map((move) => limiter.add(() => tryMove(move)))).finally(() => inspector.close());

  const isWhole = before.denied.size + after.denied.size === 0;
  const settings = isWhole ? { before: before.snapshot, after: after.snapshot, missingConfigMaps } : undefined;
  const isServed = { from: served.has(from), namespace: served.has(namespace) };
  return { state, survey: { isServed, settings, trials, refusedWrites } };
}
