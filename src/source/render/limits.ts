/** What an administrator has ruled out for every render, in the words of Argo CD's settings. */
import { join } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { readPathType } from "../fetch/source-dir.ts";
import type { RenderLimits, Source } from "../source.ts";
import { HELM_SECRETS_SCHEMES, parseValueFileEntry } from "./helm/helm-secrets.ts";
import type { RenderJob } from "./job.ts";

/** The schemes that Helm fetches with no plugin, and those that are built in here. */
export const VALUE_FILE_SCHEMES: readonly string[] = ["http", "https", ...HELM_SECRETS_SCHEMES];

/** Why a tool may not be used, as a clause. */
export function forbidsTool(limits: RenderLimits | undefined, tool: string): string | undefined {
  return limits?.disabledTools?.includes(tool) ? `${tool}.enable in argocd-cm is not true` : undefined;
}

/** Throws if a chart's options or the source's repository need what is ruled out. */
export async function enforceLimits({ helm }: Source, { dir, expand, workspace }: RenderJob): Promise<void> {
  const { limits, patches = [] } = workspace.context;
  if (!limits) return;
  const { valuesFileSchemes = VALUE_FILE_SCHEMES, forbidsSubmodules } = limits;
  const entries = [...(helm?.valueFiles ?? []), ...(helm?.fileParameters ?? []).map(({ path }) => path)].map(expand);
  const inner = entries.map(parseValueFileEntry).flatMap(({ location, isLiteral }) => (isLiteral ? [] : location));
  for (const entry of [...entries, ...inner]) {
    const scheme = /^([a-z][a-z\d+.-]*):/i.exec(entry)?.[1]?.toLowerCase();
    if (scheme === undefined) continue;
    const subject = `A value file has the URL scheme ${scheme}`;
    if (!valuesFileSchemes.includes(scheme))
      refuse(`${subject}, which helm.valuesFileSchemes in argocd-cm does not allow`);
    if (!VALUE_FILE_SCHEMES.includes(scheme)) refuse(`${subject}, which needs a Helm plugin and is not supported`);
  }
  const noKustomize = patches.length > 0 && forbidsTool(limits, "kustomize");
  if (noKustomize) refuse(`The patches need Kustomize, and ${noKustomize}`);
  if (forbidsSubmodules && dir.root !== undefined && (await readPathType(join(dir.root, ".gitmodules")))) {
    refuse("The repository has submodules, and reposerver.enable.git.submodule in argocd-cmd-params-cm is false");
  }
}

function refuse(problem: string): never {
  throw new FairleadError("input", `${problem}.`);
}
