/** A bound on the memory that programs take together. */
import { readdirSync, readFileSync } from "node:fs";
import { totalmem } from "node:os";

const CHECK_INTERVAL = 50;
/** The rest of a container's memory is for what a program takes between two checks. */
const USABLE_SHARE = 0.8;

/**
 * Stops the largest program when this process and its programs near a limit. At the container's own limit, the kernel
 * would end all of them. A resource limit would not do, since Go's way of mapping memory passes it.
 */
export class MemoryGuard {
  readonly #limit: number;
  /** What stops each program, by its process group. */
  readonly #programs = new Map<number, () => void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Watches a process group, until the function that it returns is called. */
  watch(group: number, stop: () => void): () => void {
    this.#programs.set(group, stop);
    this.#timer ??= setInterval(() => this.#check(), CHECK_INTERVAL);
    return () => {
      this.#programs.delete(group);
      if (this.#programs.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  #check(): void {
    const sizes = [...readGroupSizes()].filter(([group]) => this.#programs.has(group));
    if (sizes.reduce((sum, [, size]) => sum + size, process.memoryUsage.rss()) <= this.#limit) return;
    const [largest] = sizes.sort(([, a], [, b]) => b - a);
    if (largest) this.#programs.get(largest[0])?.();
  }
}

/** A guard for this process's container, if that has a limit. */
export function createMemoryGuard(): MemoryGuard | undefined {
  const limit = process.constrainedMemory();
  return limit > 0 && limit < totalmem() ? new MemoryGuard(limit * USABLE_SHARE) : undefined;
}

/** The bytes that each process group holds, without the files that it maps, which programs share. */
function readGroupSizes(): Map<number, number> {
  const sizes = new Map<number, number>();
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    try {
      const status = readFileSync(`/proc/${pid}/status`, "utf8");
      const [, group, kibibytes] = /^NSpgid:\s+(\d+)[\s\S]*^RssAnon:\s+(\d+)/m.exec(status) ?? [];
      if (group) sizes.set(Number(group), (sizes.get(Number(group)) ?? 0) + Number(kibibytes) * 1024);
    } catch {
      // It has just ended.
    }
  }
  return sizes;
}
