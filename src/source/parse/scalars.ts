/**
 * What an unquoted word means to kubectl. That is neither YAML 1.1 nor 1.2: `yes` is a boolean and `0644` is octal,
 * but dates and `12:30:45` are text.
 */
import { FAILSAFE_SCHEMA, Type } from "js-yaml";

const TAG = "tag:yaml.org,2002:";
export const FLOAT_TAG = `${TAG}float`;
export const MERGE_TAG = `${TAG}merge`;

const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const STARTS_AS_NUMBER = /^[-+\d]/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
/** A number that starts with a dot. After a leading dot, an underscore counts only between two digits. */
const FRACTION = /^\.(?!.*(?:\D_|_\D|_$))\d/;
const INFINITY = /^[-+]?\.(?:inf|Inf|INF)$/;
const NOT_A_NUMBER = /^\.(?:nan|NaN|NAN)$/;
const BASE64 = /^[A-Za-z\d+/\r\n]*(?:=[=\r\n]*)?$/;

function parseInteger(text: string): number | bigint | undefined {
  if (!STARTS_AS_NUMBER.test(text)) return undefined;
  const [, sign, digits] = INTEGER.exec(text.replaceAll("_", "")) ?? [];
  const literal = digits?.replace(/^0(?=\d)/, "0o");
  // BigInt is slow on very long digit strings, and those are out of range anyway.
  if (literal === undefined || Number(literal) > 2 ** 64) return undefined;
  const magnitude = BigInt(literal);
  const value = sign === "-" ? -magnitude : magnitude;
  if (BigInt.asIntN(64, value) === value) return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  // An unsigned 64-bit integer is still a number, but Kubernetes has only a float to hold it.
  return sign === "" && BigInt.asUintN(64, value) === value ? Number(value) : undefined;
}

function parseFloatScalar(text: string): number | undefined {
  if (INFINITY.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (NOT_A_NUMBER.test(text)) return Number.NaN;
  if (!STARTS_AS_NUMBER.test(text) && !FRACTION.test(text)) return undefined;
  const digits = text.replaceAll("_", "");
  const value = FLOAT.test(digits) ? Number(digits) : Number.NaN;
  // Adding zero turns -0 into 0.
  return Number.isFinite(value) ? value + 0 : undefined;
}

function parseBoolean(text: string): boolean | undefined {
  if (TRUE.test(text)) return true;
  return FALSE.test(text) ? false : undefined;
}

/** The name that a float gets as a key: the shortest that tells 32-bit floats apart, in Go's notation. */
export function formatFloatKey(value: number): string {
  const single = Math.fround(value);
  if (Number.isNaN(single)) return ".nan";
  if (!Number.isFinite(single)) return single > 0 ? ".inf" : "-.inf";
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const shortest = Number(single.toPrecision(digits));
  const plain = shortest === 0 || (Math.abs(shortest) >= 1e-4 && Math.abs(shortest) < 1e6);
  return plain ? String(shortest) : shortest.toExponential().replace(/(?<=e[-+])\d$/, "0$&");
}

/** Defines a type of scalar. `read` gives undefined for text that is not of this type. */
function defineScalar(name: string, read: (text: string) => unknown): Type {
  return new Type(TAG + name, {
    kind: "scalar",
    resolve: (text: string | null) => read(text ?? "") !== undefined,
    construct: (text: string | null) => read(text ?? ""),
  });
}

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    defineScalar("null", (text) => (NULL.test(text) ? null : undefined)),
    defineScalar("bool", parseBoolean),
    defineScalar("int", parseInteger),
    defineScalar("float", parseFloatScalar),
    defineScalar("merge", (text) => (text === "<<" ? text : undefined)),
  ],
  explicit: [
    defineScalar("binary", (text) => (BASE64.test(text) ? Buffer.from(text, "base64").toString() : undefined)),
    // Any other tag is ignored, and makes a scalar text.
    ...(["scalar", "sequence", "mapping"] as const).map(
      (kind) => new Type("", { kind, multi: true, construct: (value: unknown) => value ?? "" }),
    ),
  ],
});
