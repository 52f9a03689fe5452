/** Keeps a program to the files of its own render, by Linux's Landlock, which needs no privilege. */
import { execFile } from "node:child_process";
import { realpath } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import type { ProgramEnv } from "./program.ts";

/**
 * Takes paths, each after `r` to read or `w` to write as well, then `--` and a command. It is Perl, which comes with
 * git, because Node can make no system call of its own. 444 to 446 are Landlock's calls on every architecture, and the
 * masks are the rights of its first three versions.
 */
const LANDLOCK = String.raw`
my $version = syscall(444, 0, 0, 1);
die "Landlock is not available: $!\n" if $version < 1;
my $all = $version >= 3 ? 0x7fff : $version == 2 ? 0x3fff : 0x1fff;
my ($read, $of_files, $O_PATH) = (0xd, 0x4007, 0x200000);
my $rules = syscall(444, my $handled = pack("Q", $all), 8, 0);
die "Landlock made no rules: $!\n" if $rules < 0;
while ((my $entry = shift) ne "--") {
  my ($mode, $path) = unpack("a a*", $entry);
  sysopen(my $file, $path, $O_PATH) or next;
  my $rights = ($mode eq "w" ? $all : $read) & (-d $file ? $all : $of_files);
  syscall(445, $rules, 1, my $rule = pack("Ql", $rights, fileno $file), 0) == 0 or die "Landlock refused $path: $!\n";
}
syscall(446, $rules, 0) == 0 or die "Landlock did not take effect: $!\n";
exec { $ARGV[0] } @ARGV;
die "$ARGV[0] cannot be started: $!\n";
`;

/** What programs need of the system. /proc is not among it, as it shows the arguments of other renders. */
const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev/urandom", "/dev/random"];

const LAUNCHER = ["setpriv", "--no-new-privs", "perl", "-e", LANDLOCK, "--"] as const;

/** Why programs cannot be confined on this machine, if they cannot. */
export async function explainNoConfinement(): Promise<string | undefined> {
  const [command, ...args] = LAUNCHER;
  return promisify(execFile)(command, [...args, "r/", "--", "true"], { env: { PATH: process.env.PATH } }).then(
    () => undefined,
    ({ stderr }: { stderr?: string }) => stderr?.trim() || `${command} cannot be started`,
  );
}

/** The command to put before a program's, so that it sees only the system and `folders`. */
export async function buildConfinement(
  program: string,
  folders: readonly string[],
  env: ProgramEnv,
): Promise<string[]> {
  const path = env.PATH?.split(delimiter).filter((folder) => folder.startsWith("/")) ?? [];
  // A program on the PATH may be a link to somewhere else.
  const targets = await Promise.all(path.map((folder) => realpath(join(folder, program)).then(dirname, () => folder)));
  const certificates = [env.SSL_CERT_FILE, ...(env.SSL_CERT_DIR?.split(delimiter) ?? [])].filter(Boolean);
  const readable = new Set([...SYSTEM, ...path, ...targets, ...certificates]);
  const rules = [...[...readable].map((each) => `r${each}`), ...["/dev/null", ...folders].map((each) => `w${each}`)];
  return [...LAUNCHER, ...rules, "--"];
}
