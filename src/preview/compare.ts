/** Renders, on both sides, the Applications that a change reaches and those that it may clash with. */

import { withDefaultNamespace } from "../check/application.ts";
import type { OfflineRenderRequest, OfflineRenderResult } from "../check/renderer.ts";
import { buildRequest, type RepoScan, toRequestKey } from "../check/scan.ts";
import { toJson } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { type SnapshotContext, takeSnapshot } from "./app-snapshot.ts";
import { type FleetMember, formatOwner, type MemberPair, pairMembers } from "./fleet.ts";
import { createNeighbourTest } from "./neighbours.ts";
import type { AppPair } from "./ownership.ts";
import { isParent } from "./parents.ts";
import { toDefinition } from "./predict.ts";
import { ignoreRandomValues, mentionsRandomFunction, type RandomObject } from "./random.ts";
import type { RepoSide } from "./repo-side.ts";

/** One side, once its Applications have been found. */
export interface ScannedSide {
  readonly files: RepoSide;
  readonly scan: RepoScan;
  readonly context: SnapshotContext;
}

export interface Sides {
  readonly base: ScannedSide;
  readonly head: ScannedSide;
}

/** An Application with what it is rendered from on each side. */
export interface AppRequests {
  readonly member: MemberPair;
  readonly base?: OfflineRenderRequest;
  readonly head?: OfflineRenderRequest;
}

/** The most renders of one side that it takes to tell chance and the clock from a change. */
const MAX_RENDERS = 3;

function listRequests(members: readonly MemberPair[], { head }: Sides): AppRequests[] {
  return members.flatMap((member) => {
    const manifest = member.keepsBase ? member.head?.manifest : undefined;
    const request = manifest ? buildRequest(manifest, head.scan.settings) : member.head?.request;
    return member.kind === "Application" ? { member, base: member.base?.request, head: request } : [];
  });
}

async function hasNewSources({ member, base, head }: AppRequests, sides: Sides): Promise<boolean> {
  if (!member.base || !member.head) return true;
  if (!base || !head) return base !== head;
  return (
    toRequestKey({ ...base, rules: undefined }) !== toRequestKey({ ...head, rules: undefined }) ||
    sides.head.files.isReached(head)
  );
}

/** Whether the Application itself, its owner, or what its project and the settings allow it has changed. */
function hasNewDefinition({ member, base, head }: AppRequests): boolean {
  const describe = (side: FleetMember | undefined) =>
    toJson(
      side?.manifest && [toDefinition({ application: withDefaultNamespace(side.manifest, "") }), formatOwner(side)],
    );
  return base?.rules?.digest !== head?.rules?.digest || describe(member.base) !== describe(member.head);
}

async function mayBeRandom(request: OfflineRenderRequest, files: RepoSide): Promise<boolean> {
  const inputs = await files.listInputs(request);
  if (mentionsRandomFunction(toJson(request.sources))) return true;
  return (await files.texts.hasOpaque(inputs)) || files.texts.some(inputs.paths, mentionsRandomFunction);
}

interface RenderedPair {
  readonly base?: OfflineRenderResult;
  readonly head?: OfflineRenderResult;
  readonly random?: readonly RandomObject[];
  readonly maskedTexts?: AppPair["maskedTexts"];
}

/** Renders both sides. Where they differ and chance may be why, it renders them again until that is known. */
async function renderBothSides({ base, head }: AppRequests, sides: Sides): Promise<RenderedPair> {
  const [before, after] = await Promise.all([
    base && sides.base.files.render(base),
    head && sides.head.files.render(head),
  ]);
  const plain = { base: before, head: after };
  if (!base || !head || !before?.output || !after?.output) return plain;
  const renders = { base: [before.output.manifests], head: [after.output.manifests] };
  const toText = ([manifests = []]: (readonly Manifest[])[]): string => toJson(manifests.map(({ object }) => object));
  if (before === after || toText(renders.base) === toText(renders.head)) return plain;
  if (!(await mayBeRandom(base, sides.base.files)) || !(await mayBeRandom(head, sides.head.files))) return plain;
  for (;;) {
    const again = await Promise.all([sides.base.files.renderUncached(base), sides.head.files.renderUncached(head)]);
    if (!again[0].output || !again[1].output) return plain;
    renders.base.push(again[0].output.manifests);
    renders.head.push(again[1].output.manifests);
    const { manifests, random, maskedTexts, isInDoubt } = ignoreRandomValues(renders.base, renders.head);
    if (isInDoubt && renders.head.length < MAX_RENDERS) continue;
    return {
      base: before,
      head: { output: { ...after.output, manifests } },
      random,
      maskedTexts,
    };
  }
}

async function renderPair(requests: AppRequests, sides: Sides, isNew: boolean): Promise<AppPair> {
  const { member } = requests;
  const renders = await renderBothSides(requests, sides);
  const action = member.base ? "upgrade" : "install";
  const describe = (side: "base" | "head") => {
    const manifest = member[side]?.manifest;
    return manifest && takeSnapshot(manifest, renders[side], action, sides[side].context);
  };
  return {
    member,
    name: member.name,
    base: describe("base"),
    head: describe("head"),
    hasNewSources: isNew,
    hasNewDefinition: hasNewDefinition(requests),
    random: renders.random ?? [],
    maskedTexts: renders.maskedTexts ?? new Map(),
  };
}

/** The rendered apps, each with its requests. The others cost no render. */
async function renderAffected(all: readonly AppRequests[], sides: Sides): Promise<Map<AppPair, AppRequests>> {
  const rendered = new Map<AppPair, AppRequests>();
  const others: AppRequests[] = [];
  await Promise.all(
    all.map(async (requests) => {
      const isNew = await hasNewSources(requests, sides);
      if (isNew || hasNewDefinition(requests)) rendered.set(await renderPair(requests, sides, isNew), requests);
      else others.push(requests);
    }),
  );
  const isNeighbour = createNeighbourTest([...rendered.keys()], sides.head.files);
  await Promise.all(
    others.map(async (requests) => {
      if (requests.head && (await isNeighbour?.(requests.head)))
        rendered.set(await renderPair(requests, sides, false), requests);
    }),
  );
  // The order in which renders end must not show in a report.
  const places = new Map(all.map((requests, index) => [requests, index]));
  return new Map([...rendered].sort(([, a], [, b]) => (places.get(a) ?? 0) - (places.get(b) ?? 0)));
}

/** The apps that have turned out to be parents, and that the scan of a side did not render. */
function listMissedParents(rendered: ReadonlyMap<AppPair, AppRequests>, sides: Sides): string[] {
  return (["base", "head"] as const).flatMap((side) => {
    const skipped = new Set(sides[side].scan.apps.flatMap((each) => (each.rendered ? [] : each.request?.name)));
    return [...rendered].flatMap(([app, requests]) => {
      const name = requests[side]?.name;
      return name !== undefined && skipped.has(name) && isParent(app[side]?.rendered) ? name : [];
    });
  });
}

/** Scans both sides and renders what the change affects, and again for as long as that shows more apps of apps. */
export async function renderFleet(scan: (parents: ReadonlySet<string>) => Promise<Sides>) {
  for (const parents = new Set<string>(); ; ) {
    const sides = await scan(parents);
    const unread = new Set(sides.head.scan.findings.flatMap(({ origin }) => origin?.file ?? []));
    const members = pairMembers(sides.base.scan, sides.head.scan, unread);
    const requests = listRequests(members, sides);
    const rendered = await renderAffected(requests, sides);
    const missed = listMissedParents(rendered, sides).filter((name) => !parents.has(name));
    if (missed.length === 0) return { sides, members, requests, rendered };
    for (const name of missed) parents.add(name);
  }
}
