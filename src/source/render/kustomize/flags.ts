const HARMLESS = /--enable-helm(?:=\w+)?(?!\S)|--load[-_]restrictor[= ]\w+/g;

/** Those of an administrator's build options that are used on a user's machine. The others let a repository run programs. */
export function selectHarmlessFlags(options: readonly string[]): string[] {
  return (options.join(" ").match(HARMLESS) ?? []).flatMap((flag) => flag.split(" "));
}
