/** The entry point of a thread that runs users' Lua and jq, one job at a time. */
import { parentPort } from "node:worker_threads";
import type { Jq } from "jq-wasm/inline";
import { TIMED_OUT, tryWithin } from "../../core/time-limit.ts";
import { createScriptRunner, type ScriptRunner } from "../../health/lua/script-check.ts";
import { checkExpression, findExpressionPaths } from "../../plan/diff/ignore/jq.ts";
import { readLuaBinary } from "../../source/parse/config-files.ts";
import type { Job, JobReply, JobRequest } from "./jobs.ts";

let runScript: ScriptRunner | undefined;
let idleJq: Jq | undefined;

async function loadJq(): Promise<Jq> {
  const jq = await (await import("jq-wasm/inline")).loadJq();
  // A first run loads parts of Node, which stay broken for good if the time limit stops that.
  findExpressionPaths(jq, ".", {});
  return jq;
}

/** Loads what a job needs, which does not count against its limit. */
async function prepare(job: Job): Promise<() => JobReply["result"]> {
  if (job.type === "health") {
    runScript ??= createScriptRunner(await readLuaBinary());
    return runScript.bind(undefined, job.script, job.object);
  }
  const jq = idleJq ?? (await loadJq());
  // An instance that is stopped in mid-run has a broken heap, so only one that ends its run is kept.
  idleJq = undefined;
  const { expression, object } = job;
  return () => {
    try {
      const result = object ? findExpressionPaths(jq, expression, object) : (checkExpression(jq, expression) ?? []);
      idleJq = jq;
      return result;
    } catch {
      return "needs more memory than jq has";
    }
  };
}

async function answer({ job, limit }: JobRequest, allowed = limit): Promise<JobReply> {
  const tried = tryWithin(limit, allowed, await prepare(job));
  if ("retryFor" in tried) return answer({ job, limit }, tried.retryFor);
  return tried.result === TIMED_OUT ? {} : { result: tried.result };
}

parentPort?.on("message", async (request: JobRequest) => parentPort?.postMessage(await answer(request)));
