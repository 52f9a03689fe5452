/** Bare watches, which start from now and so need no list of a large collection. */
import { createInterface } from "node:readline";
import { getIn, getText } from "../../src/core/json.ts";
import type { BareClient } from "../server.ts";

export interface Watch {
  /** When an object of this name first matched, by `performance.now()`. It throws if the watch has failed. */
  findTime(name: string): number | undefined;
  close(): void;
}

export interface WatchOptions {
  /** The collection's path. */
  readonly path: string;
  /** The one object to watch. */
  readonly name?: string;
  /** The resource version to start after. The default is the present one. */
  readonly from?: string;
  isMatch(object: unknown): boolean;
  onMatch?(): void;
}

export async function openWatch(
  client: BareClient,
  { path, name, from, isMatch, onMatch }: WatchOptions,
): Promise<Watch> {
  const query = `${path}?${name ? `fieldSelector=metadata.name%3D${name}&` : ""}`;
  let version = from ?? getText(JSON.parse(await client.send("GET", `${query}limit=1`)), "metadata", "resourceVersion");
  const times = new Map<string, number>();
  let failure: Error | undefined;
  let isClosed = false;
  const onLine = (line: string): void => {
    const event: unknown = JSON.parse(line);
    const object = getIn(event, "object");
    const changed = getText(object, "metadata", "name");
    if (changed === undefined) {
      failure = new Error(`The watch of ${path} has failed: ${line}`);
      return;
    }
    version = getText(object, "metadata", "resourceVersion");
    if (times.has(changed) || !isMatch(object)) return;
    times.set(changed, performance.now());
    onMatch?.();
  };
  const follow = () => {
    const opened = client.request("GET", `${query}watch=true&resourceVersion=${version}`);
    createInterface(opened)
      .on("line", (line) => isClosed || onLine(line))
      .on("error", (error: Error) => {
        failure = error;
      });
    // The server ends a watch that falls behind.
    return opened.on("end", () => {
      if (!isClosed && !failure) stream = follow();
    });
  };
  let stream = follow();
  await new Promise((resolve, reject) => stream.once("response", resolve).once("error", reject));
  return {
    findTime(wanted) {
      if (failure) throw failure;
      return times.get(wanted);
    },
    close() {
      isClosed = true;
      stream.close();
    },
  };
}
