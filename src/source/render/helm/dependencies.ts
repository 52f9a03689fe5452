import { cp } from "node:fs/promises";
import { basename, isAbsolute, join, resolve, sep } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { listAt, textAt } from "../../../resource/json.ts";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { fieldsNamed } from "../go-fields.ts";
import type { Job } from "../job.ts";
import { confine, kindOf, nameOf } from "../place.ts";
import { accessTo } from "./repositories.ts";

const FILE = "file://";

/** Gives a copy of the chart with its dependencies in place. `helm dependency build` writes where it works. */
export async function withDependencies({ place, workspace }: Job, passCredentials?: boolean): Promise<string> {
  const chart = resolve(place.path);
  const locations = await dependenciesOf(chart);
  for (const location of locations.filter((each) => each && !each.startsWith(FILE))) {
    const why = workspace.tenant?.forbids(location);
    if (why) throw new FairleadError("input", `The chart's dependency from ${location} cannot be used: ${why}.`);
    workspace.tenant?.witness?.fetches(location);
  }
  const copies = join(await workspace.scratch(), "copy");
  workspace.alias(copies + (place.root === undefined ? "" : place.root + sep), "");
  const folders = new Set([chart]);
  for (const location of locations.filter((each) => each.startsWith(FILE))) {
    const path = location.slice(FILE.length);
    const folder = await confine(place, resolve(chart, path), `The dependency ${location}`);
    workspace.tenant?.witness?.reads(folder);
    if (!isAbsolute(path) && (await kindOf(folder))) folders.add(folder);
  }
  // Each keeps its whole path, so that they find each other as before.
  const filter = (path: string) => basename(path) !== ".git" && path !== copies;
  for (const folder of folders) await cp(folder, join(copies, folder), { recursive: true, dereference: true, filter });
  const access = await accessTo(locations, workspace, passCredentials);
  const exit = await access.run(["dependency", "build", "--", join(copies, chart)]);
  workspace.outputOf(exit, `helm could not fetch the dependencies of ${nameOf(place, place.path)}`);
  return join(copies, chart);
}

/** Where each comes from. Helm uses the lock if there is one. */
async function dependenciesOf(chart: string): Promise<string[]> {
  const locations: string[] = [];
  for (const name of ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"]) {
    const file = join(chart, name);
    if (!(await kindOf(file))) continue;
    const [document] = parseYaml(await readText(file), file);
    const dependencies = fieldsNamed(document, "dependencies").flatMap((list) => listAt(list));
    locations.push(
      ...dependencies.flatMap((each) => fieldsNamed(each, "repository")).flatMap((url) => textAt(url) ?? []),
    );
  }
  return locations;
}
