import { expect, test } from "vitest";
import { APPLICATION_WORDING, formatOperationError } from "../../src/argo/status/wording.ts";
import { RefusalError } from "../../src/core/errors.ts";
import { createRedactor, redactError } from "../../src/core/redact.ts";
import { FLAG_WORDING } from "../../src/core/wording.ts";
import { supervise } from "../../src/engine/supervise.ts";
import { secret } from "../support/objects.ts";

test("a refusal in a status has its cause first, and no secret value", () => {
  const refusal = new RefusalError("refused", {
    summary: "A dry run failed, so nothing was written.",
    causes: ["ConfigMap/a is rejected.\n  │ bad value hunter2-value"],
    evidence: "bad value hunter2-value",
  });
  const error = redactError(refusal, createRedactor([secret("db", { password: "hunter2-value" })]));
  expect(formatOperationError(error).split("\n")).toEqual([
    "ConfigMap/a is rejected: bad value [redacted]",
    "  │ bad value [redacted]",
    "A dry run failed, so nothing was written.",
  ]);
});

test.for([
  ["pruneProtected", "pass --prune-protected", 'set the annotation fairlead.dev/prune-protected: "true"'],
  ["createNamespace", "pass --create-namespace", "add CreateNamespace=true to syncOptions"],
])("each front says how to switch %s on", ([option, ...expected]) => {
  expect([FLAG_WORDING.enable(option), APPLICATION_WORDING.enable(option)]).toEqual(expected);
});

test.for(["syncOptions", "ignoreDifferences"])("%s that are no list are refused, and not dropped", async (name) => {
  await expect(supervise({ [name]: { Prune: false } }, undefined, async () => {})).rejects.toThrow(
    `${name} must be a list`,
  );
});
