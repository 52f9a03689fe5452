import { expect, test } from "vitest";
import { toTextId } from "../../src/preview/problems.ts";

test("a finding's ID leaves out lines, and keeps ports and tags", () => {
  expect(toTextId("web/a.yaml:12 has db:5432 and nginx:1")).toBe("web/a.yaml has db:5432 and nginx:1");
});
