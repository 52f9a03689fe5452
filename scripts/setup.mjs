// Takes a clone from any state to a current build. Arguments go to build.mjs.
// It imports only Node's own modules, and keeps standard output free for the command that follows it.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const ROOT = resolve(import.meta.dirname, "..");

function readJson(path) {
  return existsSync(join(ROOT, path)) ? JSON.parse(readFileSync(join(ROOT, path), "utf8")) : undefined;
}

/** Compares versions, as modification times change with every checkout. */
function dependenciesAreCurrent() {
  return Object.entries(readJson("package-lock.json").packages).every(([folder, locked]) => {
    if (folder === "") return true;
    const installed = readJson(join(folder, "package.json"));
    return installed ? installed.version === locked.version : locked.optional;
  });
}

function run(command, args, options) {
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: ["ignore", 2, 2], ...options });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

function installDependencies() {
  const flags = [
    // Otherwise npm would run `prepare`, which is this script.
    "--ignore-scripts",
    // The npm that runs this script hands down its own settings, such as those of `npm install -g`.
    "--global=false",
    "--location=project",
    "--prefix=.",
    "--dry-run=false",
    "--include=dev",
    "--include=optional",
    "--no-audit",
    "--no-fund",
  ];
  run("npm", ["ci", ...flags], { shell: process.platform === "win32" });
}

if (!dependenciesAreCurrent()) {
  console.error("Installing dependencies (npm ci)");
  installDependencies();
}
console.error("Building dist/");
run(process.execPath, [join(ROOT, "scripts/build.mjs"), ...process.argv.slice(2)]);
