import { annotationOf, itemsOf } from "../resource/annotation.ts";
import type { KubeObject } from "../resource/object.ts";

export const SYNC_OPTIONS = "argocd.argoproj.io/sync-options";

const OFF = ["false", "true"] as const;
const ON = ["true", "false"] as const;

/** Argo CD's sync options and their values, the default first. docs/sync.md says what each does here. */
const OPTIONS = {
  Prune: ["true", "false", "confirm"],
  Delete: ["true", "false", "confirm"],
  PruneLast: OFF,
  PrunePropagationPolicy: ["", "foreground", "background", "orphan"],
  Validate: ON,
  Replace: OFF,
  Force: OFF,
  CreateNamespace: OFF,
  RespectIgnoreDifferences: OFF,
  FailOnSharedResource: OFF,
  ClientSideApplyMigration: ON,
  ServerSideApply: ON,
  ApplyOutOfSyncOnly: OFF,
  SkipDryRunOnMissingResource: OFF,
} as const;

type Name = keyof typeof OPTIONS;

/** The value of every sync option for one object. */
export type Handling = { readonly [N in Name]: (typeof OPTIONS)[N][number] };

const DEFAULTS = Object.fromEntries(Object.entries(OPTIONS).map(([name, [value]]) => [name, value])) as Handling;
const KNOWN = Object.entries(OPTIONS).flatMap(([name, values]) =>
  values.filter(Boolean).map((value) => `${name}=${value}`),
);

/** The option that a mistyped one must mean. */
function meantBy(option: string): string | undefined {
  return KNOWN.find((known) => known.toLowerCase() === option.replaceAll(" ", "").toLowerCase());
}

/** A slip in one of these would lose data, so it is read as it was meant. */
const PROTECTS = /^(Prune|Delete)=(false|confirm)$/;

function readAs(option: string): string {
  const meant = meantBy(option);
  return meant && PROTECTS.test(meant) ? meant : option;
}

export function ownOptionsOf(object: KubeObject): string[] {
  return itemsOf(annotationOf(object, SYNC_OPTIONS));
}

/** An object's own options override its app's. Unknown ones are left out. */
export function handlingOf(appOptions: readonly string[], object?: KubeObject): Handling {
  const given = [...appOptions.map((option) => option.trim()), ...(object ? ownOptionsOf(object) : [])];
  if (given.length === 0) return DEFAULTS;
  return {
    ...DEFAULTS,
    ...Object.fromEntries(
      given
        .map(readAs)
        .filter((option) => KNOWN.includes(option))
        .map((option) => option.split("=")),
    ),
  };
}

/** What a user should know of an option, if anything. */
export function remarkOn(option: string): string | undefined {
  if (option === "ServerSideApply=false")
    return `The sync option ${option} changes nothing: Fairlead always applies server-side.`;
  if (KNOWN.includes(option.trim())) return undefined;
  const meant = meantBy(option);
  if (readAs(option) !== option) return `The sync option ${option} is unknown, and is read as ${meant}.`;
  return `The sync option ${option} is unknown, and is ignored.${meant ? ` Did you mean ${meant}?` : ""}`;
}
