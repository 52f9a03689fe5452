/** The resource `argocd_project`, with the schema of terraform-provider-argocd at its version 2. */
import { type Fields, getIn, getList, getText } from "../../core/json.ts";
import { waitUntilProjectIsUnused } from "../iac/in-use.ts";
import { PROJECTS } from "../iac/object.ts";
import { checkSyncWindow } from "../iac/sync-window.ts";
import { toFields } from "./fields.ts";
import { flag, keptText, nestMarker, nestSet, nullable, required, text, textMap, textSet, texts } from "./members.ts";
import { METADATA } from "./metadata.ts";
import type { ObjectDefinition } from "./object-resource.ts";
import { isWhollyKnown, type SchemaBlock } from "./plugin/schema.ts";
import { withZeros } from "./unset.ts";

const optional = nullable(text);

const GROUP_KIND: SchemaBlock = { group: nullable(keptText), kind: nullable(keptText) };
const NAMED_KIND: SchemaBlock = { ...GROUP_KIND, name: optional };

const ROLE: SchemaBlock = {
  name: required,
  description: optional,
  policies: { ...texts, required: true },
  groups: nullable(texts),
  // Always null, as in the original. A role's tokens are not the configuration's to declare.
  jwt_tokens: {
    type: ["set", ["object", { id: "string", iat: "number", exp: "number" }]],
    computed: true,
    isLocal: true,
  },
};

const SYNC_WINDOW: SchemaBlock = {
  kind: optional,
  schedule: optional,
  duration: optional,
  timezone: { type: "string", fallback: "UTC", field: "timeZone" },
  applications: nullable(texts),
  namespaces: nullable(texts),
  clusters: nullable(texts),
  manual_sync: nullable(flag),
  use_and_operator: { ...nullable(flag), field: "andOperator" },
};

const SPEC: SchemaBlock = {
  description: optional,
  source_repos: nullable(texts),
  source_namespaces: nullable(textSet),
  signature_keys: {
    ...nullable(textSet),
    toField: (ids) => getList(ids).map((keyID) => ({ keyID })),
    fromField: (keys) => getList(keys).map((key) => getText(key, "keyID")),
  },
  destination: nestSet("destinations", { server: optional, name: optional, namespace: required }),
  destination_service_account: nestSet("destinationServiceAccounts", {
    server: nullable(keptText),
    namespace: optional,
    default_service_account: required,
  }),
  cluster_resource_whitelist: nestSet("clusterResourceWhitelist", NAMED_KIND),
  cluster_resource_blacklist: nestSet("clusterResourceBlacklist", NAMED_KIND),
  namespace_resource_whitelist: nestSet("namespaceResourceWhitelist", GROUP_KIND),
  namespace_resource_blacklist: nestSet("namespaceResourceBlacklist", GROUP_KIND),
  orphaned_resources: nestMarker(
    { warn: nullable(flag), ignore: nestSet("ignore", { group: optional, kind: optional, name: optional }) },
    { nesting: "set" },
  ),
  role: nestSet("roles", ROLE, { identify: ({ name }) => [name] }),
  sync_window: nestSet("syncWindows", SYNC_WINDOW, {
    identify: ({ kind, schedule, duration, applications = [], namespaces = [], clusters = [] }) => [
      [kind, schedule, duration],
      [kind, applications, namespaces, clusters],
    ],
  }),
};

/**
 * The original's earlier releases store the same version with zero values, which shows in its destinations. They may also
 * store null for a list that is declared empty, and that would be a change.
 */
function upgrade(stored: Fields): Fields {
  const spec = getIn(stored, "spec", 0);
  const hasZeros = getList(spec, "destination").some(
    (each) => getIn(each, "name") === "" || getIn(each, "server") === "",
  );
  return hasZeros && !("instance" in stored) ? { ...stored, spec: [withZeros(SPEC, spec)] } : stored;
}

export const PROJECT: ObjectDefinition = {
  version: 2,
  upgrade,
  api: PROJECTS,
  metadata: { ...METADATA, labels: nullable(textMap), annotations: nullable(textMap) },
  spec: SPEC,
  formatId: ({ name }) => name,
  checkSpec(spec) {
    for (const window of getList(spec, "sync_window").filter(isWhollyKnown))
      checkSyncWindow(toFields(SYNC_WINDOW, window));
  },
  checkDeletion: waitUntilProjectIsUnused,
};
