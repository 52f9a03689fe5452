import * as pulumi from "@pulumi/pulumi";
import type { ApplicationInputs, ApplicationOutputs, SyncInputs, SyncOutputs } from "./state.ts";

/** An input of which any part may be an output of another resource. */
type Given<T> = pulumi.Input<T extends object ? { readonly [Key in keyof T]: Given<T[Key]> } : T>;

export type SyncArgs = { readonly [Key in keyof SyncInputs]: Given<SyncInputs[Key]> };
export type ApplicationArgs = { readonly [Key in keyof ApplicationInputs]: Given<ApplicationInputs[Key]> };

/**
 * A provider that forwards each call to the installed package. Pulumi turns a provider into text and keeps that in the
 * state. So this one only finds the installed package from the program's folder, and an old state is run by today's
 * Fairlead. It may use nothing but globals.
 */
function createForwardingProvider(kind: string): pulumi.dynamic.ResourceProvider {
  const forward =
    (method: string) =>
    (...args: unknown[]) => {
      const load = process.getBuiltinModule("node:module").createRequire(`${process.cwd()}/`);
      return load("fairlead/pulumi/providers")[kind][method](...args);
    };
  return {
    check: forward("check"),
    diff: forward("diff"),
    create: forward("create"),
    read: forward("read"),
    update: forward("update"),
    delete: forward("delete"),
  };
}

const PROVIDERS = { Sync: createForwardingProvider("Sync"), Application: createForwardingProvider("Application") };

/** Adds the default options. Pulumi does not ask the provider about a replacement that the user demands. */
function withDefaults(options: pulumi.CustomResourceOptions, secrets: readonly string[]): pulumi.CustomResourceOptions {
  const additionalSecretOutputs = [...secrets, ...(options.additionalSecretOutputs ?? [])];
  return { deleteBeforeReplace: true, ...options, additionalSecretOutputs };
}

function withSecrets(args: pulumi.Inputs, names: readonly string[]): pulumi.Inputs {
  const secrets = names.filter((name) => args[name] !== undefined).map((name) => [name, pulumi.secret(args[name])]);
  return { ...args, ...Object.fromEntries(secrets) };
}

/** Deploys manifests, a chart or a kustomization with no controller, and waits until they run or cannot. */
export class Sync extends pulumi.dynamic.Resource {
  declare readonly name: pulumi.Output<string>;
  declare readonly namespace: pulumi.Output<string>;
  declare readonly revision: pulumi.Output<number>;
  /** The outcome of the last sync, such as `succeeded`. */
  declare readonly outcome: pulumi.Output<string>;
  /** A short digest of each object's manifest and, after a refresh, how the cluster differs from it. */
  declare readonly objects: pulumi.Output<SyncOutputs["objects"]>;

  constructor(name: string, args: SyncArgs, options: pulumi.CustomResourceOptions = {}) {
    const secrets = ["kubeconfig", "manifests", "values", "set", "patches"];
    const outputs = {
      name: undefined,
      namespace: undefined,
      revision: undefined,
      outcome: undefined,
      objects: undefined,
    };
    const props = { ...outputs, ...withSecrets(args, secrets), resourceName: name };
    super(PROVIDERS.Sync, name, props, withDefaults(options, [...secrets, "digest"]), "fairlead", "Sync");
  }
}

/** An Argo CD Application, for Fairlead's controller or Argo CD's to run. */
export class Application extends pulumi.dynamic.Resource {
  declare readonly metadata: pulumi.Output<ApplicationOutputs["metadata"]>;
  declare readonly status: pulumi.Output<ApplicationOutputs["status"]>;
  /** The outcome of the last wait, such as `succeeded`, or `applied` if there was none. */
  declare readonly outcome: pulumi.Output<string>;

  constructor(name: string, args: ApplicationArgs, options: pulumi.CustomResourceOptions = {}) {
    const creator = [pulumi.getProject(), pulumi.getStack(), name].join("/");
    const outputs = { metadata: undefined, status: undefined, outcome: undefined };
    const props = { ...outputs, ...withSecrets(args, ["kubeconfig"]), resourceName: name, creator };
    super(PROVIDERS.Application, name, props, withDefaults(options, ["kubeconfig"]), "fairlead", "Application");
  }
}
