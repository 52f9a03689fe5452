/** Refuses objects that have a stand-in for a secret where its value should be. They would deploy, and look healthy. */
import { formatRef, toRef } from "../core/identity.ts";
import { type FieldPath, getFields, isFields } from "../core/json.ts";
import { getAnnotation, type KubeObject, locateField, type Manifest } from "../core/object.ts";
import { decodeValue, isMeantAsSecret } from "../core/redact.ts";
import { ParseContext } from "./parse/context.ts";
import { formatPath } from "./parse/objects.ts";
import { CIPHERTEXT_START, DECRYPT_ANNOTATION, isDecryptionDisabled } from "./sops/file.ts";

const CIPHERTEXT = `is SOPS ciphertext. Only a whole file as sops wrote it is decrypted, where that is a manifest, a values file or an input of a kustomization in the same repository. If the cluster is to get the ciphertext, annotate the object with ${DECRYPT_ANNOTATION}: Disabled.`;

const IGNORE_PLACEHOLDERS = "avp.kubernetes.io/ignore";
const describePlaceholder = (tool: string): string =>
  `is a placeholder of ${tool} that nothing has filled in. Render the source with a plugin that runs it. If the text is meant so, annotate the object with ${IGNORE_PLACEHOLDERS}: "true".`;

const VAULT_PATH = /<path:[^#<>\n]{1,500}#[^<>\n]{1,500}>/;
/** The short form, which takes its path from an annotation. */
const VAULT_KEY = /^<[\w.-]+(?: *\|[^<>]*)?>$/;
const VALS_REFERENCE = /\b(?:secret)?ref\+\w+:\/\//;

/** Whether a text holds ciphertext that nothing could open. A whole file has its MAC, and a pod may have the key. */
function holdsLooseCiphertext(text: string): boolean {
  return text.includes(CIPHERTEXT_START) && /,iv:[\w+/]{43}=,tag:/.test(text) && !/(?:\b|_)mac\W+ENC\[/.test(text);
}

/** What is wrong with a text. Outside a Secret a placeholder must be the whole value, as a document may quote one. */
function diagnose(text: string, object: KubeObject, isSecretValue: boolean): string | undefined {
  if (isSecretValue ? text.includes(CIPHERTEXT_START) : text.startsWith(CIPHERTEXT_START) || holdsLooseCiphertext(text))
    return CIPHERTEXT;
  const mayBePlaceholder = isSecretValue || (text.startsWith("<") && text.endsWith(">"));
  // An Application hands its placeholders on to its own plugin.
  if (!mayBePlaceholder || object.apiVersion.startsWith("argoproj.io/")) return undefined;
  if (getAnnotation(object, IGNORE_PLACEHOLDERS)?.value === "true") return undefined;
  const hasPath = isSecretValue ? VAULT_PATH.test(text) : VAULT_PATH.exec(text)?.[0] === text;
  if (hasPath || (VAULT_KEY.test(text) && getAnnotation(object, "avp.kubernetes.io/path")))
    return describePlaceholder("argocd-vault-plugin");
  return VALS_REFERENCE.test(text) ? describePlaceholder("vals") : undefined;
}

interface UnresolvedField {
  readonly path: FieldPath;
  readonly problem: string;
}

function findInSecret(secret: KubeObject): UnresolvedField | undefined {
  for (const field of ["data", "stringData"]) {
    for (const [key, value] of Object.entries(getFields(secret, field))) {
      const texts = [String(value), ...(field === "data" ? decodeValue(String(value)) : [])];
      const problem = texts.map((text) => diagnose(text.trim(), secret, true)).find(Boolean);
      if (problem) return { path: [field, key], problem };
    }
  }
  return undefined;
}

function findInFields(value: unknown, object: KubeObject): UnresolvedField | undefined {
  const problem = typeof value === "string" && diagnose(value, object, false);
  if (problem) return { path: [], problem };
  const children = Array.isArray(value) ? value.entries() : isFields(value) ? Object.entries(value) : [];
  for (const [key, child] of children) {
    const found = findInFields(child, object);
    if (found) return { ...found, path: [key, ...found.path] };
  }
  return undefined;
}

/** Throws if any of these objects holds ciphertext, or a placeholder that a vault's plugin was to fill in. */
export function refuseUnresolvedSecrets(manifests: readonly Manifest[]): void {
  const parsing = new ParseContext();
  for (const manifest of manifests) {
    const { object } = manifest;
    if (isDecryptionDisabled(object)) continue;
    const found = (isMeantAsSecret(object) && findInSecret(object)) || findInFields(object, object);
    if (!found) continue;
    const field = `${formatPath(found.path)} of ${formatRef(toRef(object))}`;
    parsing.report(locateField(manifest, found.path), `${field} ${found.problem}`);
  }
  parsing.finish(undefined);
}
