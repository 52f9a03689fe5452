/** Reads plain manifests from files, folders and standard input, and decrypts those that SOPS has encrypted. */
import { FairleadError } from "../core/errors.ts";
import type { Manifest } from "../core/object.ts";
import { type ReadManifestsOptions, readContents } from "./parse/files.ts";
import { collectManifests, OutputParseContext } from "./parse/manifests.ts";
import { decodeText } from "./parse/text.ts";
import { markSensitiveFields } from "./sensitive.ts";
import { findFileToDecrypt } from "./sops/file.ts";
import { runInWorkspace, Workspace } from "./workspace/workspace.ts";

/**
 * The objects in these files and folders, in order; `-` is standard input. There may be none. Every problem that was
 * found is a line of one FairleadError.
 */
export async function readManifests(paths: readonly string[], options: ReadManifestsOptions = {}): Promise<Manifest[]> {
  // A string would be read letter by letter, as a list of paths.
  if (!Array.isArray(paths)) throw new FairleadError("input", "readManifests takes a list of paths.");
  const workspace = new Workspace({ name: "", namespace: "", signal: options.signal });
  return runInWorkspace(workspace, async () => {
    const parsing = new OutputParseContext();
    const manifests: Manifest[][] = [];
    for await (const { file, bytes } of readContents(paths, options, parsing)) {
      const text = decodeText(bytes, file, parsing);
      if (text === undefined) continue;
      // A failed command leaves this behind, and its objects would then look as if they had been removed on purpose.
      if (text.trim() === "") options.onWarning?.(`${file} is empty.`);
      const encrypted = findFileToDecrypt(text, file);
      const plain = encrypted && (await (await import("./sops/decrypt.ts")).decryptFile(encrypted, file, workspace));
      manifests.push(plain ? parsing.parseOutput(plain.toString(), file) : collectManifests(text, file, parsing));
    }
    return markSensitiveFields(parsing.finish(manifests.flat()), workspace.sensitiveValues);
  });
}
