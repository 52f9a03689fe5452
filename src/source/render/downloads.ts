/** Checks what a render downloads against its project. */
import { FairleadError } from "../../core/errors.ts";
import { withoutCredentials } from "../url.ts";
import type { RenderTenant } from "../workspace/workspace.ts";

/** Why the project may not read the file at this URL, as a clause. */
export function explainForbiddenDownload(url: string, tenant: RenderTenant | undefined): string | undefined {
  return tenant?.forbidsDownload ? tenant.forbidsDownload(url) : tenant?.forbids(url);
}

export function createNotPermittedError(what: string, url: string, why: string): FairleadError {
  return new FairleadError("refused", withoutCredentials(`The ${what} ${url} cannot be used: ${why}.`));
}
