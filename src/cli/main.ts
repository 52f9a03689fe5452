import { listenForInterrupts } from "./interrupts.ts";
import { run } from "./run.ts";
import { Terminal } from "./terminal.ts";

const terminal = new Terminal(process.stdout, process.stderr, process.env);
const code = await run(process.argv.slice(2), terminal, listenForInterrupts(process));
// An idle socket or an unread standard input must not keep a finished command alive.
process.exit(code);
