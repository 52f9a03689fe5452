import { EventEmitter } from "node:events";
import { Writable } from "node:stream";
import { afterEach, expect, it, vi } from "vitest";
import { listenForInterrupts } from "../../../src/fronts/cli/invocation.ts";
import { formatJson, paint } from "../../../src/fronts/cli/render/line.ts";
import { Terminal } from "../../../src/fronts/cli/terminal.ts";

const TTY = { isTTY: true, columns: 80, rows: 24 };

function stream(traits: object = {}, errorCode?: string) {
  const sink = new Writable({
    write(chunk, _, done) {
      sink.text += chunk;
      done(errorCode ? Object.assign(new Error(errorCode), { code: errorCode }) : undefined);
    },
  }) as NodeJS.WriteStream & { text: string };
  return Object.assign(sink, { text: "" }, traits);
}

afterEach(() => vi.useRealTimers());

it.each([
  ["colours", "\x1b[31mred\x1b[0m", "red"],
  ["a window title", "\x1b]0;title\x07text", "text"],
  ["an eight-bit sequence", "a\x9b2Jb", "ab"],
  ["a carriage return", "failed\rready", "failed ready"],
  ["a line break", "a\nb", "a b"],
  ["a bell and a backspace", "a\x07\bb", "a  b"],
  ["a change of direction", "a\u202eb", "a b"],
])("keeps %s in a log line from the terminal", (_, text, shown) => {
  expect(paint({ text }, true)).toBe(shown);
});

it("escapes control characters in JSON, and loses none", () => {
  const document = { log: "\x1b[2J\x9b\x7f\u202e\né" };
  expect(formatJson(document)).toBe('{\n  "log": "\\u001b[2J\\u009b\\u007f\\u202e\\né"\n}');
  expect(JSON.parse(formatJson(document))).toEqual(document);
});

it.each<[object, NodeJS.ProcessEnv, boolean, boolean]>([
  [TTY, {}, true, true],
  [TTY, { NO_COLOR: "1" }, false, true],
  [TTY, { TERM: "dumb" }, false, false],
  [TTY, { CI: "true" }, true, false],
  [{ ...TTY, columns: 0, rows: 0 }, {}, true, false],
  [{}, {}, false, false],
  [{}, { FORCE_COLOR: "1" }, true, false],
])("on %j with %j, colour is %s and redrawing is %s", (traits, env, colour, redraws) => {
  const stdout = stream(traits);
  const terminal = new Terminal(stdout, stream(traits), env);
  terminal.print([{ mark: "done", text: "ok" }]);
  expect(stdout.text).toBe(colour ? "\x1b[32m✓\x1b[39m ok\n" : "✓ ok\n");
  expect(terminal.screen !== undefined).toBe(redraws);
});

it.each([
  ["EPIPE", true, ""],
  ["ENOSPC", false, "✗ Cannot write the result: ENOSPC\n"],
])("after %s, the result counts as delivered: %s", async (code, delivered, complaint) => {
  const stderr = stream();
  const terminal = new Terminal(stream({}, code), stderr, {});
  terminal.print([{ text: "result" }]);
  expect(await terminal.flush()).toBe(delivered);
  expect(stderr.text).toBe(complaint);
});

it.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("aborts on %s, takes its echo for the same one, and exits with %i on a later one", (name, code) => {
  vi.useFakeTimers();
  const host = Object.assign(new EventEmitter(), { exit: vi.fn() });
  const interrupts = listenForInterrupts(host);
  host.emit(name);
  vi.advanceTimersByTime(50);
  host.emit(name);
  expect([interrupts.signal.aborted, interrupts.exitCode]).toEqual([true, code]);
  expect(host.exit).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1000);
  host.emit(name);
  expect(host.exit).toHaveBeenCalledWith(code);
});
