/** Writes to standard output and standard error. */
import type { Writable } from "node:stream";
import { formatJson, type Line, paint, renderWarning } from "./render/line.ts";

type Stream = NodeJS.WriteStream;

/** A stream that need not be a terminal's. */
export type OutputStream = Writable & Partial<Pick<Stream, "isTTY">>;

/** Results go to standard output, and everything else to standard error. */
export class Terminal {
  readonly #stdout: OutputStream;
  readonly #stderr: Stream;
  readonly #env: NodeJS.ProcessEnv;
  readonly #lost = new AbortController();
  #writeError: Error | undefined;

  constructor(stdout: OutputStream, stderr: Stream, env: NodeJS.ProcessEnv) {
    this.#stdout = stdout;
    this.#stderr = stderr;
    this.#env = env;
    // A reader that has left, as `head` does, is no reason to abandon a deploy.
    stderr.on("error", () => {});
    stdout.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") this.#writeError ??= error;
      this.#lost.abort(error);
    });
  }

  /** Aborts once standard output takes no more, for a command that would otherwise print for ever. */
  get outputLost(): AbortSignal {
    return this.#lost.signal;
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

  writeError(text: string): void {
    this.#stderr.write(text);
  }

  /** Prints lines, or Fairlead's own text, such as help, as it is. */
  print(output: readonly Line[] | string): void {
    if (typeof output === "string") this.#stdout.write(output);
    else this.#writeLines(this.#stdout, output);
  }

  printJson(document: unknown): void {
    this.print(`${formatJson(document)}\n`);
  }

  log(lines: readonly Line[]): void {
    this.#writeLines(this.#stderr, lines);
  }

  readonly warn = (message: string): void => this.log(renderWarning(message));

  hasColour(stream: OutputStream): boolean {
    const { NO_COLOR, FORCE_COLOR, TERM } = this.#env;
    if (NO_COLOR) return false;
    return FORCE_COLOR === undefined ? Boolean(stream.isTTY) && TERM !== "dumb" : isSet(FORCE_COLOR);
  }

  /** Waits until all output has left the process. False if some of the result was lost, as on a full disk. */
  async flush(): Promise<boolean> {
    await waitForDrain(this.#stdout);
    if (this.#writeError) this.log([{ mark: "failed", text: `Cannot write the result: ${this.#writeError.message}` }]);
    await waitForDrain(this.#stderr);
    return !this.#writeError;
  }

  #writeLines(stream: OutputStream, lines: readonly Line[]): void {
    if (lines.length === 0) return;
    const colour = this.hasColour(stream);
    stream.write(lines.map((line) => `${paint(line, colour)}\n`).join(""));
  }
}

function isSet(variable: string | undefined): boolean {
  return Boolean(variable) && variable !== "0" && variable !== "false";
}

/** Waits until a stream has written everything. A stream emits its error a tick after it calls back. */
function waitForDrain(stream: OutputStream): Promise<void> {
  return new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
}
