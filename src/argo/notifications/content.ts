/** What a service makes its request from: the user's templates, with the built-in summary for what those leave out. */
import { FairleadError } from "../../core/errors.ts";
import { type FieldPath, type Fields, getFields, getIn, isFields, parseJson } from "../../core/json.ts";
import { formatPath } from "../../source/parse/objects.ts";
import { toInstanceName } from "../api/application.ts";
import { fixed, text } from "../template/functions/define.ts";
import { formatValue, isNil, toTextMap } from "../template/values.ts";
import type { NotificationConfig, NotificationSettings } from "./config.ts";
import type { TextFormat } from "./escape.ts";
import type { Service } from "./services.ts";
import { formatNames, formatSummary, type Occurrence, type Summary } from "./summary.ts";
import { type NotificationTemplate, renderField } from "./templates.ts";
import { buildVariables, toPublicApplication } from "./variables.ts";

export interface ContentInput extends NotificationSettings {
  readonly service: Service;
  readonly recipient: string;
  readonly templates: readonly string[];
  /** The Application that templates see. */
  readonly occurrence: Occurrence;
  readonly summary: Summary;
  /** The controller's first namespace. */
  readonly namespace: string;
  /** Gives what `repo.GetCommitMetadata` does. */
  getCommitMetadata(revision: string): Fields;
  readonly now: number;
}

/** The user's templates among these names that say anything for a service. A built-in one has no entry. */
export function findOwnTemplates(
  names: readonly string[],
  service: Service,
  config: NotificationConfig,
): NotificationTemplate[] {
  const block = service.type === "webhook" ? [service.type, service.name] : [service.type];
  return names.flatMap((name) => {
    const template = config.templates.get(name);
    if (!template || template instanceof FairleadError) return [];
    return getIn(template.fields, "message") || getIn(template.fields, ...block) ? template : [];
  });
}

/** A field of a template. As in Argo CD, the case of its name does not count. */
function getField(value: unknown, [name, ...rest]: FieldPath): unknown {
  if (name === undefined) return value;
  const isLike = (key: string): boolean => key.toLowerCase() === String(name).toLowerCase();
  const other = Object.keys(getFields(value)).find(isLike);
  return getField(getIn(value, name) ?? (other && getIn(value, other)), rest);
}

export class MessageContent {
  readonly summary: Summary;
  readonly recipient: string;
  readonly now: number;
  readonly #input: ContentInput;
  /** The last comes first, since it wins. */
  readonly #templates: readonly NotificationTemplate[];
  readonly #variables: Fields;

  constructor(input: ContentInput) {
    const { service, recipient, summary, config, project, occurrence, getCommitMetadata, now } = input;
    this.summary = summary;
    this.recipient = recipient;
    this.now = now;
    this.#input = input;
    this.#templates = findOwnTemplates(input.templates, service, config).toReversed();
    const application = toPublicApplication(occurrence.application);
    const common = buildVariables({ application, project: structuredClone(project), context: config.context, now });
    this.#variables = {
      ...common,
      repo: { ...common.repo, GetCommitMetadata: fixed([text], getCommitMetadata) },
      context: toTextMap({ ...config.context, notificationType: service.name }),
      serviceType: service.name,
      recipient,
      fairlead: { ...summary, text: formatSummary(summary) },
    };
  }

  /** Whether no template of the user's says anything for this service. */
  get isBuiltIn(): boolean {
    return this.#templates.length === 0;
  }

  /** What tells the Application from one of its name in another namespace. */
  get instanceName(): string {
    return toInstanceName(this.#input.occurrence.application.metadata, this.#input.namespace);
  }

  /** The name of the template that counts most. */
  get templateName(): string | undefined {
    return this.#templates[0]?.name;
  }

  /** A field as it is written. */
  get(...path: FieldPath): unknown {
    return this.#templates.map(({ fields }) => getField(fields, path)).find((each) => !isNil(each));
  }

  /** Renders a field. The last template that gives any text for it wins. With none, it renders `fallback`. */
  render(path: FieldPath, format: TextFormat = {}, fallback = ""): string {
    for (const { name, fields } of this.#templates) {
      const source = getField(fields, path);
      const result = isNil(source) ? "" : this.#render(source, `${formatPath(path)} of template.${name}`, path, format);
      if (result) return result;
    }
    return this.#render(fallback, formatPath(path), path, format);
  }

  /** Renders a field that holds JSON, and parses it. Undefined if it is blank. */
  renderJson(path: FieldPath, format: TextFormat = {}): unknown {
    const json = this.render(path, { ...format, isJson: true });
    if (json.trim() === "") return undefined;
    const value = parseJson(json);
    if (value === undefined)
      throw new FairleadError("input", `The templates' ${formatPath(path)} does not come out as JSON.`);
    return value;
  }

  /** Renders each scalar of a mapping, and leaves out those that are empty. */
  renderMap(path: FieldPath): Record<string, string> {
    const fields = this.get(...path);
    const keys = Object.entries(isFields(fields) ? fields : {}).flatMap(([key, each]) =>
      typeof each === "object" ? [] : key,
    );
    const entries = keys.map((key) => [key, this.render([...path, key])]);
    return Object.fromEntries(entries.filter(([, value]) => value));
  }

  /** The text of the message: that of the field at `path` or else of `message`, or the built-in one. */
  renderText(format: TextFormat = {}, path?: FieldPath): string {
    const { escape: escapeValue = (value) => value } = format;
    const own = (path && this.render(path, format)) || this.render(["message"], format);
    const namesBuiltIn = this.#input.templates.some((name) => !this.#input.config.templates.has(name));
    if (!own && (this.isBuiltIn || namesBuiltIn)) return escapeValue(formatSummary(this.summary));
    const others = escapeValue(this.describeOthers());
    return others ? `${own.trimEnd()}\n${others}`.trimStart() : own;
  }

  /** The sentence that a user's message about one Application gains when it stands for several. */
  describeOthers(): string {
    const others = this.summary.applications.slice(1);
    return others.length > 0 ? `The same cause has hit ${others.length} more: ${formatNames(others)}.` : "";
  }

  #render(source: unknown, subject: string, [block]: FieldPath, format: TextFormat): string {
    const { config, now } = this.#input;
    const variables =
      block === "webhook" ? { ...this.#variables, secrets: toTextMap(config.secrets) } : this.#variables;
    try {
      return renderField(formatValue(source), { ...format, variables, trusted: Object.values(config.context), now });
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      throw new FairleadError("input", `${subject} cannot be rendered: ${error.message}.`);
    }
  }
}
