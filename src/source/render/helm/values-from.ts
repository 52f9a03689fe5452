/** Reads the values that a chart takes from Secrets and ConfigMaps in its app's namespace. */
import { FairleadError } from "../../../core/errors.ts";
import { walkScalars } from "../../../core/redact.ts";
import { formatValuesReference } from "../../../core/values-reference.ts";
import { tryParseYaml } from "../../parse/manifests.ts";
import type { Workspace } from "../../workspace/workspace.ts";

/** Gives the text of each reference, the weakest first. What comes from a Secret is sensitive from then on. */
export async function* readClusterValues(workspace: Workspace): AsyncGenerator<{ text: string; name: string }> {
  const { valuesFrom = [], capabilities, namespace, signal, onValuesWait: onWait } = workspace.context;
  const readValues = valuesFrom.length > 0 ? (await capabilities?.())?.readValues : undefined;
  for (const reference of valuesFrom) {
    const name = formatValuesReference(reference);
    if (!readValues) throw new FairleadError("input", `The values in ${name} cannot be read without a cluster.`);
    const text = await workspace.labelWait(
      `the values in ${name}`,
      readValues(reference, { namespace, signal, onWait }),
    );
    if (reference.kind === "Secret") workspace.addSensitiveValues([...walkScalars(tryParseYaml(text))]);
    yield { text, name };
  }
}
