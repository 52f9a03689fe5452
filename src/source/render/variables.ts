/** Argo CD's build environment, which options may refer to. Manifests never do. */
import type { RenderContext, Source } from "./source.ts";
import { withoutCredentials } from "./url.ts";

export type Expand = (text: string) => string;

export function expanderFor(source: Source, context: RenderContext, revision = ""): Expand {
  const variables = new Map([
    ["NAME", context.name],
    ["NAMESPACE", context.namespace],
    ["PROJECT_NAME", context.project],
    ["REVISION", revision],
    ["REVISION_SHORT", revision.slice(0, 7)],
    ["REVISION_SHORT_8", revision.slice(0, 8)],
    ["SOURCE_PATH", source.path],
    ["SOURCE_REPO_URL", withoutCredentials(source.repoURL ?? "")],
    ["SOURCE_TARGET_REVISION", source.targetRevision],
  ]);
  // Argo CD also empties every other $word, which only ever damages a password or a script.
  return (text) =>
    text.replace(/\$(?:\$|ARGOCD_APP_(\w+)|\{ARGOCD_APP_(\w+)\})/g, (match, bare?: string, braced?: string) =>
      match === "$$" ? "$" : (variables.get(bare ?? braced ?? "") ?? ""),
    );
}
