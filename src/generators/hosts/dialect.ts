/** What differs between hosts in the answering of a generator's queries. Each host has a file beside this one. */
import * as z from "zod/mini";
import type {
  ListedBranch,
  ListedPullRequest,
  ListedRepository,
  RemoteQuery,
} from "../../argo/appset/generators/remote.ts";
import { FairleadError } from "../../core/errors.ts";
import { hasStatus } from "../../scm/errors.ts";
import type { ScmReader } from "../../scm/whole-list.ts";

export interface HostDialect {
  /** The sentence that says which rights a token needs. */
  readonly accessAdvice: string;
  listPullRequests(api: ScmReader, query: RemoteQuery<"pullRequests">): Promise<ListedPullRequest[]>;
  listRepositories(api: ScmReader, query: RemoteQuery<"repositories">): Promise<ListedRepository[]>;
  /** Only for a host whose list of repositories lacks them. */
  listLabels?(api: ScmReader, repository: string): Promise<string[]>;
  listBranches(api: ScmReader, repository: string): Promise<ListedBranch[]>;
  readBranch(api: ScmReader, repository: string, name: string): Promise<ListedBranch>;
  toCommitPath(repository: string, commit: string): string;
  /** False may also mean that the token cannot see the repository, or the commit. */
  hasPath(api: ScmReader, query: RemoteQuery<"path">): Promise<boolean>;
}

export const name = z.string().check(z.minLength(1));
export const optionalText = z.nullish(z.string());

/** Checks an answer. An item that is skipped for its shape would be taken for one that has gone. */
export function parseAnswer<T>(api: ScmReader, schema: z.ZodMiniType<T>, answer: unknown, subject: string): T {
  const result = schema.safeParse(answer);
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join(".");
  throw api.toOddAnswerError(field ? `${field} for a ${subject}` : subject);
}

/** A name as one segment of a URL's path. */
export function encodeSegment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new FairleadError("input", `${JSON.stringify(text)} is not a valid name`);
  return encodeURIComponent(text);
}

export function encodePath(path: string): string {
  return path.split("/").map(encodeSegment).join("/");
}

/** The JSON at a path, or undefined after a 404. */
export async function readIfFound(api: ScmReader, path: string): Promise<object | undefined> {
  try {
    const { json } = await api.get(path);
    if (typeof json === "object" && json !== null) return json;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
  throw api.toOddAnswerError(`JSON at ${path}`);
}
