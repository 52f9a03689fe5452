/** Tells, before a chart is synced, what that would change. What keeps it from telling is for the sync to report. */

import { truncateList } from "../../core/errors.ts";
import { toKey, toRef } from "../../core/identity.ts";
import { collectRenders } from "../../core/release.ts";
import { type Client, FairleadError, formatRef, type Manifest } from "../../index.ts";
import { describeDifference, type RenderedSync, renderSync } from "./contents.ts";
import type { ProviderContext } from "./lifecycle.ts";
import { type DesiredSync, describeReplacedSecrets, loadSyncOptions, toRenderContext } from "./sync.ts";

export interface PreviewOptions extends ProviderContext {
  /** The render, where there is one already. */
  readonly rendered?: RenderedSync;
  /** The inputs that are not known yet, for which the wish has the state's. */
  readonly unknown?: readonly string[];
  /** Name every object that changes, beside the Secrets' keys. */
  readonly listsChanges?: boolean;
}

const MAX_CAUSES = 3;
const MAX_CHANGES = 30;

/** What the chart looks up and does not declare. Another resource of the same apply may change it. */
function findForeignLookups(manifests: readonly Manifest[], home: string): string[] {
  const names = collectRenders(manifests).flatMap(({ inputs, output }) => {
    const own = new Set(output.map(({ object }) => toKey({ namespace: home, ...toRef(object) })));
    return (inputs?.lookups ?? []).flatMap(({ api: { group, kind, plural }, namespace, name }) => {
      if (!name) return `the ${plural}`;
      const ref = { group, kind, name, namespace };
      return own.has(toKey({ ...ref, namespace: namespace || home })) ? [] : formatRef(ref, home);
    });
  });
  return [...new Set(names)];
}

async function previewSecrets(
  client: Client,
  desired: DesiredSync,
  manifests: readonly Manifest[],
  { signal, onWarning, unknown = [] }: PreviewOptions,
): Promise<void> {
  if (!manifests.some(({ object }) => object.kind === "Secret")) return;
  const quiet = { signal, onWarning: () => {} };
  const options = await loadSyncOptions(desired, quiet);
  const replaced = describeReplacedSecrets(await client.plan({ ...options, manifests }));
  for (const message of replaced) onWarning(message);

  // Inline manifests are no input of the chart's.
  const unsettled = [
    ...unknown.filter((name) => name !== "manifests"),
    ...findForeignLookups(manifests, desired.namespace),
  ];
  if (unsettled.length === 0) return;
  const redrawn = await renderSync(desired, { ...toRenderContext(async () => client, desired, quiet), rerender: true });
  const atRisk = describeReplacedSecrets(await client.plan({ ...options, manifests: redrawn.manifests }));
  const more = atRisk.filter((message) => !replaced.includes(message));
  const causes = truncateList(unsettled, MAX_CAUSES).join(", ");
  const heading = `The chart of ${desired.name} draws its random values anew if this apply changes ${causes}.`;
  if (more.length > 0) onWarning([heading, ...more].join("\n"));
}

async function previewChanges(
  client: Client,
  desired: DesiredSync,
  manifests: readonly Manifest[],
  { signal, onWarning }: ProviderContext,
): Promise<void> {
  const differences = await client.diff({
    ...(await loadSyncOptions(desired, { signal, onWarning: () => {} })),
    manifests,
  });
  const lines = differences.map((each) => `${formatRef(each.ref, desired.namespace)}: ${describeDifference(each)}`);
  const heading = `The sync of ${desired.name} changes these objects.`;
  if (lines.length > 0) onWarning([heading, ...truncateList(lines, MAX_CHANGES)].join("\n"));
}

/** Previews a chart's sync. It gives its findings as warnings, which name fields and keys, and never a value. */
export async function previewChart(
  connect: () => Promise<Client>,
  desired: DesiredSync,
  options: PreviewOptions,
): Promise<void> {
  const renderContext = toRenderContext(connect, desired, { signal: options.signal, onWarning: () => {} });
  try {
    const { manifests } = options.rendered ?? (await renderSync(desired, renderContext));
    if (collectRenders(manifests).length === 0) return;
    await previewSecrets(await connect(), desired, manifests, options);
    if (options.listsChanges) await previewChanges(await connect(), desired, manifests, options);
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
  }
}
