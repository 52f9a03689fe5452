import { expect, test } from "vitest";
import { composeComment, planComment, selectOwnComments, toMarker } from "../../src/scm/comment-plan.ts";
import { explainRefusal } from "../../src/scm/errors.ts";

const own = (id: number, body: string) => ({ id, author: "me", body });

test.each([
  ["no comment", {}, { outcome: "created" }],
  ["no comment, and no change", { mayCreate: false }, { outcome: "omitted" }],
  [
    "the same text, saved in a browser",
    { own: [own(1, "a\r\nb\r\n")] },
    { outcome: "unchanged", id: 1, duplicates: [] },
  ],
  ["duplicates", { own: [own(1, "x"), own(2, "a\nb")] }, { outcome: "updated", id: 1, duplicates: [2] }],
  ["another head", { own: [own(1, "x"), own(2, "y")], headCommit: "c3" }, { outcome: "outdated" }],
  ["another head, and no comment", { headCommit: "c3" }, { outcome: "outdated" }],
  ["a host that tells no head", { headCommit: undefined }, { outcome: "created" }],
  ["a run that knows no commit", { commits: [] }, { outcome: "created" }],
])("the plan for %s", (_, facts, plan) => {
  const usual = { own: [], body: "a\nb", mayCreate: true, commits: ["c1", "c2"], headCommit: "c2" };
  expect(planComment({ ...usual, ...facts })).toEqual(plan);
});

test("a comment that shows on two pages is not its own duplicate", () => {
  expect(selectOwnComments([own(5, "M"), own(2, "M"), own(2, "M")], "me", "M").map(({ id }) => id)).toEqual([2, 5]);
});

test.each(["", "a b", "x --> y", "a\n", "k".repeat(101)])("%j is no key", (key) => {
  expect(() => toMarker(key)).toThrow("A comment's key must be");
});

test("a text that ignores its limit is refused, and not cut inside a code block", () => {
  expect(() => composeComment("M", () => "x".repeat(200), { commentLimit: 100 })).toThrow("does not fit");
});

const NOW = Date.parse("2026-01-01T00:00:00Z");
const reset = String(NOW / 1000 + 30);

test.each([
  [429, { "retry-after": "7" }, "", 7000],
  [429, { "retry-after": "Thu, 01 Jan 2026 00:00:09 GMT" }, "", 9000],
  [429, { "ratelimit-remaining": "0", "ratelimit-reset": reset }, "", 30_000],
  [429, {}, "", 60_000],
  [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset }, "", 30_000],
  [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset, date: "Thu, 01 Jan 2026 00:00:25 GMT" }, "", 5000],
  [403, {}, '{"message": "You have exceeded a secondary rate limit."}', 60_000],
  [403, { "x-ratelimit-remaining": "9", "x-ratelimit-reset": reset }, "", undefined],
  [503, { "retry-after": "5" }, "", 5000],
  [422, {}, "", undefined],
])("%i with %j %s may be tried again after %s ms", (status, headers, text, retryAfter) => {
  const context = { request: "GET /", host: "host", tokenSource: "TOKEN", accessAdvice: "", now: NOW };
  expect(explainRefusal({ status, headers: new Headers(headers), text }, context).retryAfter).toBe(retryAfter);
});
