import type { Application } from "../application/application.ts";
import { CONFIG_MAP } from "../controller/settings/config.ts";
import { compareText } from "../plan/node.ts";
import { FairleadError } from "../resource/errors.ts";
import { formatOrigin, type Manifest } from "../resource/object.ts";
import { type Redact, redactMessages, redactorFor } from "../resource/redact.ts";
import { withoutCredentials } from "../source/render/url.ts";
import { assess, type Circumstances, verdictOf } from "./assess.ts";
import type { CheckOptions } from "./options.ts";
import { Renderer, type Rendering } from "./renderer.ts";
import type { Checked, CheckReport, Finding } from "./report.ts";
import { newRivalry } from "./rivalry.ts";
import { charterAssuming, readGiven } from "./settings.ts";
import { inRole, nameOf } from "./subjects.ts";
import { type Survey, survey } from "./survey.ts";
import { openWorkTree } from "./work-tree.ts";

export async function checkRepository(path: string, options: CheckOptions): Promise<CheckReport> {
  const { repoURLs = [], fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const [work, given] = await Promise.all([openWorkTree(path, signal), readGiven(options.config)]);
  const renderer = new Renderer(work, { mayFetch, signal });
  const found = await survey({ work, renderer, given, repoURLs, mayFetch, signal }).finally(() => renderer.close());
  if (found.apps.length + found.sets.length + found.findings.length > 0) {
    const secrets = [...given, ...found.subjects].map(({ object }) => object);
    return redactMessages(reportOn(found, given), redactorFor(secrets));
  }
  throw new FairleadError(
    "input",
    `${path} holds no Application and no ApplicationSet. Give the folder of their manifests, or the whole repository.`,
  );
}

function reportOn(found: Survey, given: readonly Manifest[]): CheckReport {
  const { settings, subjects, addresses } = found;
  const assumed = new Set<string>();
  const idle = new Set<string>();
  const charterFor = charterAssuming(settings, (assumption) => assumed.add(assumption));
  const circumstances: Circumstances = {
    home: settings.home ?? "argocd",
    rivalry: newRivalry(),
    healthCheck: settings.policy.config.healthCheck,
    storageClasses: inRole([...subjects, ...given], "class").map(({ object }) => object),
    charterFor(application: Application) {
      const charter = charterFor(application);
      // What a project or a Secret asks for in vain is told once, and not for each of its apps.
      for (const message of charter.unsupported) if (!settings.policy.unsupported.includes(message)) idle.add(message);
      return charter;
    },
  };
  const applications = found.apps.map(({ app, set, rendering }) => ({
    ...checked(app, redactMessages(assess(app, rendering, circumstances), redactorOf(rendering))),
    ...(set && { applicationSet: nameOf(set) }),
    ...(rendering && "manifests" in rendering && { objects: rendering.manifests.length }),
  }));
  const applicationSets = found.sets.map(({ set, findings, applications }) => ({
    ...checked(set, findings),
    ...(applications && { applications: applications.length }),
  }));
  const holders = inRole([...given, ...subjects], "project", "secret");
  const unheeded = [...idle].map((message): Finding => {
    const holder = holders.find((each) =>
      message.includes(`${each.object.kind === "Secret" ? "Secret" : "project"} ${nameOf(each)} `),
    );
    return { type: "unsupported", message, origin: holder?.origin };
  });
  return {
    version: 1,
    applications: applications.sort(byName),
    applicationSets: applicationSets.sort(byName),
    projects: [...new Set(settings.projects.map(({ name }) => name))].sort(),
    findings: [...found.findings, ...settings.findings, ...unheeded].map(fitToShow),
    assumptions: [
      ...(addresses.guessed ? [`${addresses.guessed} is this repository, since its paths are here.`] : []),
      "Every revision of this repository is as the files are now.",
      settings.configFiles.length > 0
        ? `${CONFIG_MAP} is as in ${settings.configFiles.join(" and ")}.`
        : `${CONFIG_MAP} is empty, since none was found.`,
      ...[...assumed].sort(),
    ],
  };
}

function redactorOf(rendering: Rendering | undefined): Redact {
  return redactorFor(rendering && "manifests" in rendering ? rendering.manifests.map(({ object }) => object) : []);
}

function checked(manifest: Manifest, findings: readonly Finding[]): Checked {
  const { origin } = manifest;
  return { name: nameOf(manifest), origin, verdict: verdictOf(findings), findings: findings.map(fitToShow) };
}

function fitToShow(finding: Finding): Finding {
  return { ...finding, message: withoutCredentials(finding.message) };
}

function byName(a: Checked, b: Checked): number {
  return compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin));
}
