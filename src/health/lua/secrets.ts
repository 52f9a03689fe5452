import { fieldsAt, textAt, withField } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { redactorFor } from "../../resource/redact.ts";
import type { Health } from "../verdict.ts";

const MASK = "[redacted]";
const LAST_APPLIED = ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];
const WITHHELD = "The script's message is withheld, as it depends on the Secret's values.";

/**
 * A script may cut or decode a value, so no search could find it in the message. The script runs again with the values
 * masked, and the message is shown only as that run gives it, or if it is a constant of the script.
 */
export function checkSecret(secret: KubeObject, script: string, run: (object: KubeObject) => Health): Health {
  const { status, message } = run(secret);
  if (message === "" || [`"${message}"`, `'${message}'`].some((literal) => script.includes(literal))) {
    return { status, message: redactorFor([secret])(message) };
  }
  const paths = [
    ...["data", "stringData"].flatMap((field) => Object.keys(fieldsAt(secret, field)).map((key) => [field, key])),
    ...(textAt(secret, ...LAST_APPLIED) ? [LAST_APPLIED] : []),
  ];
  const masked = run(paths.reduce((object, path) => withField(object, path, MASK), secret)).message;
  const values = paths.flatMap((path) => textAt(secret, ...path) || []).sort((a, b) => b.length - a.length);
  const redacted = values.reduce((text, value) => text.replaceAll(value, MASK), message);
  return { status, message: masked === message || masked === redacted ? masked : WITHHELD };
}
