/** The AppProjects, ConfigMaps and Secrets that hold settings, in the form in which they are kept. */
import type * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { getFields, toDigest } from "../../core/json.ts";
import type { KubeObject, Labels } from "../../core/object.ts";
import { describeSchemaIssue, withoutNulls } from "../../source/parse/fields.ts";
import { PROJECTS } from "../api/names.ts";

export const SECRET_TYPE = "argocd.argoproj.io/secret-type";

const COPIES =
  /^(kubectl\.kubernetes\.io\/last-applied-configuration|kapp\.k14s\.io\/original.*|objectset\.rio\.cattle\.io\/applied)$/;

export type SettingsData = Readonly<Record<string, string>>;

/** What is kept of an AppProject, a ConfigMap or a Secret. */
export interface SettingsObject {
  readonly name: string;
  readonly labels: Labels;
  /** Those of a project or of a cluster's Secret, which are settings and are seen by templates. */
  readonly annotations?: Labels;
  readonly spec?: unknown;
  /** The data. A Secret's is decoded. */
  readonly data: SettingsData;
  /** A digest of the spec and the data. A Secret's UID salts it, so that it does not help to guess a password. */
  readonly digest: string;
}

/** Something that a project or a Secret asks for, and that Fairlead does not do. */
export interface UnsupportedSetting {
  readonly kind: "AppProject" | "Secret";
  readonly name: string;
  readonly message: string;
}

export function toSettingsObject(object: KubeObject): SettingsObject {
  const { name = "", labels = {}, uid } = object.metadata;
  const isSecret = object.kind === "Secret";
  const decoded = (value: unknown) => Buffer.from(String(value ?? ""), isSecret ? "base64" : "utf8").toString();
  const data = Object.fromEntries(Object.entries(getFields(object, "data")).map(([key, text]) => [key, decoded(text)]));
  // A tool's copy of the last manifest holds the Secret's values.
  const told = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !COPIES.test(key));
  const annotations = Object.fromEntries(
    labels[SECRET_TYPE] === "cluster" || object.kind === PROJECTS.kind ? told : [],
  );
  return { name, labels, annotations, spec: object.spec, data, digest: toDigest([object.spec, data, isSecret && uid]) };
}

/** The items of a setting, which has commas between them. */
export function splitList(text = ""): string[] {
  return text.match(/[^\s,]+/g) ?? [];
}

/** Parses a boolean in any of the spellings that Argo CD takes. Undefined for any other text. */
export function parseBoolean(text = ""): boolean | undefined {
  if (/^(1|t|true)$/i.test(text.trim())) return true;
  return /^(0|f|false)$/i.test(text.trim()) ? false : undefined;
}

/** Whether a Secret is for every project, or for this one. */
export function isOpenTo(project: string, secret: SettingsObject): boolean {
  return [project, ""].includes(getSecretProject(secret));
}

export function getSecretProject({ data }: SettingsObject): string {
  return data.project?.trim() ?? "";
}

/** Sorts a project's own Secrets before shared ones. */
export function compareOwnFirst(one: SettingsObject, other: SettingsObject): number {
  return Number(getSecretProject(one) === "") - Number(getSecretProject(other) === "");
}

/** Checks a value against its schema. A null field is an absent one. An error names the field and never its value. */
export function parseSettingsField<T>(schema: z.ZodMiniType<T>, value: unknown, name: string): T {
  const result = schema.safeParse(withoutNulls(value));
  if (result.success) return result.data;
  throw new FairleadError("input", result.error.issues.map((issue) => describeSchemaIssue(issue, name))[0] ?? "");
}

/** Runs `read`, and says in its error which object is at fault. */
export function blameObject<T>(subject: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    throw new FairleadError("input", `${subject} cannot be used: ${error.message}`);
  }
}
