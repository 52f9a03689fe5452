/** Reads a list whose gaps would be taken for deletions. */
import { getIn, toJson } from "../core/json.ts";
import { getNextQuery, type ScmAnswer, type ScmApi, withPage } from "./api.ts";
import { ScmError } from "./errors.ts";

export type ScmReader = Pick<ScmApi, "get" | "toOddAnswerError">;

export interface ListRequest {
  readonly path: string;
  readonly query: Readonly<Record<string, string>>;
  /** The page size that `query` asks for. */
  readonly pageSize: number;
  /** The field that tells the items apart. */
  readonly key: string;
}

interface Page {
  readonly query: string;
  readonly items: readonly unknown[];
}

const MOST_PAGES = 1000;
const MOST_TRIES = 3;

async function readPage(api: ScmReader, path: string, query: string): Promise<Page & ScmAnswer> {
  const answer = await api.get(path + query);
  if (!Array.isArray(answer.json)) throw api.toOddAnswerError(`list at ${path}`);
  return { ...answer, query, items: answer.json };
}

/**
 * Reads on while anything suggests another page. Gitea gives no link for some lists and may cut a page short, and a
 * full page that has not changed says nothing of a new one after it.
 */
async function readPages(api: ScmReader, { path, query, pageSize }: ListRequest): Promise<Page[]> {
  const pages: Page[] = [];
  let count = 0;
  for (let next: string | undefined = `?${new URLSearchParams({ ...query, page: "1" })}`; next !== undefined; ) {
    const page: Page & ScmAnswer = await readPage(api, path, next);
    const { headers, items } = page;
    const isRepeated =
      pages.at(-1)?.query === next || (items.length > 0 && toJson(pages.at(-1)?.items) === toJson(items));
    if (isRepeated || pages.push(page) > MOST_PAGES) throw new ScmError("failed", `The pages of ${path} do not end.`);
    count += items.length;
    const total = Number(headers.get("x-total-count") ?? headers.get("x-total"));
    const mayGoOn = items.length >= pageSize || (items.length > 0 && count < total);
    next = getNextQuery(page.query, headers) ?? (mayGoOn ? withPage(page.query, String(pages.length + 1)) : undefined);
  }
  return pages;
}

/** Whether no item has moved between pages. When one leaves an early page, another slips into it unseen. */
async function isSteady(api: ScmReader, { path, key }: ListRequest, pages: readonly Page[]): Promise<boolean> {
  const listKeys = ({ items }: Page): unknown[] => items.map((item) => getIn(item, key));
  const keys = pages.flatMap(listKeys);
  if (keys.includes(undefined)) throw api.toOddAnswerError(`${key} for an item of ${path}`);
  if (new Set(keys).size < keys.length) return false;
  for (const page of pages.slice(0, -1)) {
    if (toJson(listKeys(await readPage(api, path, page.query))) !== toJson(listKeys(page))) return false;
  }
  return true;
}

/** Every item of a list. It reads the list again if that changes between its pages, and throws rather than give a part. */
export async function readWholeList(api: ScmReader, request: ListRequest): Promise<unknown[]> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const pages = await readPages(api, request);
    if (await isSteady(api, request, pages)) return pages.flatMap(({ items }) => items);
  }
  throw new ScmError("unreachable", `The list at ${request.path} keeps changing while it is read.`, { retryAfter: 0 });
}
