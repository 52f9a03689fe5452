/** Follows a repository from its files to every Application that they lead to. */
import { posix } from "node:path";
import type { Application } from "../application/application.ts";
import { sourcesIn } from "../application/currency.ts";
import { APPLICATIONS } from "../application/names.ts";
import { findPatches } from "../application/observed.ts";
import type { World } from "../appset/world.ts";
import { apiVersionOf } from "../resource/identity.ts";
import { digestOf, textAt } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { isWithin } from "../source/render/place.ts";
import type { Source } from "../source/render/source.ts";
import { withoutNulls } from "../source/validation.ts";
import { type Addresses, addressesOf } from "./addresses.ts";
import { flawsOfSources } from "./assess.ts";
import { overlaid } from "./census.ts";
import { discover } from "./discovery.ts";
import { type Expanded, expand, OfflineError, remoteTrees } from "./expand.ts";
import type { Order, Output, Renderer, Rendering } from "./renderer.ts";
import type { Finding } from "./report.ts";
import { type Settings, settingsOf } from "./settings.ts";
import { inRole, nameOf } from "./subjects.ts";
import type { WorkTree } from "./work-tree.ts";

export interface Means {
  readonly work: WorkTree;
  readonly renderer: Renderer;
  readonly given: readonly Manifest[];
  readonly repoURLs: readonly string[];
  readonly mayFetch: boolean;
  readonly signal: AbortSignal;
}

export interface Surveyed {
  readonly app: Manifest;
  readonly set?: Manifest;
  readonly rendering?: Rendering;
}

export interface Survey {
  readonly subjects: readonly Manifest[];
  readonly settings: Settings;
  readonly addresses: Addresses;
  readonly sets: readonly Expanded[];
  readonly apps: readonly Surveyed[];
  readonly findings: readonly Finding[];
}

/** How deep apps of apps are followed. A chart can make a new child for ever. */
const GENERATIONS = 10;

/** The others let a kustomization run programs, which reading a repository must not. */
const HARMLESS_FLAGS = /--enable-helm(?:=\w+)?(?!\S)|--load[-_]restrictor[= ]\w+/g;

const isOutput = (rendering: Rendering | undefined): rendering is Output => Boolean(rendering && "read" in rendering);

export async function survey(means: Means): Promise<Survey> {
  const { work, given, repoURLs, signal } = means;
  const discovery = await discover(work, signal);
  const isInScope = ({ origin }: Manifest): boolean => isWithin(work.scope, origin.file);
  const folders = [...discovery.kustomizations, ...discovery.charts].filter((each) => isWithin(work.scope, each));
  const first = await settingsOf(discovery.written, given);
  const tops = await Promise.all(
    folders.map(async (folder) => ({ folder, made: await renderTop(folder, first, means) })),
  );
  const outside = new Set(inRole(discovery.written, "application", "set").filter((each) => !isInScope(each)));
  const written = discovery.written.filter((each) => !outside.has(each));
  const base = overlaid(written, tops.map(({ made }) => made).filter(isOutput));
  const addresses = addressesOf(work, repoURLs, inRole([...base, ...outside], "application", "set"));

  const { isSettled, ...found } = await descend(base, addresses, means);
  const used = new Set(found.apps.flatMap(({ app }) => sourcesOf(app).map(({ path }) => posix.join(path ?? "", "."))));
  const findings = [
    ...discovery.unread.filter(({ origin }) => isWithin(work.scope, origin?.file ?? "")),
    ...inRole(found.subjects, "stray")
      .filter(isInScope)
      .map(({ object, origin }): Finding => {
        const meant = `${apiVersionOf(APPLICATIONS)} has Application, ApplicationSet and AppProject`;
        return { type: "broken", origin, message: `There is no ${object.apiVersion} ${object.kind}: ${meant}.` };
      }),
    // An app that has the folder for its source tells of the same failure.
    ...tops.flatMap(({ folder, made }) =>
      isOutput(made) || used.has(folder) ? [] : failureOfTop(folder, made.failure, discovery.charts.includes(folder)),
    ),
  ];
  if (!isSettled) findings.push({ type: "broken", message: `Apps of apps go deeper than ${GENERATIONS} levels.` });
  return { ...found, addresses, findings };
}

/** Expands and renders what is known, until that shows nothing new. */
async function descend(base: readonly Manifest[], { isOwn }: Addresses, means: Means) {
  const { work, renderer, given, mayFetch, signal } = means;
  const remote = remoteTrees(signal);
  const tree: World["tree"] = async (revision) => {
    if (isOwn(revision.repoURL)) return work.tree;
    if (mayFetch) return remote(revision);
    throw new OfflineError(revision.repoURL);
  };
  const contentOf = (all: readonly Manifest[]): string => digestOf(all.map(({ object }) => digestOf(object)).sort());
  for (let subjects = base, generation = 1; ; generation++) {
    const settings = await settingsOf(subjects, given);
    const sets = await Promise.all(inRole(subjects, "set").map((set) => expand(set, { ...settings.world, tree })));
    const members: Surveyed[] = [
      ...inRole(subjects, "application").map((app) => ({ app })),
      ...sets.flatMap(({ set, applications = [] }) => applications.map((app) => ({ app, set }))),
    ];
    const apps = await Promise.all(
      members.map(async (member) => {
        const order = orderFor(member.app, settings);
        return { ...member, rendering: order && (await renderer.render(order, isOwn)) };
      }),
    );
    const next = overlaid(base, apps.map(({ rendering }) => rendering).filter(isOutput));
    const isSettled = contentOf(next) === contentOf(subjects);
    if (isSettled || generation > GENERATIONS) return { subjects, settings, sets, apps, isSettled };
    subjects = next;
  }
}

function sourcesOf(app: Manifest): readonly Source[] {
  if (flawsOfSources(app).length > 0) return [];
  const { source, sources } = withoutNulls(app.object.spec ?? {}) as Application["spec"];
  return sourcesIn({ source, sources: Array.isArray(sources) ? sources : [] });
}

function buildOptionsOf({ policy }: Settings): string[] {
  return (policy.config.kustomizeBuildOptions.join(" ").match(HARMLESS_FLAGS) ?? []).flatMap((flag) => flag.split(" "));
}

function orderFor(app: Manifest, settings: Settings): Order | undefined {
  const sources = sourcesOf(app);
  if (sources.length === 0) return undefined;
  return {
    name: nameOf(app),
    namespace: textAt(app.object, "spec", "destination", "namespace") ?? "",
    project: textAt(app.object, "spec", "project") || "default",
    sources,
    patches: findPatches(app.object),
    kustomizeBuildOptions: buildOptionsOf(settings),
  };
}

/** As someone would by hand, to start a cluster off. */
function renderTop(path: string, settings: Settings, { work, renderer }: Means): Promise<Rendering> {
  const sources = [{ repoURL: `file://${encodeURI(work.root)}`, path }];
  const order = { name: "bootstrap", namespace: "argocd", project: "default", sources };
  return renderer.render({ ...order, kustomizeBuildOptions: buildOptionsOf(settings) }, () => true);
}

function failureOfTop(folder: string, { type, message }: Finding, isChart: boolean): Finding {
  const origin = { file: folder };
  return isChart
    ? { type, origin, message: `The Applications of this chart are not checked. ${message}` }
    : {
        type: "note",
        origin,
        message: `Its Applications are checked without this kustomization's changes. ${message}`,
      };
}
