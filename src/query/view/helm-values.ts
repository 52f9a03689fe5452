/** Hides the secrets among the Helm values that an Application holds in its spec, its status and its history. Pure. */
import { ANNOTATIONS, LAST_APPLIED } from "../../argo/api/names.ts";
import { getIn, getText, isFields, isSameJson, mapStrings, toJson } from "../../core/json.ts";
import { toDisplayYaml } from "../../core/yaml.ts";
import { tryParseYaml } from "../../source/parse/manifests.ts";

const MASK = "***";
/** It goes by names, since scripts read the other values, such as an image's tag. */
const SECRET_NAME = /pass|pwd|secret|token|credential|key(?!cloak|s?\.)|dsn|connection_?string/i;
/** The usual names of charts for what only points to a secret. */
const REFERENCE_NAME = /existing_?secret(password)?(key)?|secret_?name|topology_?key/gi;
/** The paths at which `key` is that of a label or a taint. */
const LABEL_KEY = /\b(tolerations|matchExpressions)(\[\d+])?\.key$/;

const isSecretName = (name: string): boolean =>
  SECRET_NAME.test(name.replace(LABEL_KEY, "").replace(REFERENCE_NAME, ""));

/** The first repeats the whole object, and the second may set the values of a chart's Secret. */
const OPAQUE = [LAST_APPLIED, ANNOTATIONS.patches];

function maskValues(value: unknown, isSecret = false, parent = ""): unknown {
  if (Array.isArray(value)) return value.map((each) => maskValues(each, isSecret, parent));
  if (!isFields(value)) return isSecret && typeof value !== "boolean" && value !== null ? MASK : value;
  // Parameters and environment variables are pairs of a name and a value.
  const isPair = "value" in value && isSecretName(getText(value, "name") ?? "");
  const isHidden = (key: string): boolean =>
    (isPair && key === "value") || (isSecretName(key) && !LABEL_KEY.test(`${parent}.${key}`));
  const mask = ([key, each]: [string, unknown]) => [key, maskValues(each, isSecret || isHidden(key), key)];
  return Object.fromEntries(Object.entries(value).map(mask));
}

function maskYaml(text: string): string {
  const documents = tryParseYaml(text);
  if (!documents) return MASK;
  const masked = documents.map((each) => maskValues(each));
  return isSameJson(masked, documents) ? text : masked.map((each) => toDisplayYaml(each as object)).join("---\n");
}

export function maskHelmSecrets<T>(value: T, parent = ""): T {
  if (Array.isArray(value)) return value.map((each) => maskHelmSecrets(each)) as T;
  if (!isFields(value)) return value;
  const mask = (key: string, field: unknown): unknown => {
    if (parent === "annotations") return OPAQUE.includes(key) ? MASK : field;
    if (parent === "helm" && key === "values" && typeof field === "string") return maskYaml(field);
    return parent === "helm" && ["valuesObject", "parameters"].includes(key)
      ? maskValues(field)
      : maskHelmSecrets(field, key);
  };
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mask(key, field)])) as T;
}

/** Masks the two sides of a diff. Two masks that hide different values differ too, so that the change still shows. */
export function maskHelmChanges<T extends { readonly before?: unknown; readonly after?: unknown }>(sides: T): T {
  const masked = maskHelmSecrets(sides);
  const mark = (side: "before" | "after"): unknown =>
    mapStrings(masked[side], (text, path) => {
      const isAlike = ({ before, after }: T) => isSameJson(getIn(before, ...path), getIn(after, ...path));
      return isAlike(masked) && !isAlike(sides) ? `${text} (${side})` : text;
    });
  return { ...masked, before: mark("before"), after: mark("after") };
}

const MASKED_LOGIN = /[:/]\*{3}@|\?\*{3}/;

/** The paths of the texts that hold a mask, for a Helm value or for the login in a URL, as a copy of what was shown does. */
export function findMasks(value: unknown): string[] {
  const paths: string[] = [];
  mapStrings(value, (text, path) => {
    const isYaml = path.slice(-2).join(".") === "helm.values";
    const isMasked = isYaml
      ? toJson(tryParseYaml(text)).includes(`"${MASK}"`)
      : text === MASK && (path.includes("helm") || OPAQUE.includes(String(path.at(-1))));
    if (isMasked || MASKED_LOGIN.test(text)) paths.push(path.join("."));
    return text;
  });
  return paths;
}
