import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { type Header, pack } from "tar-stream";
import type { TestLayer } from "../render/servers.ts";
import { configMap } from "../render/setup.ts";

/** The text of a file, or the header of anything else, by its name. */
export type TarEntries = Record<string, string | Partial<Header>>;

export async function tar(entries: TarEntries): Promise<Buffer> {
  const archive = pack();
  for (const [name, entry] of Object.entries(entries)) {
    if (typeof entry === "string") archive.entry({ name }, entry);
    else archive.entry({ name, ...entry });
  }
  archive.finalize();
  return buffer(archive);
}

export async function layer(entries: TarEntries): Promise<TestLayer> {
  return { bytes: gzipSync(await tar(entries)) };
}

export const layerWith = (name: string) => layer({ "a.yaml": configMap(JSON.stringify(name)) });
