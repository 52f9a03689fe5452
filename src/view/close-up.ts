import { ifAllowed, survey } from "../observe/survey.ts";
import { fitToShow } from "../plan/difference.ts";
import { discreet } from "../plan/discretion.ts";
import { chainOf } from "../plan/stuck.ts";
import { SECRETS } from "../record/parts.ts";
import { APP_LABEL } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { keyOf, kindKey, type ObjectRef } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { referencesOf } from "../resource/references.ts";
import { withoutCredentials } from "../source/render/url.ts";
import { diff } from "../sync/diff.ts";
import { patchOf } from "../text/patch.ts";
import { yamlOf } from "../text/yaml.ts";
import { type Dossier, NotFound } from "./dossier.ts";
import type { CloseUp, Node, Part } from "./model.ts";
import type { Sitting } from "./picture.ts";
import { eventsOf, logOf, podOf } from "./traces.ts";

const MOST_LINES = 5000;

type Redact = (text: string) => string;

function partOf(title: string, lines: readonly string[], redact: Redact): Part<string> {
  const rest = lines.length > MOST_LINES ? [`… and ${lines.length - MOST_LINES} more lines`] : [];
  return { title, lines: [...lines.slice(0, MOST_LINES).map(redact), ...rest] };
}

async function read(
  { site, catalog }: Dossier,
  refs: readonly ObjectRef[],
  signal: AbortSignal,
): Promise<readonly KubeObject[]> {
  const wanted = refs.map((ref) => ({ ref, essential: false }));
  const labelSelector = `${APP_LABEL}=${site.app.name}`;
  return (await survey(wanted, { cluster: site.cluster, catalog, labelSelector, signal })).objects;
}

/** Hides the values of the app's Secrets, and of those that these objects read. It rejects rather than do less. */
async function redactorOf(
  { dossier, picture }: Sitting,
  objects: readonly KubeObject[],
  signal: AbortSignal,
): Promise<Redact> {
  const isSecret = (ref: ObjectRef): boolean => kindKey(ref) === "Secret";
  const used = objects.flatMap(referencesOf).flatMap(({ to }) => (isSecret(to) ? to : []));
  const { cluster } = dossier.site;
  const found = await Promise.all(used.map((ref) => ifAllowed(cluster.get({ ...ref, api: SECRETS }, { signal }))));
  const own =
    dossier.revision?.declared.map(({ object }) => object) ??
    (await read(dossier, picture.nodes.map(({ ref }) => ref).filter(isSecret), signal));
  const redact = redactorFor([...objects, ...own, ...found.flatMap((each) => each ?? [])]);
  return (text) => withoutCredentials(redact(text));
}

async function diffOf(
  { site, revision, application }: Dossier,
  node: Node,
  redact: Redact,
  signal: AbortSignal,
): Promise<Part<string>> {
  if (node.outside) return { lack: "The app does not declare it." };
  if (node.hook) return { lack: "A hook is made anew by each sync, and is not compared." };
  if (!revision) return { lack: "Its manifests are only in the repository, which this page does not read." };
  try {
    const only = (ref: ObjectRef): boolean => keyOf(ref) === node.key;
    const differences = await diff(site, { ...revision.order, signal, discreet: true, ...{ only } }, () => {});
    const difference = differences.find(({ ref }) => only(ref));
    if (difference) return partOf("From the cluster (−) to the last sync's manifest (+)", patchOf(difference), redact);
    const since = application && node.differs ? " Its source has changed since, which this page does not read." : "";
    return { lack: `It is as the last sync's manifest says.${since}` };
  } catch (error) {
    if (!(error instanceof FairleadError) || error.code === "unreachable") throw error;
    return { lack: redact(`It cannot be compared. ${error.message}`) };
  }
}

/** Only of an object that is in the app's picture. */
export async function closeUp(sitting: Sitting, key: string, signal: AbortSignal): Promise<CloseUp> {
  const { dossier, explanation, picture } = sitting;
  const node = picture.nodes.find((each) => each.key === key);
  if (!node) throw new NotFound("That object is no longer part of this app.");
  const verdicts = [
    ...explanation.objects.map(({ verdict }) => verdict),
    ...picture.troubles.flatMap(({ verdict }) => chainOf(verdict)),
  ];
  const verdict = verdicts.find(({ subject }) => keyOf(subject) === key);
  const { cluster } = dossier.site;
  const [live] = await read(dossier, [node.ref], signal);
  const awaited = verdict && chainOf(verdict).find(({ subject }) => kindKey(subject) === "Pod")?.subject.name;
  const pod = live && (await podOf(live, awaited, { cluster, signal }));
  const involved = [...new Set([live, pod])].flatMap((each) => each ?? []);
  const redact = await redactorOf(sitting, involved, signal);
  const means = { cluster, signal, redact };
  const [events, log, difference] = await Promise.all([
    eventsOf(involved, means),
    logOf(pod, means),
    diffOf(dossier, node, redact, signal),
  ]);
  const shown = live ?? dossier.revision?.declared.find((each) => each.key === key)?.object;
  const manifest = shown
    ? partOf(
        live ? "As it is in the cluster" : "As it is declared",
        yamlOf(discreet(fitToShow(shown), redact))
          .trimEnd()
          .split("\n"),
        redact,
      )
    : { lack: "It does not exist, or you may not read it." };
  return { node, verdict, events, log, manifest, diff: difference };
}
