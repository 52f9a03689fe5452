/** What a cluster's Secret asks of `argocd-k8s-auth`, and what the login program answers. */

import { parseArgs } from "node:util";
import { FairleadError } from "../../../core/errors.ts";

export const AUTH_COMMAND = "argocd-k8s-auth";

export interface EksRequest {
  readonly cloud: "aws";
  readonly clusterName: string;
  readonly roleARN?: string;
  readonly profile?: string;
}

export type CloudRequest = EksRequest | { readonly cloud: "gcp" | "azure" };

export interface CloudToken {
  readonly token: string;
  /** In epoch milliseconds. */
  readonly expires?: number;
}

export type CloudAnswer = CloudToken | { readonly error: string };

const AWS_FLAGS = {
  "cluster-name": { type: "string" },
  "role-arn": { type: "string" },
  profile: { type: "string" },
} as const;

/** Reads the arguments of `argocd-k8s-auth`. Errors do not quote them, as they are a Secret's. */
export function parseAuthArgs([cloud, ...args]: readonly string[]): CloudRequest {
  const invalid = (problem: string) => new FairleadError("input", `config.execProviderConfig.args ${problem}.`);
  if (cloud === "gcp" || cloud === "azure") {
    if (args.length > 0) throw invalid(`must have nothing after ${cloud}, whose settings go in env`);
    return { cloud };
  }
  if (cloud !== "aws") throw invalid(`must begin with aws, gcp or azure for ${AUTH_COMMAND}`);
  const flags = parseAwsFlags(args);
  if (!flags) throw invalid("may have only --cluster-name, --role-arn and --profile after aws, each with a value");
  if (!flags["cluster-name"]) throw invalid("needs --cluster-name");
  return { cloud, clusterName: flags["cluster-name"], roleARN: flags["role-arn"], profile: flags.profile };
}

function parseAwsFlags(args: string[]) {
  try {
    return parseArgs({ args, options: AWS_FLAGS }).values;
  } catch {
    return undefined;
  }
}
