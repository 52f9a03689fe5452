/** The second part of a preview: each object's diff by field. A change that many objects share is shown once. */
import { diffLines } from "diff";
import { groupBy } from "../../../../core/collections.ts";
import { toJson } from "../../../../core/json.ts";
import { toDisplayYaml } from "../../../../core/yaml.ts";
import { type ApplicationPreview, type FieldChange, formatRef, type PreviewReport } from "../../../../index.ts";
import { groupAlike, withoutAppName } from "./groups.ts";
import { formatNames } from "./summary.ts";

export interface DiffBlock {
  /** The objects, or their kind and number. */
  readonly title: string;
  /** Which apps have them, where the title does not say. */
  readonly where?: string;
  /** Lines that start with a sign, as in a unified diff. */
  readonly lines: readonly string[];
}

/** An object or an Application that changes. */
interface Subject {
  readonly app: string;
  readonly kind: string;
  readonly name: string;
}

const CONTEXT_LINES = 2;
/** The most lines that are shown of a value that only one side has. A new CRD would hide all else. */
const MAX_VALUE_LINES = 60;
/** The time that a diff takes grows with the square of this. Past it, a text is shown as replaced. */
const MAX_CHANGED_LINES = 2000;

function toText(value: unknown): string {
  if (typeof value !== "string" || !value.includes("\n")) return toDisplayYaml(value);
  return value.endsWith("\n") ? value : `${value}\n\\ with no line break at its end\n`;
}

const toLines = (text: string): string[] => text.replace(/\n$/, "").split("\n");

function formatWhole(sign: string, value: unknown): string[] {
  const lines = value === undefined ? [] : toLines(toText(value));
  const rest =
    lines.length > MAX_VALUE_LINES
      ? [`${sign}   … and ${lines.length - MAX_VALUE_LINES} more lines, which -o json has`]
      : [];
  return [...lines.slice(0, MAX_VALUE_LINES).map((line) => `${sign}   ${line}`), ...rest];
}

function formatField({ path, before, after }: FieldChange): string[] {
  const hasBoth = before !== undefined && after !== undefined;
  const parts = hasBoth ? diffLines(toText(before), toText(after), { maxEditLength: MAX_CHANGED_LINES }) : undefined;
  const changes = parts?.flatMap(({ value, added, removed }, index) => {
    const lines = toLines(value).map((line) => `${added ? "+" : removed ? "-" : " "}   ${line}`);
    const [lead, trail] = [index === 0 ? 0 : CONTEXT_LINES, index === parts.length - 1 ? 0 : CONTEXT_LINES];
    if (added || removed || lines.length <= lead + trail + 1) return lines;
    return [...lines.slice(0, lead), "    …", ...lines.slice(lines.length - trail)];
  });
  return [`  ${path}`, ...(changes ?? [...formatWhole("-", before), ...formatWhole("+", after)])];
}

function describeSubjects(subjects: readonly Subject[], verb: string): Omit<DiffBlock, "lines"> {
  const [kinds = [], names = [], apps = []] = (["kind", "name", "app"] as const).map((field) => [
    ...new Set(subjects.map((each) => each[field])),
  ]);
  const isDefinition = kinds.length === 1 && kinds[0] === "Application";
  if (subjects.length === 1)
    return { title: isDefinition ? `${verb} Application/${apps[0]}` : `${verb} ${names[0]} in ${apps[0]}` };
  if (isDefinition) return { title: `${verb} ${apps.length} Applications`, where: formatNames(apps) };
  const patterns =
    names.length === 1 ? names : [...new Set(subjects.map(({ name, app }) => withoutAppName(name, app)))];
  if (patterns.length === 1)
    return { title: `${verb} ${patterns[0]} in ${apps.length} apps`, where: formatNames(apps) };
  const title = `${verb} ${subjects.length} objects${kinds.length === 1 ? ` of the kind ${kinds[0]}` : ""}`;
  if (apps.length === 1) return { title: `${title} in ${apps[0]}`, where: formatNames(names) };
  const byApp = Array.from(
    groupBy(subjects, ({ app }) => app),
    ([app, some]) => `${app} (${formatNames(some.map(({ name }) => name))})`,
  );
  return { title: `${title} in ${apps.length} apps`, where: byApp.join(", ") };
}

function listFieldChanges(app: ApplicationPreview): { subject: Subject; field: FieldChange }[] {
  const own = { subject: { app: app.name, kind: "Application", name: app.name }, fields: app.fields };
  const objects = app.objects.map(({ ref, fields = [] }) => ({
    subject: { app: app.name, kind: ref.kind, name: formatRef(ref, app.destination.namespace) },
    fields,
  }));
  return [own, ...objects].flatMap(({ subject, fields }) => fields.map((field) => ({ subject, field })));
}

/** Puts together the fields that change in the same way in the very same objects. */
function listUpdates({ applications }: PreviewReport): DiffBlock[] {
  const changes = applications.flatMap(listFieldChanges);
  const byField = groupAlike(
    changes.map((each) => ({ ...each, app: each.subject.app, text: formatField(each.field).join("\n") })),
  );
  const bySubjects = groupBy(byField, ({ members }) => toJson(members.map(({ subject }) => subject)));
  const widestFirst = [...bySubjects.values()].sort(([a], [b]) => b.members.length - a.members.length);
  return widestFirst.map((fields) => ({
    ...describeSubjects(
      fields[0].members.map(({ subject }) => subject),
      "update",
    ),
    lines: fields.flatMap(({ text }) => text.split("\n")),
  }));
}

/** Puts together the new objects that differ only by their app's name and namespace. */
function listCreations({ applications }: PreviewReport): DiffBlock[] {
  const all = applications.flatMap(({ name, destination: { namespace }, objects }) =>
    objects.flatMap(({ ref, object }) => {
      const likeness = [name, namespace]
        .filter(Boolean)
        .reduce((text, word) => text.replaceAll(word, "\0"), toJson(object));
      return object
        ? { object, likeness, subject: { app: name, kind: ref.kind, name: formatRef(ref, namespace) } }
        : [];
    }),
  );
  return Array.from(groupBy(all, ({ likeness }) => likeness).values(), (some) => ({
    ...describeSubjects(
      some.map(({ subject }) => subject),
      "create",
    ),
    lines: [
      ...(some.length > 1 ? [`  as in ${some[0].subject.app}, but for the app's name and namespace`] : []),
      ...formatWhole("+", some[0].object),
    ],
  }));
}

export function listDiffBlocks(report: PreviewReport): DiffBlock[] {
  return [...listUpdates(report), ...listCreations(report)];
}
