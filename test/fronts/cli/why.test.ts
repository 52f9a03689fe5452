import { expect, it } from "vitest";
import { renderWhy } from "../../../src/fronts/cli/render/why.ts";
import { textOf } from "./samples.ts";

const COMMIT = "4f2a9c1".padEnd(40, "0");

it.each([
  [COMMIT, "4f2a9c1"],
  [`1.2.3, ${COMMIT}, ${COMMIT}`, "1.2.3, 4f2a9c1, 4f2a9c1"],
  [`1.2.3+${COMMIT}`, `1.2.3+${COMMIT}`],
])("why shows the revision %s as %s", (revision, shown) => {
  const target = { type: "application", name: "shop", namespace: "argocd", state: "ready" } as const;
  const explanation = {
    ...target,
    operation: { status: "Succeeded", revision },
    objects: [],
    deadlocks: [],
    notes: [],
  };
  expect(textOf(renderWhy(explanation, 0))).toContain(`Revision   ${shown}\n`);
});
