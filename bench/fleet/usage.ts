/** What a process has used, as Linux's /proc tells it. */
import { readFileSync } from "node:fs";

/** The unit of the times in /proc, whatever the kernel's own rate is. */
const TICKS_PER_SECOND = 100;

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    // The process has ended.
    return "";
  }
}

/** The processor time of a process and its children, both ended and running, so that Git and Helm count. */
export function readCpuSeconds(pid: number): number {
  const stat = readProc(pid, "stat");
  // These are utime, stime, cutime and cstime. The program's name before them may have spaces.
  const ticks = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 15);
  const children = readProc(pid, `task/${pid}/children`).split(" ").filter(Boolean);
  const own = ticks.reduce((sum, each) => sum + Number(each), 0) / TICKS_PER_SECOND;
  return children.reduce((sum, child) => sum + readCpuSeconds(Number(child)), own);
}

export function readResidentMegabytes(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readProc(pid, "status"))?.[1]) / 1024;
}
