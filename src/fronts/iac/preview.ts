/** Tells, before a chart is synced, what that would change. What keeps it from telling is for the sync to report. */

import { truncateList } from "../../core/errors.ts";
import { toKey, toRef } from "../../core/identity.ts";
import { collectRenders } from "../../core/release.ts";
import { FairleadError, formatRef, type Manifest } from "../../index.ts";
import { describeDifference, type RenderedSync, renderSync } from "./contents.ts";
import { type ProviderContext, withoutWarnings } from "./lifecycle.ts";
import { type DesiredSync, describeReplacedSecrets, diffSync, loadSyncOptions } from "./sync.ts";

interface PreviewOptions extends ProviderContext {
  /** The render, where there is one already. */
  readonly rendered?: RenderedSync;
  /** The inputs that are not known yet, for which the desired sync has the state's. */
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

async function previewSecrets(desired: DesiredSync, { manifests }: RenderedSync, call: PreviewOptions): Promise<void> {
  const { onWarning, unknown = [] } = call;
  const client = await call.connect();
  if (!manifests.some(({ object }) => object.kind === "Secret")) return;
  const quiet = withoutWarnings(call);
  const options = await loadSyncOptions(desired, quiet);
  const replaced = describeReplacedSecrets(await client.plan({ ...options, manifests }));
  for (const message of replaced) onWarning(message);

  // Inline manifests are no input of the chart's.
  const unsettled = [
    ...unknown.filter((name) => name !== "manifests"),
    ...findForeignLookups(manifests, desired.namespace),
  ];
  if (unsettled.length === 0) return;
  const redrawn = await renderSync(desired, quiet, { rerender: true });
  const atRisk = describeReplacedSecrets(await client.plan({ ...options, manifests: redrawn.manifests }));
  const more = atRisk.filter((message) => !replaced.includes(message));
  const causes = truncateList(unsettled, MAX_CAUSES).join(", ");
  const heading = `The chart of ${desired.name} draws its random values anew if this apply changes ${causes}.`;
  if (more.length > 0) onWarning([heading, ...more].join("\n"));
}

async function previewChanges(desired: DesiredSync, rendered: RenderedSync, call: ProviderContext): Promise<void> {
  const differences = await diffSync(desired, rendered, call);
  const lines = differences.map((each) => `${formatRef(each.ref, desired.namespace)}: ${describeDifference(each)}`);
  const heading = `The sync of ${desired.name} changes these objects.`;
  if (lines.length > 0) call.onWarning([heading, ...truncateList(lines, MAX_CHANGES)].join("\n"));
}

/** Previews a chart's sync. It gives its findings as warnings, which name fields and keys, and never a value. */
export async function previewChart(desired: DesiredSync, options: PreviewOptions): Promise<void> {
  try {
    const rendered = options.rendered ?? (await renderSync(desired, withoutWarnings(options)));
    if (collectRenders(rendered.manifests).length === 0) return;
    await previewSecrets(desired, rendered, options);
    if (options.listsChanges) await previewChanges(desired, rendered, options);
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
  }
}
