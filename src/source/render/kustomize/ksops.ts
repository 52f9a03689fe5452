/** Does the work of KSOPS generators, so that Kustomize need not be allowed to run programs. */
import { readFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { type Fields, getFields, getIn, getList, getText, getTexts, toJson, withField } from "../../../core/json.ts";
import { toExactYaml } from "../../../core/yaml.ts";
import { explainFileError } from "../../parse/context.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { flattenLists } from "../../parse/objects.ts";
import type { FileOverlay } from "./overlay.ts";
import { findKustomization, isKsops, readPluginConfigs, withoutKey } from "./scan.ts";

const NEEDS_HASH = "kustomize.config.k8s.io/needs-hash";
const BEHAVIOR = "kustomize.config.k8s.io/behavior";
/** What Kustomize makes of `needs-hash` on a generator's output. It heeds this on any resource. */
const ADDS_HASH = "internal.config.kubernetes.io/needsHashSuffix";

/** Adds a file to the kustomization's folder, and gives its name. */
type AddFile = (content: Buffer | string) => string;

/** Rewrites the kustomization in a folder, with what its KSOPS generators would print in their place. */
export async function inlineKsops(folder: string, overlay: FileOverlay): Promise<void> {
  const file = await findKustomization(folder);
  const [kustomization] = file ? parseYaml(await overlay.readText(file), file) : [];
  if (!file) return;
  let count = 0;
  const addFile: AddFile = (content) => {
    const name = `.ksops-${++count}.yaml`;
    overlay.set(join(folder, name), content);
    return name;
  };
  const resources = [...getList(kustomization, "resources")];
  const generators: unknown[] = [];
  let hasKsops = false;
  for (const entry of getTexts(kustomization, "generators")) {
    const configs = await readPluginConfigs(entry, resolve(folder, entry), file, overlay.readText);
    if (!configs.some(isKsops)) {
      generators.push(entry);
      continue;
    }
    hasKsops = true;
    for (const config of configs) {
      if (!isKsops(config)) generators.push(addFile(toExactYaml(config)));
      for (const object of isKsops(config) ? await generate(config, folder, overlay) : []) {
        const isChange = ["merge", "replace"].includes(getText(object, "metadata", "annotations", BEHAVIOR) ?? "");
        if (isChange) generators.push(addFile(toExactYaml(toGenerator(object, addFile))));
        else resources.push(addFile(toExactYaml(toResource(object))));
      }
    }
  }
  // With no key, every object may have been left out, and Kustomize refuses a kustomization that is empty.
  if (hasKsops && resources.length === 0) resources.push(addFile(""));
  if (hasKsops) overlay.set(file, toJson({ ...getFields(kustomization), resources, generators }));
}

/** The objects that KSOPS would print. */
async function generate(config: unknown, folder: string, overlay: FileOverlay): Promise<unknown[]> {
  if (!getIn(config, "files") && !getIn(config, "secretFrom"))
    throw new FairleadError("input", `${folder}: a KSOPS generator needs files or secretFrom.`);
  const objects: unknown[] = [];
  for (const path of getTexts(config, "files").map((entry) => resolve(folder, entry)))
    objects.push(...parseYaml(await overlay.readText(path), path).flatMap(flattenLists));
  for (const entry of getList(config, "secretFrom")) objects.push(await buildSecret(entry, folder, overlay));
  return objects;
}

async function buildSecret(from: unknown, folder: string, overlay: FileOverlay): Promise<Fields> {
  const readBytes = async (path: string): Promise<Buffer | string> =>
    (await overlay.find(path)) ??
    readFile(path).catch((error: unknown) => {
      throw new FairleadError("input", `${path}: ${explainFileError(error)}`);
    });
  const readFiles = async (field: string, encoding: BufferEncoding): Promise<[string, string][]> => {
    const pairs: [string, string][] = [];
    for (const entry of getTexts(from, field)) {
      const content = Buffer.from(await readBytes(resolve(folder, withoutKey(entry))));
      pairs.push([/^([^=]*)=/.exec(entry)?.[1] ?? basename(entry), content.toString(encoding)]);
    }
    return pairs;
  };
  const [texts, binaries] = [await readFiles("files", "utf8"), await readFiles("binaryFiles", "base64")];
  for (const entry of getTexts(from, "envs"))
    texts.push(...parseDotenv(await overlay.readText(resolve(folder, entry))));
  const toMap = (pairs: readonly [string, string][]) => (pairs.length > 0 ? Object.fromEntries(pairs) : undefined);
  const { metadata, type } = getFields(from);
  return { apiVersion: "v1", kind: "Secret", metadata, type, stringData: toMap(texts), data: toMap(binaries) };
}

const VARIABLE = /^[ \t]*(?:export +)?([\w.-]+) *= *(?:'([^']*)'|"((?:[^"\\]|\\.)*)"|(.*))/gm;

/** Parses an env file as KSOPS does. Node's own parser would cut a password at its first `#`. */
export function parseDotenv(text: string): [string, string][] {
  const toCharacter = (_: string, escaped: string): string => ({ n: "\n", r: "\r" })[escaped] ?? escaped;
  return Array.from(text.matchAll(VARIABLE), ([, key = "", single, double, bare = ""]) => [
    key,
    single ?? double?.replace(/\\(.)/g, toCharacter) ?? bare.replace(/\s#.*/, "").trim(),
  ]);
}

function splitOptions(object: unknown): { needsHash: boolean; behavior: unknown; annotations: Fields } {
  const { [NEEDS_HASH]: hash, [BEHAVIOR]: behavior, ...annotations } = getFields(object, "metadata", "annotations");
  return { needsHash: /^(?:1|t|true)$/i.test(String(hash)), behavior, annotations };
}

function toResource(object: unknown): unknown {
  const { needsHash, annotations } = splitOptions(object);
  return withField(object, ["metadata", "annotations"], {
    ...annotations,
    ...(needsHash && { [ADDS_HASH]: "enabled" }),
  });
}

/** The config of Kustomize's own generator for an object. Only a generator may merge into a base's, or replace it. */
function toGenerator(object: unknown, addFile: AddFile): Fields {
  const { kind, type, immutable } = getFields(object);
  const { name, namespace, labels } = getFields(object, "metadata");
  if (kind !== "Secret" && kind !== "ConfigMap")
    throw new FairleadError("input", `${kind}/${name} has ${BEHAVIOR}, which is only for a Secret or a ConfigMap.`);
  const { needsHash, behavior, annotations } = splitOptions(object);
  const list = (field: string, encoding: BufferEncoding) =>
    Object.entries(getFields(object, field)).map(([key, text]) => [key, Buffer.from(String(text), encoding)] as const);
  const [encoded, plain] = kind === "Secret" ? ["data", "stringData"] : ["binaryData", "data"];
  const contents = new Map([...list(encoded, "base64"), ...list(plain, "utf8")]);
  return {
    apiVersion: "builtin",
    kind: `${kind}Generator`,
    metadata: { name, namespace },
    type,
    behavior,
    files: Array.from(contents, ([key, content]) => `${key}=${addFile(content)}`),
    options: { labels, annotations, immutable, disableNameSuffixHash: !needsHash },
  };
}
