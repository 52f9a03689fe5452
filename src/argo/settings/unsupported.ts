/** The keys of Argo CD's ConfigMaps that ask for what Fairlead does not do. One that restricts also refuses. */
import { parseDuration } from "../../core/units.ts";
import { VALUE_FILE_SCHEMES } from "../../source/render/limits.ts";
import { parseBoolean, type SettingsData, splitList } from "./objects.ts";

export interface UnsupportedKey {
  readonly key: string;
  readonly message: string;
}

/** A pattern of keys, and the test of whether a value asks for something. Without a test, any value does. */
type KeyRule = readonly [keys: RegExp, asks?: (value: string) => boolean];

const isTrue = (value: string): boolean => parseBoolean(value) === true;
const isFalse = (value: string): boolean => parseBoolean(value) === false;
const isNot =
  (...usual: string[]) =>
  (value: string): boolean =>
    !usual.includes(value);

export const CONFIG_RULES: readonly KeyRule[] = [
  [/^(repositories|helm\.repositories|repository\.credentials|configManagementPlugins)$/],
  [/^kustomize\.(path|version|buildOptions)\./],
  [/^resource\.includeEventLabelKeys$/],
  [/^resource\.compareoptions$/, (value) => /^\s*ignoreResourceStatusField:\W*(crd|none|off|false)/m.test(value)],
  [/^timeout\.hard\.reconciliation$/, (value) => parseDuration(value) !== 0],
  [/^helm\.valuesFileSchemes$/, (value) => splitList(value.toLowerCase()).some(isNot(...VALUE_FILE_SCHEMES))],
];

/** The values that pass are those of Argo CD itself and of its chart, which nobody has chosen. */
export const PARAMETER_RULES: readonly KeyRule[] = [
  [/^controller\.metrics\.(application|cluster)\./],
  [/^controller\.self\.heal\.timeout\.seconds$/, isNot("0", "5")],
  [/^controller\.self\.heal\.backoff\.timeout\.seconds$/, isNot("2")],
  [/^controller\.self\.heal\.backoff\.factor$/, isNot("3")],
  [/^controller\.self\.heal\.backoff\.cap\.seconds$/, isNot("300")],
  [/^controller\.sync\.wave\.delay\.seconds$/, isNot("0", "2")],
  [/^applicationsetcontroller\.requeue\.after$/, isNot("3m")],
  [/^notificationscontroller\.selfservice\.enabled$/, isTrue],
  [/^otlp\.address$/],
  [/^reposerver\.allow\.oob\.symlinks$/, isTrue],
];

const OCI_TYPES = [
  "application/vnd.oci.image.layer.v1.tar",
  "application/vnd.oci.image.layer.v1.tar+gzip",
  "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
];

/** The parameters that limit what an `oci://` source may hold. */
export const OCI_RULES: readonly KeyRule[] = [
  [/^reposerver\.oci\.layer\.media\.types$/, (value) => OCI_TYPES.some(isNot(...splitList(value)))],
  [/^reposerver\.oci\.manifest\.max\.extracted\.size$/, isNot("1G")],
];

/** The parameters that change what a Git generator finds. To ignore one would create or delete Applications. */
export const GIT_GENERATOR_RULES: readonly KeyRule[] = [
  [/^applicationsetcontroller\.enable\.git\.submodule$/, isFalse],
  [/^reposerver\.include\.hidden\.directories$/, isTrue],
];

/** The keys of a ConfigMap that these rules name, and whose values ask for something. */
export function findUnsupportedKeys(name: string, data: SettingsData, rules: readonly KeyRule[]): UnsupportedKey[] {
  return Object.entries(data)
    .map(([key, value]) => [key, value.trim()] as const)
    .filter(([key, value]) => value && rules.some(([keys, asks]) => keys.test(key) && (asks?.(value) ?? true)))
    .map(([key]) => ({ key, message: `${name} has ${key}, which is not supported.` }));
}
