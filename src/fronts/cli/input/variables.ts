/** The flags that give a variable, and the text of their values. */
import { FairleadError } from "../../../index.ts";

/** Parses `name=value` flags. As in jsonnet, a name alone takes its value from the environment. */
export function parseNamedValues(flag: string, texts: readonly string[] = []): { name: string; value: string }[] {
  return texts.map((text) => {
    const [, name = "", value = process.env[name]] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
    if (value !== undefined) return { name, value };
    throw new FairleadError("input", `${flag} takes name=value, or the name of an environment variable that is set.`);
  });
}

/** Escapes dollar signs. To a source, `$$` is `$`. What is typed stays as it is, apart from Argo CD's variables. */
export function escapeDollars(text: string): string {
  return text.replace(/\$(?!\{?ARGOCD_APP_)/g, () => "$$");
}
