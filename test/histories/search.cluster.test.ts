/** Plays seeded random histories. docs/testing.md describes the method and the variables. */
import { expect } from "vitest";
import { Limiter } from "../../src/core/limiter.ts";
import { eventually, test } from "../support/app.ts";
import { widgetDefinition } from "../support/objects.ts";
import { GROUP } from "./manifests.ts";
import { type Failure, playHistory, type Tally } from "./play.ts";
import { shrinkHistory } from "./shrink.ts";
import { generateHistory, type Step } from "./steps.ts";

const { FAIRLEAD_TEST_HISTORIES, FAIRLEAD_TEST_SEED, FAIRLEAD_TEST_STEPS } = process.env;
const COUNT = Number(FAIRLEAD_TEST_HISTORIES ?? (FAIRLEAD_TEST_SEED ? 1 : 24));
const FIRST_SEED = Number(FAIRLEAD_TEST_SEED ?? 1);
const COMMAND = "npm test -- test/histories/search";

/** Histories spend most of their time waiting, for a pause or a pod. */
const limit = new Limiter(16);

const print = (text: string) => process.stderr.write(`${text}\n`);

async function defineWidgets(admin) {
  const catalog = await admin.readCatalog();
  await admin.apply(catalog.findByName("CustomResourceDefinition"), widgetDefinition(GROUP));
  await eventually(async () => {
    const api = (await admin.readCatalog({ refresh: true })).find({ group: GROUP, kind: "Widget" });
    await admin.list({ api });
  });
}

function formatFailure(history: Step[], { step, message }: Failure) {
  const steps = history.slice(0, step + 1).map((each, index) => `  ${index + 1}. ${JSON.stringify(each)}`);
  return [...steps, `At step ${step + 1}, the engine ${message}`].join("\n");
}

async function shrinkAndFormat(admin, seed: number, failure: Failure) {
  const failures = new Map<Step[], Failure>();
  const smallest = await shrinkHistory(generateHistory(seed).slice(0, failure.step + 1), async (candidate) => {
    failures.set(candidate, await limit.add(() => playHistory(admin, candidate)));
    return failures.get(candidate)?.rule === failure.rule;
  });
  const last = [...failures].find(([candidate]) => JSON.stringify(candidate) === JSON.stringify(smallest))?.[1];
  return [
    `The history of seed ${seed} fails, and shrinks to:`,
    formatFailure(smallest, last ?? failure),
    `Replay the seed:   FAIRLEAD_TEST_SEED=${seed} ${COMMAND}`,
    `Replay the steps:  FAIRLEAD_TEST_STEPS='${JSON.stringify(smallest)}' ${COMMAND}`,
  ].join("\n");
}

test.runIf(FAIRLEAD_TEST_STEPS)("the given steps break no rule", { timeout: 0 }, async ({ admin }) => {
  await defineWidgets(admin);
  const history = JSON.parse(FAIRLEAD_TEST_STEPS);
  const failure = await playHistory(admin, history);
  expect(failure, failure && formatFailure(history, failure)).toBeUndefined();
});

// Each run has a timeout of its own, and shrinking may take minutes.
test.skipIf(FAIRLEAD_TEST_STEPS)(`${COUNT} random histories break no rule`, { timeout: 0 }, async ({ admin }) => {
  expect(Number.isInteger(FIRST_SEED) && Number.isInteger(COUNT) && COUNT > 0, "a whole seed and count").toBe(true);
  await defineWidgets(admin);
  const tally: Tally = {};
  const failures = new Map<number, Failure>();
  let played = 0;
  const play = async (seed: number) => {
    if (failures.size > 0) return;
    const failure = await playHistory(admin, generateHistory(seed), tally);
    if (++played % 100 === 0) print(`${played} of ${COUNT} histories played`);
    if (!failure) return;
    failures.set(seed, failure);
    print(`Seed ${seed}, step ${failure.step + 1}: the engine ${failure.message}`);
  };
  await Promise.all(Array.from({ length: COUNT }, (_, index) => limit.add(() => play(FIRST_SEED + index))));
  if (FAIRLEAD_TEST_HISTORIES) print(`In ${played} histories: ${JSON.stringify(tally, Object.keys(tally).sort(), 2)}`);

  const seed = Math.min(...failures.keys());
  if (failures.size > 0) expect.fail(await shrinkAndFormat(admin, seed, failures.get(seed)));
  expect(played).toBe(COUNT);
});
