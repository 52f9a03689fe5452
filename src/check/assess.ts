/** What Fairlead would make of one Application, and what Argo CD does. Pure. */

import type { Application } from "../application/application.ts";
import { type Brief, briefOf } from "../controller/app/brief.ts";
import { checkSpec } from "../controller/app/spec.ts";
import type { Address, CharterFor } from "../controller/settings/settings.ts";
import { pitfallsOf, type Surroundings } from "../plan/argo/pitfalls.ts";
import { declare } from "../plan/declared.ts";
import { excluderOf, objectionTo, withoutExcluded } from "../plan/exclusions.ts";
import { optionNotices } from "../plan/hazards.ts";
import { selectHelmHooks } from "../plan/helm-hooks.ts";
import { BUILT_IN_KINDS } from "../plan/offline.ts";
import { planSync } from "../plan/planner.ts";
import { FairleadError } from "../resource/errors.ts";
import { at, listAt, type Path } from "../resource/json.ts";
import { type Manifest, originOf } from "../resource/object.ts";
import { isSharedCrd } from "../resource/release.ts";
import { BLIND } from "../resource/view.ts";
import { formatPath } from "../source/objects.ts";
import { flawsOfSource } from "../source/render/schema.ts";
import type { Output, Rendering } from "./renderer.ts";
import type { Checked, Finding } from "./report.ts";
import type { Rivalry } from "./rivalry.ts";
import { trespassesOf } from "./trespass.ts";

export interface Circumstances extends Surroundings {
  /** The namespace of an Application that names none. */
  readonly home: string;
  readonly rivalry: Rivalry;
  readonly charterFor: CharterFor<Address>;
}

const NOTIFICATIONS = "notifications.argoproj.io/subscri";

export function verdictOf(findings: readonly Finding[]): Checked["verdict"] {
  const has = (type: Finding["type"]): boolean => findings.some((each) => each.type === type);
  if (has("unsupported")) return "unsupported";
  return has("broken") || has("needs-network") ? "not-rendered" : "works";
}

/** The fields of its sources that would keep it from being rendered. */
export function flawsOfSources(app: Manifest): Finding[] {
  const several = listAt(app.object, "spec", "sources").map((_, index) => ["spec", "sources", index]);
  return (several.length > 0 ? several : [["spec", "source"]]).flatMap((base: Path) =>
    flawsOfSource(at(app.object, ...base) ?? {}).map(({ path, problem }) => ({
      type: "unsupported" as const,
      message: `${formatPath([...base, ...path])} ${problem}.`,
      origin: originOf(app, [...base, ...path]),
    })),
  );
}

/** `rendering` is undefined if it has no sources that could be tried. */
export function assess(app: Manifest, rendering: Rendering | undefined, circumstances: Circumstances): Finding[] {
  const findings = [...flawsOfSources(app), ...subscriptionsOf(app)];
  if (rendering && "failure" in rendering) findings.push({ ...rendering.failure, origin: originOf(app, ["spec"]) });
  try {
    findings.push(...idleFieldsOf(app));
    const { metadata } = app.object;
    const application = {
      ...app.object,
      metadata: { ...metadata, namespace: metadata.namespace || circumstances.home },
    };
    const brief = briefOf(application as Application, circumstances);
    const options = optionNotices(brief.options.syncOptions ?? [], []);
    const origin = originOf(app, ["spec", "syncPolicy", "syncOptions"]);
    findings.push(...options.map(({ message }): Finding => ({ type: "note", message, origin })));
    if (rendering && "manifests" in rendering) findings.push(...findingsIn(rendering, brief, circumstances));
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    findings.push({ type: "unsupported", message: error.message, origin: app.origin });
  }
  return findings;
}

function subscriptionsOf(app: Manifest): Finding[] {
  const key = Object.keys(app.object.metadata.annotations ?? {}).find((each) => each.startsWith(NOTIFICATIONS));
  if (key === undefined) return [];
  const message = `It subscribes to notifications with ${key}, and Fairlead sends none.`;
  return [{ type: "unsupported", message, origin: originOf(app, ["metadata", "annotations", key]) }];
}

/** Of the fields that Fairlead does not know, Argo CD knows only the hydrator. */
function idleFieldsOf(app: Manifest): Finding[] {
  return checkSpec(app.object.spec).unsupported.map((field) => {
    const origin = originOf(app, field.split("."));
    return field === "spec.sourceHydrator"
      ? { type: "unsupported", message: `${field} is not supported.`, origin }
      : { type: "note", message: `${field} is no field of an Application, and has no effect.`, origin };
  });
}

function findingsIn({ manifests, repeated }: Output, brief: Brief<Address>, circumstances: Circumstances): Finding[] {
  const { app, options, charter } = brief;
  const { syncOptions } = options;
  const all = declare(manifests, app.namespace, BUILT_IN_KINDS, syncOptions);
  const excluder = excluderOf(options, charter.target.server);
  const declared = withoutExcluded(all, excluder);
  const objection = objectionTo(declared, excluder);
  const findings: Finding[] = [
    ...(objection ? [{ type: "unsupported" as const, message: objection }] : []),
    ...trespassesOf(declared, brief),
    ...(options.adopt
      ? []
      : circumstances.rivalry(
          app.application?.name ?? app.name,
          charter.target.server,
          declared.filter((each) => !isSharedCrd(each)),
        )),
    ...pitfallsOf(all, circumstances).map((pitfall) => ({ type: "hazard" as const, ...pitfall })),
    ...repeated.map((message) => ({ type: "note" as const, message })),
    ...optionNotices([], all).map(({ message, origin }) => ({ type: "note" as const, message, origin })),
  ];
  try {
    planSync({
      app,
      declared: selectHelmHooks(declared, () => "install"),
      syncOptions,
      view: BLIND,
      leavers: [],
      strictOrder: false,
    });
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    // An app that runs already has what it needs, and is not held up by this.
    const message = error.message.replace(/.*/, "In an empty cluster, Fairlead would refuse this order as a deadlock:");
    findings.push({ type: "hazard", hazard: "late-prerequisite", message });
  }
  return findings;
}
