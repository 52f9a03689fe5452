/** Generates the Applications of sets, with no cluster. */
import type { Application } from "../argo/api/application.ts";
import { ANNOTATIONS } from "../argo/api/names.ts";
import { type GeneratedSet, generateSet } from "../argo/appset/generate.ts";
import type { GeneratorInputs, RepoRevision } from "../argo/appset/generators/params.ts";
import { describeMisplaced } from "../argo/appset/rolling-sync.ts";
import { AppSetError, getSetIgnoreRules, UnsupportedError } from "../argo/appset/spec.ts";
import { FairleadError } from "../core/errors.ts";
import { type FieldPath, getIn, getList, getText, isFields, toDigest, withField } from "../core/json.ts";
import { formatOrigin, locateField, type Manifest } from "../core/object.ts";
import { loadIgnorer } from "../engine/threads/ignore-rules.ts";
import { MissingLoginError } from "../generators/local-logins.ts";
import { checkOut } from "../source/fetch/git/checkout.ts";
import { openCheckoutTree, type RepoTree } from "../source/fetch/tree.ts";
import { ParseContext } from "../source/parse/context.ts";
import { readContents } from "../source/parse/files.ts";
import { decodeText } from "../source/parse/text.ts";
import { runInWorkspace, Workspace } from "../source/workspace/workspace.ts";
import { checkSourceFields } from "./application.ts";
import { filterByRole, getManifestName, parseArgoObjects } from "./discovery.ts";
import { createRemoteOpener } from "./remote.ts";
import { OfflineError } from "./renderer.ts";
import type { CheckFinding, GenerateOptions } from "./report.ts";
import { loadOfflineSettings, readSettingsFiles } from "./settings.ts";
import { openWorkTree } from "./work-tree.ts";

export interface ExpandedSet {
  readonly set: Manifest;
  /** The generated Applications, each at its template's origin. Undefined if the set could not be expanded. */
  readonly applications?: readonly (Manifest & { readonly object: Application })[];
  readonly generated?: GeneratedSet;
  readonly findings: readonly CheckFinding[];
}

/** Creates a function that fetches repositories as the user, and each revision once. */
export function createTreeFetcher(signal: AbortSignal | undefined): GeneratorInputs["tree"] {
  const trees = new Map<string, Promise<RepoTree>>();
  const fetch = ({ repoURL, revision }: RepoRevision): Promise<RepoTree> =>
    runInWorkspace(new Workspace({ name: "", namespace: "", signal }), async (workspace) =>
      openCheckoutTree((await checkOut(repoURL, revision, workspace)).inventory),
    );
  return (wanted) => {
    const key = toDigest([wanted.repoURL, wanted.revision]);
    const tree = trees.get(key) ?? fetch(wanted);
    trees.set(key, tree);
    return tree;
  };
}

/** The `directories` patterns, at any depth, that can match nothing. Such an exclusion keeps nothing out. */
function findUnmatchablePatterns(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(findUnmatchablePatterns);
  if (!isFields(value)) return [];
  const patterns = getList(value, "git", "directories").flatMap((each) => getText(each, "path") ?? []);
  const inner = ["matrix", "merge"].flatMap((kind) => findUnmatchablePatterns(getIn(value, kind, "generators")));
  return [...patterns.filter((pattern) => /^\.?\/|\/$/.test(pattern)), ...inner];
}

function getFindingType(cause: FairleadError): CheckFinding["type"] {
  if (cause instanceof MissingLoginError) return "needs-secrets";
  return cause instanceof UnsupportedError ? "unsupported" : "broken";
}

export async function expandSet(set: Manifest, generatorInputs: GeneratorInputs): Promise<ExpandedSet> {
  const { origin } = set;
  const lineOf = (path: FieldPath) => set.lineOf?.(["spec", "template", ...path]);
  try {
    const generated = await generateSet(set.object, generatorInputs);
    const { applications, invalid, emptyGenerators, spec } = generated;
    await loadIgnorer(getSetIgnoreRules(spec));
    const hint = (field: string) =>
      field.endsWith(".clusters") ? " Give the Secrets of your clusters with --config." : "";
    const advice = "matches no folder, here or in Argo CD. Write it with no / or ./ at its ends.";
    const notes = [
      ...findUnmatchablePatterns(spec.generators).map((pattern) => `The pattern ${pattern} ${advice}`),
      ...describeMisplaced(set.object, applications),
      ...[...new Set(emptyGenerators.values())].map((field) => `${field} gives nothing.${hint(field)}`),
    ];
    const findings = [
      ...invalid.map(({ message }): CheckFinding => ({ type: "broken", message, origin })),
      ...notes.map((message): CheckFinding => ({ type: "note", message, origin })),
    ];
    return { set, findings, generated, applications: applications.map((object) => ({ object, origin, lineOf })) };
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    const { path, cause } = error instanceof AppSetError ? error : { path: [], cause: error };
    const finding: CheckFinding =
      cause instanceof OfflineError ? cause.finding : { type: getFindingType(cause), message: error.message };
    return { set, findings: [{ ...finding, origin: locateField(set, path) }] };
  }
}

/** The Applications that a file's sets make. It rejects if any is lacking, as a part must not pass for the whole. */
export async function generateApplications(file: string, options: GenerateOptions): Promise<Application[]> {
  const { signal, local, onWarning } = options;
  const found = await readArgoObjects(file, signal);
  const sets = filterByRole(found, "set");
  if (sets.length === 0)
    throw new FairleadError("input", `${file === "-" ? "The input" : file} holds no ApplicationSet.`);
  const { generatorInputs, parameters } = await loadOfflineSettings(found, await readSettingsFiles(options.config));
  const workTree = local === undefined ? undefined : await openWorkTree(local, signal);
  const tree = workTree ? async () => workTree.tree : createTreeFetcher(signal);
  const openRemote = createRemoteOpener(true, signal);
  const expanded = await Promise.all(
    sets.map((set) => expandSet(set, { ...generatorInputs, tree, ask: openRemote(set, parameters) })),
  );
  const findings = expanded.flatMap(({ findings, applications = [] }) => [
    ...findings,
    ...applications.flatMap(checkGeneratedSources),
  ]);
  const toLine = ({ origin, message }: CheckFinding) => (origin ? `${formatOrigin(origin)}: ${message}` : message);
  const problems = findings.filter(({ type }) => type !== "note");
  if (problems.length > 0) throw new FairleadError("input", problems.map(toLine).join("\n"));
  for (const note of findings) onWarning?.(toLine(note));
  return expanded.flatMap(({ applications = [] }) => applications.map(({ object }) => withoutControllerFields(object)));
}

function checkGeneratedSources(app: Manifest): CheckFinding[] {
  const subject = `The Application ${getManifestName(app)}`;
  return checkSourceFields(app).map((flaw) => ({ ...flaw, message: `${subject}: ${flaw.message}` }));
}

async function readArgoObjects(file: string, signal: AbortSignal | undefined): Promise<Manifest[]> {
  const parsing = new ParseContext();
  const found: Manifest[] = [];
  for await (const content of readContents([file], { signal }, parsing)) {
    found.push(...parseArgoObjects(decodeText(content.bytes, content.file, parsing) ?? "", content.file));
  }
  return parsing.finish(found);
}

/** The Application without what only the controller has a use for. */
function withoutControllerFields(application: Application): Application {
  const { namespace, annotations: { [ANNOTATIONS.generatedBy]: _, ...annotations } = {} } = application.metadata;
  const placed = withField(application, ["metadata", "namespace"], namespace || undefined);
  return withField(placed, ["metadata", "annotations"], Object.keys(annotations).length > 0 ? annotations : undefined);
}
