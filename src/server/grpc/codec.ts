/** Turns the JSON of Argo CD's API into protobuf and back, by `schema.ts`. Pure. */
import protobuf from "protobufjs/minimal.js";
import { memoize } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import {
  type Fields,
  getFields,
  getIn,
  getList,
  isEmpty,
  isFields,
  parseJson,
  toUnsortedJson,
} from "../../core/json.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { MESSAGES, type MessageName } from "./schema.ts";

type TypeName = "string" | "bool" | "int" | MessageName;

interface Field {
  readonly number: number;
  /** Undefined for a message whose fields JSON has in its parent. */
  readonly name: string | undefined;
  readonly type: TypeName;
  readonly shape?: "[]" | "{}";
  readonly keepsZero?: boolean;
  readonly since?: ClientVersion;
}

/** A major and a minor version of Argo CD, as one number that sorts. */
export type ClientVersion = number;

const toClientVersion = (major: unknown, minor: unknown): ClientVersion => Number(major) * 1000 + Number(minor);

/** The version of Argo CD that a user agent names. Undefined for any other client. */
export function parseClientVersion(userAgent = ""): ClientVersion | undefined {
  const [, major, minor] = /\bargocd-client\/v(\d+)\.(\d+)/.exec(userAgent) ?? [];
  return major === undefined ? undefined : toClientVersion(major, minor);
}

const FIELD = /(\d+) (?:\.\.\.|(\w+)(!)?:?)(\w+)?(\[\]|\{\})?(?: @(\d+)\.(\d+))?/g;
const PARSED = new Map<MessageName, readonly Field[]>();

function listFields(message: MessageName): readonly Field[] {
  return memoize(PARSED, message, () =>
    [...MESSAGES[message].matchAll(FIELD)].map(([, number, name, mark, type = "string", shape, major, minor]) => ({
      ...{ number: Number(number), name, type: type as TypeName, shape: shape as Field["shape"] },
      ...{ keepsZero: mark !== undefined, since: major ? toClientVersion(major, minor) : undefined },
    })),
  );
}

const listEntryFields = (type: TypeName): readonly Field[] => [
  { number: 1, name: "key", type: "string", keepsZero: true },
  { number: 2, name: "value", type, keepsZero: true },
];

const [VARINT, DELIMITED] = [0, 2];
const ZEROS: Partial<Record<TypeName, unknown>> = { string: "", bool: false, int: 0 };

/** How each type that JSON has as one value becomes a message, and back. */
const WRAPPERS: Partial<Record<TypeName, { wrap(value: unknown): Fields; unwrap(fields: Fields): unknown }>> = {
  time: {
    wrap: (value) => ({ seconds: Math.floor(Date.parse(String(value)) / SECOND) }),
    unwrap: ({ seconds }) => (Number(seconds) > 0 ? formatTimestamp(Number(seconds) * SECOND) : undefined),
  },
  json: {
    wrap: (value) => ({ raw: toUnsortedJson(value) }),
    unwrap: ({ raw }) => {
      const value = parseJson(String(raw ?? "null"));
      if (value === undefined) throw new FairleadError("input", "The request has values that are not JSON.");
      return value ?? undefined;
    },
  },
  intOrString: {
    wrap: (value) => (typeof value === "number" ? { intVal: value } : { type: 1, strVal: value }),
    unwrap: ({ type, intVal = 0, strVal = "" }) => (type ? strVal : intVal),
  },
};

/** A value of the wrong type is left out, since the CRD lets anything through and a client would fail on it. */
function writeValue(writer: protobuf.Writer, { number, type }: Field, value: unknown, client?: ClientVersion): void {
  const writeTag = (wireType: number) => writer.uint32((number << 3) | wireType);
  if (value === undefined || value === null) return;
  if (type === "string") {
    if (typeof value !== "object") writeTag(DELIMITED).string(String(value));
  } else if (type === "bool") {
    if (typeof value === "boolean") writeTag(VARINT).bool(value);
  } else if (type === "int") {
    if (Number.isSafeInteger(value)) writeTag(VARINT).int64(Number(value));
  } else {
    const fields = WRAPPERS[type]?.wrap(value) ?? value;
    if (isFields(fields)) writeFields(writeTag(DELIMITED).fork(), listFields(type), fields, client).ldelim();
  }
}

function hasAnyField(message: MessageName, value: Fields): boolean {
  return listFields(message).some(({ name, type }) =>
    name ? value[name] !== undefined : hasAnyField(type as MessageName, value),
  );
}

function writeFields(writer: protobuf.Writer, fields: readonly Field[], value: Fields, client?: ClientVersion) {
  for (const field of fields) {
    const { name, number, type, shape, since = 0 } = field;
    if (client !== undefined && client < since) continue;
    if (!name) writeValue(writer, field, hasAnyField(type as MessageName, value) ? value : undefined, client);
    else if (!shape) writeValue(writer, field, value[name], client);
    else if (shape === "[]") for (const item of getList(value, name)) writeValue(writer, field, item, client);
    else
      for (const [key, item] of Object.entries(getFields(value, name)))
        writeFields(writer.uint32((number << 3) | DELIMITED).fork(), listEntryFields(type), {
          key,
          value: item,
        }).ldelim();
  }
  return writer;
}

/** With `client`, it leaves out the fields that such a client does not have. */
export function encodeMessage(message: MessageName, value: object, client?: ClientVersion): Uint8Array {
  return writeFields(protobuf.Writer.create(), listFields(message), value as Fields, client).finish();
}

/** What a client sends in these is of no use to the server, so a field that is new there is no loss. */
const UNREAD: readonly TypeName[] = ["ObjectMeta", "Status", "Operation"];

const readNumber = (reader: protobuf.Reader): number => protobuf.util.LongBits.from(reader.int64()).toNumber();

/** `owner` is the message in which an unknown field is refused. Undefined passes over such fields. */
function readValues(reader: protobuf.Reader, type: TypeName, wireType: number, owner?: string): unknown[] {
  if (type === "string") return [reader.string()];
  if (type === "bool") return [reader.bool()];
  if (type === "int") {
    if (wireType === VARINT) return [readNumber(reader)];
    const [packed, numbers] = [protobuf.Reader.create(reader.bytes()), [] as number[]];
    while (packed.pos < packed.len) numbers.push(readNumber(packed));
    return numbers;
  }
  const fields = readFields(reader.bytes(), listFields(type), owner && !UNREAD.includes(type) ? type : undefined);
  const wrapper = WRAPPERS[type];
  return [wrapper ? wrapper.unwrap(fields) : fields];
}

/** Go sends most fields even when they are not set, so only one that holds something would be missed. */
function skipUnknown(reader: protobuf.Reader, number: number, wireType: number, owner: string | undefined): void {
  const start = reader.pos;
  reader.skipType(wireType);
  if (!owner || reader.buf.subarray(start, reader.pos).every((byte) => byte === 0)) return;
  const field = owner === "Spec" && number === 9 ? "spec.sourceHydrator" : `the field ${number} of ${owner}`;
  throw new FairleadError("input", `The request sets ${field}, which Fairlead does not support. Nothing was changed.`);
}

const isZero = (value: unknown): boolean => !value || (typeof value === "object" && isEmpty(value as Fields));

function readFields(bytes: Uint8Array, fields: readonly Field[], owner: string | undefined): Fields {
  const [reader, read] = [protobuf.Reader.create(bytes), new Map<Field, unknown[]>()];
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    const [number, wireType] = [tag >>> 3, tag & 7];
    const field = fields.find((each) => each.number === number);
    if (!field) skipUnknown(reader, number, wireType, owner);
    else {
      const values = memoize(read, field, () => []);
      if (field.shape === "{}") values.push(readFields(reader.bytes(), listEntryFields(field.type), owner));
      else for (const value of readValues(reader, field.type, wireType, owner)) values.push(value);
    }
  }
  const entries = fields.flatMap((field): [string, unknown][] => {
    const { name, type, shape, keepsZero } = field;
    const values = read.get(field) ?? [];
    if (!name) return Object.entries(getFields(values.at(-1)));
    const toEntry = (each: unknown) => [getIn(each, "key") ?? "", getIn(each, "value") ?? ZEROS[type]];
    const value = shape === "{}" ? Object.fromEntries(values.map(toEntry)) : shape ? values : values.at(-1);
    return value === undefined || (isZero(value) && !keepsZero) ? [] : [[name, value]];
  });
  return Object.fromEntries(entries);
}

/** Gives a message as JSON, without what is not set. It refuses one that sets a field that the schema lacks. */
export function decodeMessage(message: MessageName, bytes: Uint8Array): Fields {
  try {
    return readFields(bytes, listFields(message), message);
  } catch (cause) {
    if (cause instanceof FairleadError) throw cause;
    throw new FairleadError("input", `The request is not a valid ${message}.`, { cause });
  }
}
