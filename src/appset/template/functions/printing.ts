import { isNil, kindOf, show } from "../values.ts";
import { any, count, type Functions, headed, refuse, text } from "./define.ts";

const VERB = /%([-+0]*)(\d*)(?:\.(\d+))?(.?)/gs;

function bodyOf(verb: string, value: unknown, precision: number | undefined): string {
  const isNumber = kindOf(value) === "float64";
  if (verb === "v" || (verb === "t" && typeof value === "boolean")) return show(value);
  if (verb === "s" && !isNil(value)) return show(value).slice(0, precision);
  if (verb === "q" && !isNil(value)) return JSON.stringify(show(value));
  if (verb === "d" && isNumber) return String(value);
  if (verb === "f" && isNumber) return Number(value).toFixed(precision ?? 6);
  if (verb === "x") return isNumber ? Number(value).toString(16) : Buffer.from(text(value)).toString("hex");
  // Go would print its complaint into the result.
  return refuse(`%${verb} cannot print ${isNil(value) ? "a value that is absent" : `a ${kindOf(value)}`}`);
}

function printf(format: string, args: readonly unknown[]): string {
  const left = args.toReversed();
  const result = format.replace(VERB, (_, flags: string, width: string, digits: string | undefined, verb: string) => {
    if (verb === "%") return verb;
    const value = left.pop();
    const body = bodyOf(verb, value, digits === undefined ? undefined : Number(digits));
    const signed = flags.includes("+") && "df".includes(verb) && Number(value) >= 0 ? `+${body}` : body;
    const length = count(Number(width));
    if (flags.includes("-")) return signed.padEnd(length);
    if (!flags.includes("0")) return signed.padStart(length);
    const [sign = ""] = (typeof value === "number" && /^[-+]/.exec(signed)) || [];
    return sign + signed.slice(sign.length).padStart(length - sign.length, "0");
  });
  return left.length > 0 ? refuse("it has more arguments than verbs") : result;
}

/** A space goes between two values only if neither is a string. */
function print(args: readonly unknown[]): string {
  const isSpaced = (index: number) =>
    index > 0 && args.slice(index - 1, index + 1).every((each) => typeof each !== "string");
  return args.map((each, index) => (isSpaced(index) ? " " : "") + show(each)).join("");
}

export const PRINTING: Functions = {
  print,
  println: (args) => `${args.map(show).join(" ")}\n`,
  printf: headed(text, any, printf),
  urlquery: (args) =>
    new URLSearchParams({ "": print(args) }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~"),
};
