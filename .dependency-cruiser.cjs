const ENGINE = ["resource", "source", "health", "plan", "cluster", "record", "observe", "release"];

/** Which other folders of src/ each folder may import. */
const MAY_IMPORT = {
  resource: [],
  source: ["resource"],
  health: ["resource"],
  plan: ["resource", "health"],
  cluster: ["resource"],
  record: ["resource", "cluster"],
  observe: ["resource", "cluster"],
  release: ["resource", "source", "plan", "cluster", "record", "observe", "text"],
  application: ["resource", "source", "plan", "cluster"],
  appset: ["resource", "source", "application"],
  sync: [...ENGINE, "application"],
  controller: [...ENGINE, "application", "appset", "sync"],
  check: [...ENGINE, "application", "appset", "sync", "controller"],
  view: [...ENGINE, "application", "sync", "text"],
  text: [],
  sandbox: ["resource", "cluster"],
};

/** Each imports the public API, and these folders. */
const FRONTS_MAY_IMPORT = {
  cli: ["text", "server"],
  server: ["view", "resource"],
  ui: ["view", "resource", "health"],
  provision: ["resource", "application"],
  terraform: ["resource", "provision"],
  pulumi: ["resource", "provision"],
};
const FRONTS = Object.keys(FRONTS_MAY_IMPORT);
const PUBLIC_API = "^src/(sandbox/)?index\\.ts$";

const PURE = ["resource", "health", "plan", "text", "appset"];
/** Node's modules that only compute. */
const PURE_MODULES = "^(node:)?(assert|buffer|crypto|path|url|util|vm|zlib)(/|$)";

const inFolders = (folders) => `^src/(${folders.join("|")})/`;

const rules = [
  ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
    name: `${folder}-imports-${allowed.length > 0 ? `only-${allowed.join("-")}` : "no-other-folder"}`,
    from: { path: inFolders([folder]) },
    to: { path: "^src/", pathNot: inFolders([folder, ...allowed]) },
  })),
  ...Object.entries(FRONTS_MAY_IMPORT).map(([front, allowed]) => ({
    name: [`${front}-imports-only-the-public-api`, ...allowed].join("-and-"),
    from: { path: inFolders([front]) },
    to: { path: "^src/", pathNot: [inFolders([front, ...allowed]), PUBLIC_API] },
  })),
  { name: "the-library-imports-no-front", from: { path: "^src/[^/]+$" }, to: { path: inFolders(FRONTS) } },
  {
    name: "every-folder-is-listed-in-dependency-cruiser-cjs",
    from: {},
    to: { path: "^src/[^/]+/", pathNot: inFolders([...Object.keys(MAY_IMPORT), ...FRONTS]) },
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
