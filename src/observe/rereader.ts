import { setImmediate as nextTurn } from "node:timers/promises";
import { unlessAborted } from "../cluster/abort.ts";
import { keyOf, type ObjectRef } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { type Survey, type SurveyOptions, survey, type Wanted } from "./survey.ts";

/** Reads objects afresh. Those that are asked for together, as a wave's are, share one survey. */
export class Rereader {
  private readonly options: () => SurveyOptions;
  private gathering: { readonly wanted: Wanted[]; readonly done: Promise<Survey> } | undefined;

  /** `options` are asked for each time, as discovery may have found new kinds. */
  constructor(options: () => SurveyOptions) {
    this.options = options;
  }

  async read(ref: ObjectRef, version: string, signal: AbortSignal): Promise<KubeObject | undefined> {
    if (!this.gathering) {
      const wanted: Wanted[] = [];
      const done = nextTurn().then(() => {
        this.gathering = undefined;
        return survey(wanted, this.options());
      });
      this.gathering = { wanted, done };
    }
    this.gathering.wanted.push({ ref, version, essential: true });
    return (await unlessAborted(this.gathering.done, signal)).get(keyOf(ref));
  }
}
