/** Keeps secret values out of a preview, and says which keys of an encrypted file differ. It has no I/O. */
import { isApplicationOrSet } from "../argo/ownership.ts";
import { toRef } from "../core/identity.ts";
import { getList, getText, isFields } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, createValueRedactor, findSecretValues, type Redact, walkScalars } from "../core/redact.ts";
import { getConfigData } from "../release/random.ts";
import { findCredentials, findSecretsInYaml } from "../source/render/secrets.ts";
import { listCiphertexts, parseSopsFile } from "../source/sops/file.ts";
import { withoutCredentials } from "../source/url.ts";
import { normalize } from "./fields.ts";
import type { AppPair } from "./ownership.ts";
import type { EncryptedFileChange } from "./report.ts";

/** A value that no other app would have by chance. A word or an address in one app's Secret must not garble them all. */
const DISTINCTIVE = /^(?!\w+:\/\/[^@]*$)(?=.*\d|.*[a-z].*[A-Z]|.{16}).{8,}/s;

/** The values in an Application or a set that look like credentials. Their chart may not be there to show it. */
function findInlineCredentials(value: unknown, key = ""): string[] {
  if (typeof value === "string") return /^patch|\/patches$/.test(key) ? findSecretsInYaml(value) : [];
  if (Array.isArray(value)) return value.flatMap((item) => findInlineCredentials(item, key));
  if (!isFields(value)) return [];
  const named = getText(value, "name");
  return [
    ...(named ? findCredentials({ [named.replace(/.*\./, "")]: value.value ?? value.string }) : []),
    ...(["values", "valuesObject"].includes(key) || getList(value, "elements").length > 0
      ? findCredentials(value)
      : []),
    ...Object.entries(value).flatMap(([name, field]) => findInlineCredentials(field, name)),
  ];
}

function listObjects({ base, head }: AppPair): KubeObject[] {
  const manifests = [base, head].flatMap((snapshot) =>
    snapshot ? [snapshot.manifest, ...(snapshot.rendered?.output?.manifests ?? [])] : [],
  );
  return manifests.map(({ object }) => object);
}

/**
 * Gives the redactor for what is said of an app, or of none. `others` are more objects whose secrets are to be hidden,
 * and `written` are the secret values of files, which no rendered app need declare.
 */
export function createFleetRedactor(
  apps: readonly AppPair[],
  others: readonly KubeObject[],
  written: readonly string[],
): (app?: AppPair) => Redact {
  const all = [...new Set([...apps.flatMap(listObjects), ...others])];
  const keys = new Set(all.flatMap((object) => (object.kind === "Secret" ? Object.keys(getConfigData(object)) : [])));
  const inline = all
    .filter((object) => isApplicationOrSet(toRef(object)))
    .map(normalize)
    .flatMap((object) => {
      // As in `secret: {items: [{key: clientId}]}`, which only names a key.
      const named = [...walkScalars(object)].flatMap(({ key, text }) => (key === "key" && keys.has(text) ? text : []));
      return findInlineCredentials(object).filter((text) => !named.includes(text));
    });
  const isLiteral = (text: string): boolean => !text.includes("{{");
  const known = [...findSecretValues(all).map(({ text }) => text), ...written.filter(isLiteral)];
  const redactShared = createValueRedactor([
    ...inline.filter(isLiteral),
    ...known.filter((text) => DISTINCTIVE.test(text)),
  ]);
  return (app) => {
    const redactOwn = createRedactor(app ? listObjects(app) : others);
    return (text) => withoutCredentials(redactOwn(redactShared(text)));
  };
}

/** How an encrypted file differs, if it is one and any of its values does. */
export function diffEncryptedFile(file: string, before = "", after = ""): EncryptedFileChange | undefined {
  const [was = new Map<string, string>(), is = new Map<string, string>()] = [before, after].map((text) => {
    const parsed = parseSopsFile(text, file);
    return parsed && listCiphertexts(parsed);
  });
  const added = [...is.keys()].filter((key) => !was.has(key));
  const changed = [...is.keys()].filter((key) => was.has(key) && was.get(key) !== is.get(key));
  const removed = [...was.keys()].filter((key) => !is.has(key));
  return added.length + changed.length + removed.length > 0 ? { file, added, changed, removed } : undefined;
}
