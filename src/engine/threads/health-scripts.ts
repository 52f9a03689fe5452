import { getMessage } from "../../core/errors.ts";
import { createScriptCheck, SCRIPT_TIME_LIMIT, toTimedOutHealth } from "../../health/lua/script-check.ts";
import type { HealthScript } from "../../health/lua/scripts.ts";
import type { BackgroundCheck, HealthCheck } from "../../health/verdict.ts";
import { readLuaBinary } from "../../source/parse/config-files.ts";
import { runJob } from "./pool.ts";

/** Most runs take a millisecond or two. The second limit keeps a large object from queueing behind endless runs. */
const LIMITS = [25, 150, SCRIPT_TIME_LIMIT];

/** A check that runs these scripts, in a worker for those who can wait. It rejects if one has a syntax error. */
export async function loadScriptCheck(sources: readonly (readonly HealthScript[])[]): Promise<HealthCheck> {
  const { check, findScript } = createScriptCheck(sources, await readLuaBinary());
  const background: BackgroundCheck = {
    covers: (object) => findScript(object) !== undefined,
    run: async (object, owner, signal) => {
      const script = findScript(object);
      if (!script) return undefined;
      const options = { limits: LIMITS, accounts: [script.name, owner], signal };
      try {
        return (await runJob({ type: "health", script, object }, options)) ?? toTimedOutHealth(script);
      } catch (error) {
        return { status: "Unknown", message: `${script.name} could not be run: ${getMessage(error)}` };
      }
    },
  };
  return Object.assign(check, { background });
}
