import type { Application } from "../argo/api/application.ts";
import type { CheckOptions, CheckReport, GenerateOptions } from "./report.ts";

export type { Checked, CheckedApplication, CheckedSet, CheckFinding as Finding, CheckReport } from "./report.ts";
export type { CheckOptions, GenerateOptions };

/** Tells, with no cluster, whether the Argo CD Applications in a repository or a part of it will work. */
export async function checkRepository(path: string, options: CheckOptions = {}): Promise<CheckReport> {
  return (await import("./check.ts")).checkRepository(path, options);
}

/** The Applications that the sets in a file would make; `-` is standard input. It uses no cluster. */
export async function generateApplications(file: string, options: GenerateOptions = {}): Promise<Application[]> {
  return (await import("./applicationset.ts")).generateApplications(file, options);
}
