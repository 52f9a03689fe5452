/** The templates that users write, and how one of their fields is rendered. */
import { randomUUID } from "node:crypto";
import { FairleadError } from "../../core/errors.ts";
import { escapeUnicode, type Fields, getIn, isFields } from "../../core/json.ts";
import { walkScalars } from "../../core/redact.ts";
import { catchOverflow, StepBudget } from "../template/budget.ts";
import { executeTemplate, type PrintedAction } from "../template/execute.ts";
import { FUNCTIONS } from "../template/functions/all.ts";
import { any, count, fixed, headed, refuse, type TemplateFunction, text } from "../template/functions/define.ts";
import { TemplateParser } from "../template/parse.ts";
import { createDateFunctions } from "../template/time.ts";
import { formatValue } from "../template/values.ts";
import { createJsonPrinter, escapeHtml, escapeJson, type TextFormat } from "./escape.ts";
import { SERVICE_TYPES } from "./services.ts";

export interface NotificationTemplate {
  readonly name: string;
  /** `message`, and a block for each type of service. */
  readonly fields: Fields;
  /** Why some of those cannot be used, by their names. */
  readonly problems: ReadonlyMap<string, FairleadError>;
}

const escapeJs = (value: unknown): string =>
  JSON.stringify(formatValue(value))
    .slice(1, -1)
    .replace(/['<>&=]/g, escapeUnicode);

function callFunction(callee: unknown, args: readonly unknown[]): unknown {
  return typeof callee === "function" ? callee(args) : refuse("that is no function");
}

/** The functions that a set's templates lack, since they need none or must give the same result each time. */
function listFunctions(now: number): Map<string, TemplateFunction> {
  const own = {
    ...createDateFunctions(now),
    call: headed(any, any, callFunction),
    html: fixed([any], (value) => escapeHtml(formatValue(value))),
    js: fixed([any], escapeJs),
    abbrev: fixed([count, text], (most, value) =>
      most < 4 || value.length <= most ? value : `${value.slice(0, most - 3)}...`,
    ),
    uuidv4: fixed([], randomUUID),
  };
  return new Map([...FUNCTIONS, ...Object.entries(own)]);
}

const FUNCTION_NAMES = new Set(listFunctions(0).keys());

function checkField(source: string, block: string): void {
  const { functions, fields } = catchOverflow(() => new TemplateParser(source).parse());
  const unknown = [...functions].find((name) => !FUNCTION_NAMES.has(name));
  if (unknown) refuse(`the function ${unknown} is not supported`);
  if (fields.has("GetAppDetails")) refuse("the function repo.GetAppDetails is not supported");
  // Any other block goes to whichever recipient an Application names.
  if (block !== "webhook" && /(?<![\w)\]])\$?\.secrets\b/.test(source) && fields.has("secrets"))
    refuse(".secrets is given only to the block of a webhook");
}

/** Checks `message`, and the blocks of the supported services. `report` is told of each that is wrong. */
export function parseNotificationTemplate(
  name: string,
  fields: unknown,
  report: (problem: string) => FairleadError,
): NotificationTemplate {
  if (!isFields(fields)) refuse("It must be a mapping, with a message or a block for a service.");
  const problems = new Map<string, FairleadError>();
  for (const block of ["message", ...SERVICE_TYPES]) {
    try {
      for (const { text: source } of walkScalars(getIn(fields, block))) checkField(source, block);
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      problems.set(block, report(`In ${block}, ${error.message}.`));
    }
  }
  return { name, fields, problems };
}

export interface RenderOptions extends TextFormat {
  readonly variables: Fields;
  /** Texts of the administrator's, which may hold markup as the template's own text does. */
  readonly trusted: readonly string[];
  readonly now: number;
}

/** The functions that put texts together. In what they give, the template's own parts keep their markup. */
const JOINERS = ["printf", "print", "println", "cat", "join"];

export function renderField(source: string, options: RenderOptions): string {
  const { variables, trusted, now, isJson, encoder = "", escape: escapeMarkup = (value) => value } = options;
  const program = catchOverflow(() => new TemplateParser(source).parse());
  const functions = listFunctions(now);
  /** The texts that are known to need less escaping than a value does, with what they are printed as. */
  const escaped = new Map([...program.literals, ...trusted].map((each) => [each, each]));
  const escapeValue = (value: string): string => escaped.get(value) ?? escapeMarkup(value);
  const escapeArgument = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(escapeArgument);
    return typeof value === "string" || isFields(value) ? escapeValue(formatValue(value)) : value;
  };
  const joined = new Map<string, string>();
  for (const name of JOINERS) {
    const join = FUNCTIONS.get(name);
    functions.set(name, (args) => {
      const result = String(join?.(args));
      escaped.set(result, String(join?.(args.map(escapeArgument))));
      const [glue, items] = args;
      if (name === "join" && typeof glue === "string" && program.literals.has(glue) && /^"\s*,\s*"$/.test(glue)) {
        const parts = [items].flat().map((each) => escapeJson(escapeValue(formatValue(each))));
        joined.set(result, parts.join(glue));
      }
      return result;
    });
  }
  const encode = functions.get(encoder);
  const trust = (result: unknown): unknown => escaped.set(String(result), String(result)) && result;
  if (encode) {
    functions.set(encoder, (args) => trust(encode(args)));
    functions.set("call", ([callee, ...args]) =>
      callee === encode ? trust(encode(args)) : callFunction(callee, args),
    );
  }
  const print = isJson
    ? createJsonPrinter(escapeValue, program.literals, joined)
    : (action: PrintedAction) => escapeValue(action.text);
  const budget = new StepBudget("the template");
  return budget.time(() =>
    catchOverflow(() => executeTemplate(program, variables, { isStrict: false, budget, functions, print })),
  );
}
