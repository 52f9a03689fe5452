import type { Writable } from "node:stream";
import { formatJson, type Line, paint, warning } from "./render/line.ts";

type Stream = NodeJS.WriteStream;

/** A stream that need not be a terminal's. */
export type Output = Writable & Partial<Pick<Stream, "isTTY">>;

/** Results go to standard output, and everything else to standard error. */
export class Terminal {
  readonly #stdout: Output;
  readonly #stderr: Stream;
  readonly #env: NodeJS.ProcessEnv;
  #writeError: Error | undefined;

  constructor(stdout: Output, stderr: Stream, env: NodeJS.ProcessEnv) {
    this.#stdout = stdout;
    this.#stderr = stderr;
    this.#env = env;
    // A reader that has left, as `head` does, is no reason to abandon a deploy.
    stderr.on("error", () => {});
    stdout.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") this.#writeError ??= error;
    });
  }

  /** Whether standard error goes to a person, and not to a log. */
  get isWatched(): boolean {
    return Boolean(this.#stderr.isTTY) && !isSet(this.#env.CI);
  }

  /** Standard error, if a person is watching it and it can be redrawn. */
  get screen(): Stream | undefined {
    const { columns, rows } = this.#stderr;
    return this.isWatched && columns > 0 && rows > 0 && this.#env.TERM !== "dumb" ? this.#stderr : undefined;
  }

  /** Text of our own making, such as help, which is written as it is. */
  write(text: string): void {
    this.#stdout.write(text);
  }

  writeError(text: string): void {
    this.#stderr.write(text);
  }

  print(lines: readonly Line[]): void {
    this.#writeLines(this.#stdout, lines);
  }

  printJson(document: unknown): void {
    this.write(`${formatJson(document)}\n`);
  }

  log(lines: readonly Line[]): void {
    this.#writeLines(this.#stderr, lines);
  }

  readonly warn = (message: string): void => this.log(warning(message));

  hasColour(stream: Output): boolean {
    const { NO_COLOR, FORCE_COLOR, TERM } = this.#env;
    if (NO_COLOR) return false;
    return FORCE_COLOR === undefined ? Boolean(stream.isTTY) && TERM !== "dumb" : isSet(FORCE_COLOR);
  }

  /** Waits until all output has left the process. False if some of the result was lost, as on a full disk. */
  async flush(): Promise<boolean> {
    await drained(this.#stdout);
    if (this.#writeError) this.log([{ mark: "failed", text: `Cannot write the result: ${this.#writeError.message}` }]);
    await drained(this.#stderr);
    return !this.#writeError;
  }

  #writeLines(stream: Output, lines: readonly Line[]): void {
    const colour = this.hasColour(stream);
    if (lines.length > 0) stream.write(lines.map((line) => `${paint(line, colour)}\n`).join(""));
  }
}

function isSet(variable: string | undefined): boolean {
  return Boolean(variable) && variable !== "0" && variable !== "false";
}

/** A stream emits its error a tick after it calls back. */
function drained(stream: Output): Promise<void> {
  return new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
}
