import { fstatSync, writeFileSync } from "node:fs";
import { Writable } from "node:stream";
import { listenForInterrupts } from "./invocation.ts";
import { run } from "./run.ts";
import { type OutputStream, Terminal } from "./terminal.ts";

/** Opens standard output. Node's own stream for a file takes a short write, as on a full disk, for a whole one. */
function openStandardOutput(): OutputStream {
  if (!fstatSync(process.stdout.fd).isFile()) return process.stdout;
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        writeFileSync(process.stdout.fd, chunk);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
}

const terminal = new Terminal(openStandardOutput(), process.stderr, process.env);
const code = await run(process.argv.slice(2), terminal, listenForInterrupts(process));
// An idle socket or an unread standard input must not keep a finished command alive.
process.exit(code);
