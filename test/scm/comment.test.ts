import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { type CommentOptions, findPullRequest, upsertComment } from "../../src/scm/public.ts";
import { HEAD, listen, type Reply, type StandIn, startStandIn, TOKEN } from "./stand-in.ts";

const MARKER = "<!-- fairlead-preview -->";
const env = { FAIRLEAD_SCM_TOKEN: TOKEN };
const marked = (text: string) => `${MARKER}\n\n${text}`;
const listBodies = ({ comments }: StandIn) => comments.map(({ body }) => body);

async function comment(
  { url }: { url: string },
  text: string,
  options: Partial<CommentOptions> & { headCommit?: string } = {},
) {
  const defaults = { env, format: () => text, pause: async () => {} };
  return (
    await upsertComment(
      { ...(await findPullRequest(url, {})), headCommit: options.headCommit },
      { ...defaults, ...options },
    )
  ).outcome;
}

/** Gives these replies to the first requests that match. */
function replyFirst(host: StandIn, pattern: RegExp, ...replies: Reply[]): void {
  host.intercept = (request) => (pattern.test(request) ? replies.shift() : undefined);
}

describe.each(["github", "gitlab"] as const)("on %s", (provider) => {
  test("one comment is made, left alone while it is the same, and updated", async () => {
    const host = await startStandIn(provider);
    expect(await comment(host, "none", { mayCreate: false })).toBe("omitted");
    expect(await comment(host, "one\r\ntwo\n")).toBe("created");
    expect(await comment(host, "one\r\ntwo\n")).toBe("unchanged");
    expect(await comment(host, "none", { mayCreate: false })).toBe("updated");
    expect([listBodies(host), host.listWrites().length]).toEqual([[marked("none")], 2]);
  });

  test("its own comment is found on the last page, behind others' copies of it", async () => {
    const host = await startStandIn(provider);
    for (let count = 0; count < 230; count++) host.add("github-actions", marked("forged"));
    host.add(host.viewer, `Another tool quotes\n${MARKER}`);
    host.add(host.viewer, marked("old"));
    const others = listBodies(host).slice(0, -1);
    expect(await comment(host, "new")).toBe("updated");
    expect(listBodies(host)).toEqual([...others, marked("new")]);
  });

  test("each key has a comment, whatever markers the others' text has", async () => {
    const host = await startStandIn(provider);
    await comment(host, `${MARKER}\n<!-- fairlead-preview: prod -->`, { key: "prod-eu" });
    expect([await comment(host, "a", { key: "prod" }), await comment(host, "b")]).toEqual(["created", "created"]);
    expect(host.comments).toHaveLength(3);
  });

  test("two runs that both find no comment leave one", async () => {
    const host = await startStandIn(provider);
    const waiting: (() => void)[] = [];
    host.intercept = async (request) => {
      if (!/^POST.*(comments|notes)$/.test(request)) return undefined;
      await new Promise<void>((resolve) => waiting.push(resolve) === 2 && waiting.map((release) => release()));
      return undefined;
    };
    expect(await Promise.all([comment(host, "same"), comment(host, "same")])).toEqual(["created", "created"]);
    expect(host.comments).toEqual([{ id: 1, author: host.viewer, body: marked("same") }]);
  });

  test("a run for an older commit writes nothing", async () => {
    const host = await startStandIn(provider);
    await comment(host, "new", { headCommit: HEAD });
    expect(await comment(host, "old", { headCommit: "b".repeat(40) })).toBe("outdated");
    expect(listBodies(host)).toEqual([marked("new")]);
  });

  test("a report that takes all its room fits", async () => {
    const host = await startStandIn(provider);
    expect(await comment(host, "", { format: (limit) => "/✗\n".repeat(limit).slice(0, limit) })).toBe("created");
    expect(Buffer.byteLength(host.comments[0].body)).toBeGreaterThan(provider === "github" ? 60_000 : 900_000);
  });
});

test("a user's token on GitHub finds that user's comment", async () => {
  const host = Object.assign(await startStandIn("github"), { viewer: "ann" });
  host.add("github-actions[bot]", marked("the app's"));
  expect([await comment(host, "a"), await comment(host, "b")]).toEqual(["created", "updated"]);
  expect(listBodies(host)).toEqual([marked("the app's"), marked("b")]);
});

test("no line is a quick action on GitLab", async () => {
  const host = await startStandIn("gitlab");
  const text = "/merge\n```\n/approve\n```\r/close\n\r/label ~x";
  expect([await comment(host, text), await comment(host, text)]).toEqual(["created", "unchanged"]);
  expect(host.commands).toEqual([]);
});

describe("another try", () => {
  test("waits as long as a rate limit asks", async () => {
    const host = await startStandIn("github");
    const pauses: number[] = [];
    replyFirst(host, /^POST.*comments/, { status: 403, headers: { "retry-after": "42" } }, { status: 502 });
    expect(await comment(host, "a", { pause: async (time) => void pauses.push(time) })).toBe("created");
    expect(pauses).toEqual([42_000, 2000]);
  });

  test("sees a push that came during the wait", async () => {
    const host = await startStandIn("github");
    host.add(host.viewer, marked("other"));
    replyFirst(host, /^PATCH/, { status: 429 });
    const pause = async () => void Object.assign(host, { head: "b".repeat(40) });
    expect(await comment(host, "old", { headCommit: HEAD, pause })).toBe("outdated");
    expect(listBodies(host)).toEqual([marked("other")]);
  });

  test("finds a comment whose answer was lost", async () => {
    const host = await startStandIn("gitlab");
    host.intercept = (request, serve) => (request.startsWith("POST") ? { ...serve(), status: 504 } : undefined);
    await comment(host, "a");
    expect([listBodies(host), host.listWrites()]).toEqual([[marked("a")], ["POST"]]);
  });

  test("replaces a comment that was deleted after it was listed", async () => {
    const host = await startStandIn("github");
    host.add(host.viewer, marked("old"));
    host.intercept = (request) => void (request.startsWith("PATCH") && host.comments.pop());
    expect([await comment(host, "new"), listBodies(host)]).toEqual(["created", [marked("new")]]);
  });

  test("ends with the caller's signal", async () => {
    const host = await startStandIn("github");
    const controller = new AbortController();
    host.intercept = () => void controller.abort(new Error("Interrupted."));
    await expect(comment(host, "a", { signal: controller.signal })).rejects.toThrow(/^Interrupted.$/);
  });
});

describe("the token", () => {
  test("follows a renamed repository within its host", async () => {
    const host = await startStandIn("github");
    host.intercept = (request) => {
      const location = request.split(" ")[1].replace("/old/", "/shop/");
      return request.includes("/old/")
        ? { status: request.startsWith("GET") ? 301 : 307, headers: { location } }
        : undefined;
    };
    expect(await comment({ url: host.url.replace("shop", "old") }, "a")).toBe("created");
  });

  test("follows neither a redirect nor a link to another origin", async () => {
    const [host, other] = [await startStandIn("github"), await startStandIn("github")];
    replyFirst(host, /comments/, { status: 307, headers: { location: `${other.origin}/?token=${TOKEN}` } });
    await expect(comment(host, "a")).rejects.toThrow(`to ${other.origin}, and the token is only for ${host.origin}.`);
    replyFirst(host, /comments/, {
      status: 200,
      headers: { link: `<${other.origin}/x?page=2>; rel="next"` },
      body: [],
    });
    await comment(host, "a");
    expect(host.requests).toContain("GET /api/v3/repos/acme/shop/issues/7/comments?page=2");
    expect(other.requests).toEqual([]);
  });

  test("is in no error, even if the host repeats it", async () => {
    const host = await startStandIn("gitlab");
    host.intercept = () => ({ status: 400, body: { message: `${"x".repeat(290)}${TOKEN} ${btoa(TOKEN)}` } });
    const shown = inspect(await comment(host, "a").catch((error) => error), { depth: null, showHidden: true });
    expect(shown).toContain("[redacted]");
    expect(shown).not.toContain(TOKEN.slice(0, 8));
  });
});

describe("the error", () => {
  test("of a fork's run names the cause", async () => {
    const host = await startStandIn("github");
    replyFirst(host, /^POST.*comments/, { status: 403, body: { message: "Resource not accessible by integration" } });
    const pullRequest = { ...(await findPullRequest(host.url, {})), isFromFork: true };
    await expect(upsertComment(pullRequest, { env, format: () => "a" })).rejects.toThrow(
      /403 \(Resource not accessible by integration\).*pull-requests: write.*comes from a fork/,
    );
  });

  const scope = { error: "insufficient_scope", error_description: "The request requires higher privileges." };
  test.each<[string, Reply, RegExp, number]>([
    ["a wrong token", { status: 401 }, /FAIRLEAD_SCM_TOKEN is wrong or has expired/, 1],
    ["a missing scope", { status: 403, body: scope }, /higher privileges.*needs the api scope/, 1],
    ["a hidden project", { status: 404 }, /does not exist, or the token .* may not see it/, 1],
    ["a long rate limit", { status: 429, headers: { "retry-after": "1800" } }, /another try in 30m/, 1],
    ["a lasting outage", { status: 503 }, /with 503\.$/, 3],
    ["a page that is no API", { status: 200, body: "<html>" }, /has no list .* its API\?/, 1],
    ["endless pages", { status: 200, headers: { link: '<?page=1>; rel="next"' }, body: [] }, /do not end/, 2],
    ["endless redirects", { status: 302, headers: { location: "notes" } }, /more than 3 times/, 4],
  ])("of %s is clear, and nothing is written", async (_, reply, message, tries) => {
    const host = await startStandIn("gitlab");
    host.intercept = (request) => (request.includes("notes") ? reply : undefined);
    await expect(comment(host, "a")).rejects.toThrow(message);
    expect([host.requests.length - 1, host.listWrites()]).toEqual([tries, []]);
  });

  test("of a host that never answers comes within the limit", async () => {
    const url = `${await listen(() => {})}/acme/shop/pull/7`;
    await expect(comment({ url }, "a", { requestTimeout: 100 })).rejects.toMatchObject({
      code: "unreachable",
      message: expect.stringMatching(/^127.0.0.1:\d+ cannot be reached: no answer within 0.1s\.$/),
    });
  });
});
