/** When a set asks again. */
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { AnswerCache, isAffected } from "../../src/generators/answer-cache.ts";
import { RemoteClient } from "../../src/generators/client.ts";
import { startHost } from "./stand-in.ts";

const host = { provider: "github", isApiTemplated: false } as const;
const PULLS = { kind: "pullRequests", host, repository: "acme/shop" } as const;
const PATH = { kind: "path", host, repository: "acme/shop", branch: { name: "main", commit: "a" }, path: "a" } as const;
const SHOP = { provider: "github", path: "Acme/Shop", id: 42 };

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }));
afterEach(() => void vi.useRealTimers());

function subscribe(pollEvery?: number) {
  const onChange = vi.fn();
  const answers = new AnswerCache(onChange);
  /** Gives the kinds of the queries that were sent. */
  const run = async (meanwhile = () => {}) => {
    const sent: string[] = [];
    const send = async ({ kind }) => {
      vi.advanceTimersByTime(1);
      const askedAt = performance.now();
      sent.push(kind);
      meanwhile();
      return { askedAt, answer: Promise.resolve([]) };
    };
    await answers.run(send, (ask) => Promise.all([ask(PULLS, pollEvery), ask(PULLS, pollEvery), ask(PATH)]));
    return sent;
  };
  return { answers, onChange, run };
}

test("it asks once, and again only at its poll", async () => {
  const { run, onChange } = subscribe(60_000);
  expect(await run()).toEqual(["pullRequests", "path"]);
  vi.advanceTimersByTime(59_000);
  expect(await run()).toEqual([]);
  expect(onChange).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1100);
  expect(onChange).toHaveBeenCalledOnce();
  expect(await run()).toEqual(["pullRequests"]);
});

test("with no poll, it asks again only for its own webhook or a refresh", async () => {
  const { run, onChange, answers } = subscribe();
  await run();
  vi.advanceTimersByTime(1e9);
  answers.onWebhook({ ...SHOP, path: "acme/blog" });
  expect([await run(), onChange.mock.calls]).toEqual([[], []]);
  answers.onWebhook(SHOP);
  expect([await run(), onChange.mock.calls]).toEqual([["pullRequests"], [[]]]);
  answers.refresh();
  expect(await run()).toEqual(["pullRequests", "path"]);
});

test("an answer that was on its way when a webhook came is not kept", async () => {
  const { run, answers } = subscribe();
  await run(() => answers.onWebhook(SHOP));
  expect(await run()).toEqual(["pullRequests"]);
});

test("sets share an answer, unless it is older than their reason to ask", async () => {
  const [{ origin, requests }, client] = [await startHost(), new RemoteClient({}, undefined)];
  const ask = (since: number) => client.ask(PULLS, { apiUrl: `${origin}/api/v3` }, since).answer;
  vi.advanceTimersByTime(10);
  await Promise.all([ask(0), ask(0)]);
  await ask(0);
  expect(requests).toHaveLength(1);
  await ask(performance.now());
  expect(requests).toHaveLength(2);
});

const gitlab = { provider: "gitlab" };
test.for([
  [PULLS, SHOP, true],
  [PULLS, { ...SHOP, ...gitlab }, false],
  [{ ...PULLS, host: gitlab, repository: "42" }, { ...SHOP, ...gitlab }, true],
  [{ ...PULLS, host: gitlab, repository: "43" }, { ...SHOP, ...gitlab }, false],
  [{ kind: "repositories", host, owner: "acme" }, SHOP, true],
  [{ kind: "repositories", host, owner: "acm" }, SHOP, false],
  [{ kind: "branches", host, repository: "acme/blog" }, SHOP, false],
  [{ kind: "plugin" }, SHOP, true],
] as const)("whether %j is affected by %j: %s", ([query, changed, expected]) => {
  expect(isAffected(query, changed)).toBe(expected);
});
