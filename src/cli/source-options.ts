/** From flags, which follow each program's own habits, to a source's options, which follow Argo CD's. */
import { existsSync } from "node:fs";
import { FairleadError, type Source } from "../index.ts";
import type { SourceFlags } from "./source-flags.ts";

export interface SourceOptions {
  readonly options: Pick<Source, "directory" | "helm">;
  /** The files of this machine that the options refer to. */
  readonly sources: readonly Source[];
}

/** `key=value` up to a comma, where a value may be a list in braces and `\` takes the next character as it is. */
const ASSIGNMENT = /((?:[^\\=,]|\\.)+)=(\{(?:[^\\}]|\\.)*\}|(?:[^\\,]|\\.)*)(?:,|$)/gsy;

export function sourceOptionsOf(flags: SourceFlags): SourceOptions {
  const sources: Source[] = [];
  // A path that leads nowhere from here is left to be found beside the chart.
  const fileOf = (path: string): string => {
    if (!existsSync(path)) return literal(path);
    const ref = `file-${sources.length}`;
    sources.push({ ref, path });
    return `$${ref}`;
  };
  const parameters = (flag: string, texts: readonly string[] | undefined, forceString: boolean) =>
    assignments(flag, texts).map(({ name, value }) => ({ name, value: literal(value), forceString }));
  const helm = {
    valueFiles: flags.values?.map(fileOf),
    parameters: [...parameters("--set", flags.set, false), ...parameters("--set-string", flags.setString, true)],
    fileParameters: assignments("--set-file", flags.setFile).map(({ name, value }) => ({ name, path: fileOf(value) })),
    skipCrds: flags.skipCrds,
  };
  const jsonnet = {
    extVars: [...variables("--ext-str", flags.extStr), ...variables("--ext-code", flags.extCode)],
    tlas: [...variables("--tla-str", flags.tlaStr), ...variables("--tla-code", flags.tlaCode)],
    libs: flags.jpath,
  };
  const directory = { recurse: flags.recursive, include: anyOf(flags.include), exclude: anyOf(flags.exclude), jsonnet };
  return { options: { helm, directory }, sources };
}

function assignments(flag: string, texts: readonly string[] = []): { name: string; value: string }[] {
  return texts.flatMap((text) => {
    const matches = [...text.matchAll(ASSIGNMENT)];
    if (matches.map(([whole]) => whole).join("") !== text) {
      // The text is not quoted, since it may be a password.
      throw new FairleadError(
        "input",
        `${flag} takes key=value, or several with commas. In a value, write \\, for a comma.`,
      );
    }
    return matches.map(([, name = "", value = ""]) => ({ name, value }));
  });
}

/** As in jsonnet, a name alone takes its value from the environment. */
function variables(flag: string, texts: readonly string[] = []) {
  return texts.map((text) => {
    const [, name = "", value = process.env[name]] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
    if (value === undefined) {
      throw new FairleadError("input", `${flag} takes name=value, or the name of an environment variable that is set.`);
    }
    return { name, value: literal(value), code: flag.endsWith("-code") };
  });
}

/** To a source, `$$` is `$`. What is typed stays as it is, apart from Argo CD's variables. */
function literal(text: string): string {
  return text.replace(/\$(?!\{?ARGOCD_APP_)/g, () => "$$");
}

function anyOf(globs: readonly string[] | undefined): string | undefined {
  return globs && (globs.length > 1 ? `{${globs.join(",")}}` : globs[0]);
}
