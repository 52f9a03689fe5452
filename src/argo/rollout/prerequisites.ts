/** Finds the Applications that declare a CRD or a namespace which another one lacks. */
import { formatApp } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import type { ObjectRef } from "../../core/identity.ts";
import { getIn, getList, getText } from "../../core/json.ts";
import { isBuiltInGroup } from "../../core/kinds.ts";
import type { Application } from "../api/application.ts";

export interface Prerequisite {
  /** As in "the namespace shop". */
  readonly what: string;
  /** The key of the Application that declares it. */
  readonly application: string;
}

/** Whether a CRD's name can be that of this kind. A status does not say the kind, but a plural keeps its stem. */
function mayDefine(name: string, { group, kind }: ObjectRef): boolean {
  const [plural = ""] = name.split(".");
  const stem = kind.toLowerCase().replace(/[ys]$/, "");
  return name === `${plural}.${group}` && plural.startsWith(stem) && plural.length - stem.length <= 3;
}

/** What these objects need, and one of `others` lists as missing. `others` must deploy to the same cluster. */
export function findPrerequisites(missing: readonly ObjectRef[], others: Iterable<Application>): Prerequisite[] {
  const namespaces = new Set(missing.map(({ namespace }) => namespace));
  const custom = missing.filter(({ group }) => !isBuiltInGroup(group));
  const describe = (resource: unknown): string | undefined => {
    const [kind, name = ""] = [getText(resource, "kind"), getText(resource, "name")];
    if (getIn(resource, "status") !== "OutOfSync" || getIn(resource, "requiresPruning")) return undefined;
    if (!["Missing", undefined].includes(getText(resource, "health", "status"))) return undefined;
    if (kind === "Namespace" && namespaces.has(name)) return `the namespace ${name}`;
    return kind === "CustomResourceDefinition" && custom.some((ref) => mayDefine(name, ref))
      ? `the CRD ${name}`
      : undefined;
  };
  return [...others].flatMap((other) =>
    getList(other.status, "resources").flatMap((resource) => {
      const what = describe(resource);
      return what ? { what, application: formatApp(other.metadata) } : [];
    }),
  );
}

export function describePrerequisites(all: readonly Prerequisite[]): string {
  const lines = all.map(
    ({ what, application }) => `It needs ${what}, which Application ${application} declares and has yet to make.`,
  );
  return truncateList(lines, 3).join("\n");
}
