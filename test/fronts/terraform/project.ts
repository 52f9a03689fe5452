import { spawn } from "node:child_process";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execPath } from "node:process";
import { expect, inject } from "vitest";
import { test as base } from "../../controller/e2e/gitops.ts";
import { findProgram } from "../../support/programs.ts";
import { CLI } from "../cli/program.ts";

const REQUIRED = `terraform {
  required_providers {
    argocd   = { source = "fairlead.dev/fairlead/fairlead" }
  }
}`;

export interface Ended {
  readonly code: number | null;
  /** Both streams, with the lines that Terraform wraps joined again. */
  readonly text: string;
  readonly stdout: string;
}

/** The program leads a process group, as in a terminal, and inherits only PATH. */
function launch(program: string, args: string[], cwd: string, env: object) {
  const child = spawn(program, args, { cwd, detached: true, env: { PATH: process.env.PATH, ...env } });
  let [stdout, both] = ["", ""];
  child.stdout.on("data", (chunk) => {
    stdout += chunk;
    both += chunk;
  });
  child.stderr.on("data", (chunk) => {
    both += chunk;
  });
  const ended = new Promise<Ended>((resolve, reject) =>
    child.on("error", reject).on("close", (code) => resolve({ code, stdout, text: both.replace(/\s+/g, " ") })),
  );
  return {
    ended,
    signal: (name: string) => (child.exitCode ?? child.signalCode) === null && process.kill(-child.pid, name),
  };
}

/** A folder of Terraform configuration, whose home has the provider installed. */
export class Project {
  readonly folder: string;
  readonly #program: string;
  readonly #env: object;
  readonly #running: ReturnType<typeof launch>[] = [];

  constructor(folder: string, program: string, home: string) {
    this.folder = folder;
    this.#program = program;
    this.#env = { HOME: home, KUBECONFIG: inject("kubeconfig"), TF_CLI_ARGS: "-no-color", CHECKPOINT_DISABLE: "1" };
  }

  async write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(this.folder, name)), { recursive: true });
      await writeFile(join(this.folder, name), text);
    }
  }

  /** `local` is the name that the configuration has for the provider. */
  async init(main: string, local = "fairlead") {
    await this.write({ "versions.tf": REQUIRED.replace("argocd  ", local), "main.tf": main });
    await this.succeed("init");
  }

  start(...args: string[]) {
    const running = launch(this.#program, args, this.folder, this.#env);
    this.#running.push(running);
    return running;
  }

  async succeed(...args: string[]) {
    const ended = await this.start(...args).ended;
    expect(ended.code, ended.text).toBe(0);
    return ended;
  }

  async apply(main?: string) {
    if (main) await this.write({ "main.tf": main });
    return this.succeed("apply", "-auto-approve");
  }

  /** Gives what it printed. */
  async failToApply(main?: string) {
    if (main) await this.write({ "main.tf": main });
    const { code, text } = await this.start("apply", "-auto-approve").ended;
    expect(code, text).toBe(1);
    expect(text).not.toMatch(/bug in the provider|Plugin did not respond/);
    return text;
  }

  expectNoChange() {
    return this.succeed("plan", "-detailed-exitcode");
  }

  destroy() {
    return this.succeed("destroy", "-auto-approve");
  }

  /** The stored instance of the first resource with this name. */
  async instance(name = "shop") {
    const { resources } = JSON.parse(await readFile(join(this.folder, "terraform.tfstate"), "utf8"));
    return resources.find((each) => each.name === name)?.instances[0];
  }

  async close() {
    for (const { signal } of this.#running) signal("SIGKILL");
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** `FAIRLEAD_TEST_TERRAFORM` names another program to drive, such as `terraform`. */
export const test = base.extend<{ home: string; tofu: Project }>({
  home: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const home = await mkdtemp(join(tmpdir(), "fairlead-home-"));
      const installed = await launch(execPath, [CLI, "terraform", "install"], home, { HOME: home }).ended;
      expect(installed.code, installed.text).toBe(0);
      await use(home);
      await rm(home, { recursive: true, force: true });
    },
    { scope: "file" },
  ],
  tofu: async ({ home }, use) => {
    const program = process.env.FAIRLEAD_TEST_TERRAFORM ?? (await findProgram("tofu"));
    const project = new Project(await mkdtemp(join(tmpdir(), "fairlead-tofu-")), program, home);
    await use(project);
    await project.close();
  },
});
