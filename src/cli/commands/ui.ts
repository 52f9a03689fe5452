import { InvalidArgumentError } from "commander";
import type { UiFlags } from "../actions/ui.ts";
import type { Declaration } from "../invocation.ts";

function portOf(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}

export const declareUi: Declaration = (program, perform) => {
  program
    .command("ui")
    .description("serve a live web page of what each app is waiting for, and print its address")
    .addHelpText("after", "\nIt lists the apps of every namespace, or only those of -n.")
    .option("--port <port>", "listen on this port of 127.0.0.1 (default: a free one)", portOf)
    .option("--allow-actions", "let the page refresh and sync Applications")
    .action((flags: UiFlags) =>
      perform(async (invocation) => (await import("../actions/ui.ts")).ui(flags, invocation)),
    );
};
