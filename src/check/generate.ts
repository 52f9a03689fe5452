import type { Application } from "../application/application.ts";
import { ANNOTATIONS } from "../application/names.ts";
import { FairleadError } from "../resource/errors.ts";
import { withField } from "../resource/json.ts";
import { formatOrigin, type Manifest } from "../resource/object.ts";
import { decode } from "../source/bytes.ts";
import { contentsOf } from "../source/files.ts";
import { Reading } from "../source/reading.ts";
import { flawsOfSources } from "./assess.ts";
import { subjectsIn } from "./discovery.ts";
import { expand, remoteTrees } from "./expand.ts";
import type { GenerateOptions } from "./options.ts";
import type { Finding } from "./report.ts";
import { readGiven, settingsOf } from "./settings.ts";
import { inRole, nameOf } from "./subjects.ts";
import { openWorkTree } from "./work-tree.ts";

/** Rejects if any could not be made, since a part must not pass for the whole. */
export async function generateApplications(file: string, options: GenerateOptions): Promise<Application[]> {
  const { signal, local, onWarning } = options;
  const found = await readSubjects(file, signal);
  const sets = inRole(found, "set");
  if (sets.length === 0)
    throw new FairleadError("input", `${file === "-" ? "The input" : file} holds no ApplicationSet.`);
  const { world } = await settingsOf(found, await readGiven(options.config));
  const work = local === undefined ? undefined : await openWorkTree(local, signal);
  const tree = work ? async () => work.tree : remoteTrees(signal);
  const expanded = await Promise.all(sets.map((set) => expand(set, { ...world, tree })));
  const findings = expanded.flatMap(({ findings, applications = [] }) => [
    ...findings,
    ...applications.flatMap(flawsOf),
  ]);
  const lineOf = ({ origin, message }: Finding): string => (origin ? `${formatOrigin(origin)}: ${message}` : message);
  const problems = findings.filter(({ type }) => type !== "note");
  if (problems.length > 0) throw new FairleadError("input", problems.map(lineOf).join("\n"));
  for (const note of findings) onWarning?.(lineOf(note));
  return expanded.flatMap(({ applications = [] }) => applications.map(({ object }) => asDeclared(object)));
}

function flawsOf(app: Manifest): Finding[] {
  return flawsOfSources(app).map((flaw) => ({ ...flaw, message: `The Application ${nameOf(app)}: ${flaw.message}` }));
}

async function readSubjects(file: string, signal: AbortSignal | undefined): Promise<Manifest[]> {
  const reading = new Reading();
  const found: Manifest[] = [];
  for await (const content of contentsOf([file], { signal }, reading)) {
    found.push(...subjectsIn(decode(content.bytes, content.file, reading) ?? "", content.file));
  }
  return reading.finish(found);
}

/** Without what only the controller has a use for. */
function asDeclared(application: Application): Application {
  const { namespace, annotations: { [ANNOTATIONS.generatedBy]: _, ...annotations } = {} } = application.metadata;
  const placed = withField(application, ["metadata", "namespace"], namespace || undefined);
  return withField(placed, ["metadata", "annotations"], Object.keys(annotations).length > 0 ? annotations : undefined);
}
