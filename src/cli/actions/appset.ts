import { generateApplications } from "../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { printManifests } from "../manifests.ts";

export interface GenerateFlags {
  readonly config?: readonly string[];
  readonly local?: string;
}

export async function generate(file: string, flags: GenerateFlags, invocation: Invocation): Promise<number> {
  const { terminal, interrupts } = invocation;
  const options = { ...flags, signal: interrupts.signal, onWarning: terminal.warn };
  printManifests(await generateApplications(file, options), invocation);
  return EXIT.done;
}
