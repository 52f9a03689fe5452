const ENGINE = ["core", "kube", "source", "health", "plan", "record", "release", "engine"];

/** Which other layers each folder of src/ may import. docs/architecture.md says what each one holds. */
const MAY_IMPORT = {
  core: [],
  kube: ["core"],
  source: ["core"],
  scm: ["core", "source"],
  health: ["core"],
  plan: ["core", "health"],
  record: ["core", "kube"],
  release: ["core", "kube", "source", "plan", "record"],
  engine: ENGINE,
  argo: ["core", "source", "health", "plan", "record", "engine"],
  generators: ["core", "source", "scm", "argo"],
  notifications: ["core", "source", "scm", "argo"],
  query: [...ENGINE, "argo", "generators", "notifications"],
  check: [...ENGINE, "argo", "generators"],
  preview: [...ENGINE, "argo", "generators", "query", "check", "client"],
  controller: [...ENGINE, "argo", "scm", "generators", "notifications"],
  client: [...ENGINE, "argo", "query"],
  server: [...ENGINE, "argo", "query", "client", "controller"],
  sandbox: ["core", "kube"],
};

/** Each front imports the public API, and these folders. */
const FRONTS_MAY_IMPORT = {
  cli: ["core", "server"],
  ui: ["core", "health", "query"],
  iac: ["core", "argo", "client"],
  terraform: ["core", "fronts/iac"],
  pulumi: ["core", "fronts/iac"],
};
const PUBLIC_API = "^src/(sandbox/)?index\\.ts$";

const PURE = ["core", "health", "plan", "argo"];
/** Node's modules that only compute. */
const PURE_MODULES = "^(node:)?(assert|buffer|crypto|path|querystring|url|util|vm|zlib)(/|$)";

const inFolders = (folders) => `^src/(${folders.join("|")})/`;
const FRONTS = Object.keys(FRONTS_MAY_IMPORT).map((front) => `fronts/${front}`);

const rules = [
  ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
    name: `${folder}-imports-${allowed.length > 0 ? `only-${allowed.join("-")}` : "no-other-folder"}`,
    from: { path: inFolders([folder]) },
    to: { path: "^src/", pathNot: inFolders([folder, ...allowed]) },
  })),
  ...Object.entries(FRONTS_MAY_IMPORT).map(([front, allowed]) => ({
    name: [`${front}-imports-only-the-public-api`, ...allowed].join("-and-"),
    from: { path: inFolders([`fronts/${front}`]) },
    to: { path: "^src/", pathNot: [inFolders([`fronts/${front}`, ...allowed]), PUBLIC_API] },
  })),
  { name: "the-library-imports-no-front", from: { path: "^src/[^/]+$" }, to: { path: inFolders(["fronts"]) } },
  {
    name: "every-file-is-in-a-folder-that-dependency-cruiser-cjs-lists",
    from: {},
    to: { path: "^src/", pathNot: [inFolders([...Object.keys(MAY_IMPORT), ...FRONTS]), PUBLIC_API] },
  },
  {
    name: "pure-folders-do-no-io",
    from: { path: inFolders(PURE) },
    to: { dependencyTypes: ["core"], pathNot: PURE_MODULES },
  },
  { name: "no-cycles", from: { path: "^src/" }, to: { circular: true } },
  { name: "imports-resolve", from: { path: "^src/" }, to: { couldNotResolve: true } },
  {
    name: "packages-are-declared",
    from: { path: "^src/" },
    // An optional peer is reported as undeclared too.
    to: { dependencyTypes: ["npm-no-pkg", "npm-unknown"], dependencyTypesNot: ["npm-peer"] },
  },
];

module.exports = {
  forbidden: rules.map((rule) => ({ ...rule, severity: "error" })),
  options: {
    doNotFollow: { path: "node_modules" },
    // Imports of types count too.
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};
