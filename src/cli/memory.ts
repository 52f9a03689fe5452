/**
 * On a machine with memory to spare, V8 lets the heap reach four times what is live before it collects. A short run
 * gains by that, and one that holds thousands of objects only swells.
 */
export function collectGarbageSooner(): void {
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=40");
}
