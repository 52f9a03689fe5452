/** The generators of `argocd_application_set`. Every level of nesting shares the same blocks, which keeps them cheap. */
import { type Fields, getFields, getIn, getList, getText, isFields } from "../../core/json.ts";
import { DESTINATION, SOURCES, SPEC } from "./application-schema.ts";
import { isZero } from "./fields.ts";
import {
  flag,
  keptText,
  nestList,
  nestMarker,
  nestOne,
  numeric,
  required,
  text,
  textMap,
  textSet,
  texts,
} from "./members.ts";
import { LABELS_AND_ANNOTATIONS } from "./metadata.ts";
import type { NestedBlock, SchemaBlock } from "./plugin/schema.ts";

/** How many levels of generators there can be. The last has no `matrix` and no `merge`. */
const LEVELS = 3;

export const MATCH_EXPRESSIONS = nestList("matchExpressions", { key: keptText, operator: keptText, values: textSet });
const SELECTOR = nestOne({ match_labels: textMap, match_expressions: MATCH_EXPRESSIONS });

export const TEMPLATE_METADATA: SchemaBlock = {
  name: text,
  namespace: text,
  ...LABELS_AND_ANNOTATIONS,
  finalizers: texts,
};

function isBlank(value: unknown): boolean {
  return isFields(value) ? Object.values(value).every(isBlank) : value === undefined || isZero(value);
}

/** What Argo CD's CRD demands of a template's spec. Argo CD writes it into each generator that has no template. */
const BLANK_SPEC = { project: "", destination: {} };

/** A spec that overrides parts of the set's. An absent field overrides nothing, so it must not be read as its default. */
const PARTIAL_SPEC: SchemaBlock = {
  ...SPEC,
  destination: { ...DESTINATION, least: 0 },
  source: {
    ...SOURCES,
    least: 0,
    block: { ...SOURCES.block, repo_url: { ...keptText, field: "repoURL" } },
    fromField: (source) => (isBlank(source) ? undefined : { path: "", ...getFields(source) }),
  },
};

const template = nestMarker(
  {
    metadata: nestMarker(TEMPLATE_METADATA),
    spec: nestMarker(PARTIAL_SPEC, {
      fromField: (spec) => (isBlank(spec) ? undefined : { ...BLANK_SPEC, ...getFields(spec) }),
    }),
  },
  {
    toField: (given) => ({
      metadata: getFields(given, "metadata"),
      spec: { ...BLANK_SPEC, ...getFields(given, "spec") },
    }),
    fromField: (given) => (isBlank(given) ? undefined : given),
  },
);

const POLLED = { requeue_after_seconds: numeric, template };
const SECRET_REF = nestMarker({ secret_name: required, key: required });
const BASIC_AUTH = nestMarker({ username: keptText, password_ref: SECRET_REF });
const GIT_PATH: SchemaBlock = { path: required, exclude: flag };

const SCANNED = { api: text, all_branches: flag };
const SCM_PROVIDER: SchemaBlock = {
  azure_devops: nestMarker(
    { ...SCANNED, organization: required, team_project: required, access_token_ref: SECRET_REF },
    { field: "azureDevOps" },
  ),
  bitbucket_cloud: nestMarker(
    { owner: required, user: required, all_branches: flag, app_password_ref: SECRET_REF },
    { field: "bitbucket" },
  ),
  bitbucket_server: nestMarker({ ...SCANNED, api: required, project: required, basic_auth: BASIC_AUTH }),
  gitea: nestMarker({ ...SCANNED, api: keptText, owner: required, insecure: flag, token_ref: SECRET_REF }),
  github: nestMarker({ ...SCANNED, organization: required, app_secret_name: text, token_ref: SECRET_REF }),
  gitlab: nestMarker({ ...SCANNED, group: required, include_subgroups: flag, token_ref: SECRET_REF }),
  clone_protocol: text,
  filter: nestList("filters", {
    repository_match: text,
    branch_match: text,
    label_match: text,
    paths_exist: texts,
    paths_do_not_exist: texts,
  }),
  ...POLLED,
};

const LABELLED = { api: text, labels: texts, token_ref: SECRET_REF };
const PULL_REQUEST: SchemaBlock = {
  azure_devops: nestMarker(
    { ...LABELLED, organization: required, project: required, repo: required },
    { field: "azuredevops" },
  ),
  bitbucket_server: nestMarker({ api: required, project: required, repo: required, basic_auth: BASIC_AUTH }),
  gitea: nestMarker({ ...LABELLED, api: required, owner: required, repo: required, insecure: flag }),
  github: nestMarker({ ...LABELLED, owner: required, repo: required, app_secret_name: text }),
  gitlab: nestMarker({
    ...LABELLED,
    project: required,
    pull_request_state: text,
    insecure: flag,
    ca_ref: nestMarker({ config_map_name: required, key: required }),
  }),
  filter: nestList("filters", { branch_match: text }),
  values: textMap,
  ...POLLED,
};

const TERMINAL_GENERATOR: SchemaBlock = {
  list: nestMarker({
    elements: { type: ["list", ["map", "string"]], fallback: [], countsWhenEmpty: true },
    elements_yaml: text,
    template,
  }),
  clusters: nestMarker({
    enabled: { type: "bool", fallback: true, isLocal: true },
    selector: SELECTOR,
    values: textMap,
    template,
  }),
  git: nestMarker({
    repo_url: { ...required, field: "repoURL" },
    revision: keptText,
    directory: nestList("directories", GIT_PATH),
    file: nestList("files", GIT_PATH),
    path_param_prefix: text,
    values: textMap,
    ...POLLED,
  }),
  cluster_decision_resource: nestMarker({
    config_map_ref: required,
    name: text,
    label_selector: SELECTOR,
    values: textMap,
    ...POLLED,
  }),
  plugin: nestMarker({
    config_map_ref: { ...required, toField: (name) => ({ name }), fromField: (ref) => getText(ref, "name") },
    input: nestOne({ parameters: { ...textMap, required: true } }),
    values: textMap,
    ...POLLED,
  }),
  scm_provider: nestMarker(SCM_PROVIDER),
  pull_request: nestMarker(PULL_REQUEST),
  selector: SELECTOR,
};

const HOSTS = ["azureDevOps", "azuredevops", "bitbucket", "bitbucketServer", "gitea", "github", "gitlab"];

/** A generator's keys: what it reads, then where it reads that, then only its kind. */
function identifyGenerator(generator: Fields): unknown[] {
  const kind = Object.keys(generator).find((key) => key !== "selector") ?? "";
  const body = getFields(generator, kind);
  const hosts = HOSTS.map((host) =>
    ["organization", "owner", "group", "project", "repo"].map((key) => getIn(body, host, key)),
  );
  const children = getList(body, "generators").map((child) => identifyGenerator(getFields(child))[1]);
  const origin = [kind, body.repoURL, body.configMapRef, getFields(body, "selector"), hosts, children];
  const paths = [...getList(body, "directories"), ...getList(body, "files")].map((each) => getIn(each, "path"));
  return [[origin, paths], origin, kind];
}

function nestGenerators(levels: number, limits: Pick<NestedBlock, "least" | "most">): NestedBlock {
  const nest = (block: SchemaBlock) =>
    nestList("generators", block, { ...limits, identify: identifyGenerator, ignoresPlace: true });
  if (levels === 1) return nest(TERMINAL_GENERATOR);
  const generator = nestGenerators(levels - 1, { least: 2 });
  return nest({
    ...TERMINAL_GENERATOR,
    matrix: nestMarker({ generator: { ...generator, most: 2 }, template }),
    merge: nestMarker({ generator, merge_keys: { ...texts, required: true, countsWhenEmpty: true }, template }),
  });
}

export const GENERATORS = nestGenerators(LEVELS, { least: 1 });
