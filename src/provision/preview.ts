/** Tells, before a chart is synced, what that would change. What keeps it from telling is for the sync to report. */
import { type Client, FairleadError, formatRef, type Manifest } from "../index.ts";
import { firstFew } from "../resource/errors.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import { rendersOf } from "../resource/release.ts";
import type { Occasion } from "./attempt.ts";
import { remarkOn } from "./ledger.ts";
import { type Rendering, renderingOf } from "./rendering.ts";
import { listReplacedSecrets, optionsFor, type SyncWish, settingFor } from "./sync.ts";

export interface PreviewOptions extends Occasion {
  /** The render, where there is one already. */
  readonly rendering?: Rendering;
  /** The inputs that are not known yet, for which the wish has the state's. */
  readonly unknown?: readonly string[];
  /** Name every object that changes, beside the Secrets' keys. */
  readonly listsChanges?: boolean;
}

const MOST_CAUSES = 3;
const MOST_CHANGES = 30;

/** What the chart looks up and does not declare. Another resource of the same apply may change it. */
function listForeignLookups(manifests: readonly Manifest[], home: string): string[] {
  const names = rendersOf(manifests).flatMap(({ inputs, output }) => {
    const own = new Set(output.map(({ object }) => keyOf({ namespace: home, ...refOf(object) })));
    return (inputs?.lookups ?? []).flatMap(({ api: { group, kind, plural }, namespace, name }) => {
      if (!name) return `the ${plural}`;
      const ref = { group, kind, name, namespace };
      return own.has(keyOf({ ...ref, namespace: namespace || home })) ? [] : formatRef(ref, home);
    });
  });
  return [...new Set(names)];
}

async function previewSecrets(
  client: Client,
  wish: SyncWish,
  manifests: readonly Manifest[],
  { signal, onWarning, unknown = [] }: PreviewOptions,
): Promise<void> {
  if (!manifests.some(({ object }) => object.kind === "Secret")) return;
  const quiet = { signal, onWarning: () => {} };
  const options = await optionsFor(wish, quiet);
  const replaced = listReplacedSecrets(await client.plan({ ...options, manifests }));
  for (const message of replaced) onWarning(message);

  // Inline manifests are no input of the chart's.
  const unsettled = [
    ...unknown.filter((name) => name !== "manifests"),
    ...listForeignLookups(manifests, wish.namespace),
  ];
  if (unsettled.length === 0) return;
  const redrawn = await renderingOf(wish, { ...settingFor(async () => client, wish, quiet), rerender: true });
  const atRisk = listReplacedSecrets(await client.plan({ ...options, manifests: redrawn.manifests }));
  const more = atRisk.filter((message) => !replaced.includes(message));
  const causes = firstFew(unsettled, MOST_CAUSES).join(", ");
  const heading = `The chart of ${wish.name} draws its random values anew if this apply changes ${causes}.`;
  if (more.length > 0) onWarning([heading, ...more].join("\n"));
}

async function previewChanges(
  client: Client,
  wish: SyncWish,
  manifests: readonly Manifest[],
  { signal, onWarning }: Occasion,
): Promise<void> {
  const differences = await client.diff({ ...(await optionsFor(wish, { signal, onWarning: () => {} })), manifests });
  const lines = differences.map((each) => `${formatRef(each.ref, wish.namespace)}: ${remarkOn(each)}`);
  const heading = `The sync of ${wish.name} changes these objects.`;
  if (lines.length > 0) onWarning([heading, ...firstFew(lines, MOST_CHANGES)].join("\n"));
}

/** Gives its findings as warnings, which name fields and keys, and never a value. */
export async function previewChart(
  connect: () => Promise<Client>,
  wish: SyncWish,
  options: PreviewOptions,
): Promise<void> {
  const setting = settingFor(connect, wish, { signal: options.signal, onWarning: () => {} });
  try {
    const { manifests } = options.rendering ?? (await renderingOf(wish, setting));
    if (rendersOf(manifests).length === 0) return;
    await previewSecrets(await connect(), wish, manifests, options);
    if (options.listsChanges) await previewChanges(await connect(), wish, manifests, options);
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
  }
}
