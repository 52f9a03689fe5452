import type { Application } from "../application/application.ts";
import { generate } from "../appset/generate.ts";
import { SetError, UnsupportedError } from "../appset/problem.ts";
import { ignoreRulesOf } from "../appset/spec.ts";
import type { Revision, World } from "../appset/world.ts";
import { FairleadError } from "../resource/errors.ts";
import { at, digestOf, isFields, listAt, type Path, textAt } from "../resource/json.ts";
import { type Manifest, originOf } from "../resource/object.ts";
import { checkOut } from "../source/render/git/checkout.ts";
import { within } from "../source/render/render.ts";
import { Workspace } from "../source/render/workspace.ts";
import { type Tree, treeOfCheckout } from "../source/tree.ts";
import { loadIgnorer } from "../sync/ignorer.ts";
import { needsNetwork } from "./renderer.ts";
import type { Finding } from "./report.ts";

export interface Expanded {
  readonly set: Manifest;
  /** Each stands where the set's template does. Undefined if the set could not be expanded. */
  readonly applications?: readonly (Manifest & { readonly object: Application })[];
  readonly findings: readonly Finding[];
}

export class OfflineError extends FairleadError {
  readonly url: string;

  constructor(url: string) {
    super("input", "it needs the network");
    this.url = url;
  }
}

/** Fetches as the user, and each revision once. */
export function remoteTrees(signal: AbortSignal | undefined): World["tree"] {
  const trees = new Map<string, Promise<Tree>>();
  const fetch = ({ repoURL, revision }: Revision): Promise<Tree> =>
    within(new Workspace({ name: "", namespace: "", signal }), async (workspace) =>
      treeOfCheckout((await checkOut(repoURL, revision, workspace)).inventory),
    );
  return (wanted) => {
    const key = digestOf([wanted.repoURL, wanted.revision]);
    const tree = trees.get(key) ?? fetch(wanted);
    trees.set(key, tree);
    return tree;
  };
}

/** Of `directories`, in generators at any depth. An exclusion that is idle deploys what it was meant to keep out. */
function idlePatternsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(idlePatternsIn);
  if (!isFields(value)) return [];
  const patterns = listAt(value, "git", "directories").flatMap((each) => textAt(each, "path") ?? []);
  const inner = ["matrix", "merge"].flatMap((kind) => idlePatternsIn(at(value, kind, "generators")));
  return [...patterns.filter((pattern) => /^\.?\/|\/$/.test(pattern)), ...inner];
}

export async function expand(set: Manifest, world: World): Promise<Expanded> {
  const { origin } = set;
  const lineOf = (path: Path) => set.lineOf?.(["spec", "template", ...path]);
  try {
    const { applications, misfits, barren, spec } = await generate(set.object, world);
    await loadIgnorer(ignoreRulesOf(spec));
    const hint = (field: string) =>
      field.endsWith(".clusters") ? " Give the Secrets of your clusters with --config." : "";
    const findings = [
      ...misfits.map(({ message }): Finding => ({ type: "broken", message, origin })),
      ...idlePatternsIn(spec.generators).map((pattern): Finding => {
        const message = `The pattern ${pattern} matches no folder, here or in Argo CD. Write it with no / or ./ at its ends.`;
        return { type: "note", message, origin };
      }),
      ...[...new Set(barren.values())].map(
        (field): Finding => ({ type: "note", message: `${field} gives nothing.${hint(field)}`, origin }),
      ),
    ];
    return { set, findings, applications: applications.map((object) => ({ object, origin, lineOf })) };
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    const { path, cause } = error instanceof SetError ? error : { path: [], cause: error };
    const finding: Finding =
      cause instanceof OfflineError
        ? needsNetwork(cause.url)
        : { type: cause instanceof UnsupportedError ? "unsupported" : "broken", message: error.message };
    return { set, findings: [{ ...finding, origin: originOf(set, path) }] };
  }
}
