import { getMessage } from "../../core/errors.ts";
import type { FieldPath, Fields } from "../../core/json.ts";
import { FairleadError, withTimeout } from "../../index.ts";
import type { LifecycleStep } from "../iac/lifecycle.ts";
import { applicationResource } from "./application.ts";
import { APPLICATION_SET } from "./application-set.ts";
import { CLUSTER } from "./cluster.ts";
import { createConnection, PROVIDER } from "./connection.ts";
import { createObjectResource } from "./object-resource.ts";
import { type DynamicValue, type PluginHandlers, type PluginRequest, SEVERITY } from "./plugin/protocol.ts";
import { isUnknown, normalizeBlock, pack, toProtocolBlock, unpack } from "./plugin/schema.ts";
import { PROJECT } from "./project.ts";
import { REPOSITORY, REPOSITORY_CREDENTIALS } from "./repository.ts";
import { parseTimeout, type ResourceContext, type TerraformResource } from "./resource.ts";
import { createSecretResource } from "./secret-resource.ts";
import { syncResource } from "./sync.ts";

const RESOURCES: ReadonlyMap<string, TerraformResource> = new Map([
  ["argocd_application", applicationResource],
  ["argocd_application_set", createObjectResource(APPLICATION_SET)],
  ["argocd_project", createObjectResource(PROJECT)],
  ["argocd_repository", createSecretResource(REPOSITORY)],
  ["argocd_repository_credentials", createSecretResource(REPOSITORY_CREDENTIALS)],
  ["argocd_cluster", createSecretResource(CLUSTER)],
  ["fairlead_application", applicationResource],
  ["fairlead_sync", syncResource],
]);

/** One call about one resource. */
interface ResourceCall extends ResourceContext {
  readonly resource: TerraformResource;
  open(packed: DynamicValue): Fields | undefined;
}

/** The fields of a response, and what went wrong although there is one. */
type CallResult = Readonly<Record<string, unknown>> & { readonly problem?: string };

function toDiagnostic(severity: keyof typeof SEVERITY, message: unknown): object {
  const [summary, ...rest] = getMessage(message).split("\n");
  // Terraform wraps a line to the terminal's width unless it is indented, which would break up a chain of causes.
  return { severity: SEVERITY[severity], summary, detail: rest.map((line) => `  ${line}`).join("\n") };
}

function toAttributePath(path: FieldPath): object {
  return { steps: path.map((step) => (typeof step === "number" ? { index: step } : { name: step })) };
}

function upgrade({ type, version, raw }: PluginRequest, { resource }: ResourceCall): CallResult {
  if (version > resource.version || version < (resource.oldestVersion ?? resource.version)) {
    const advice = version > resource.version ? "Upgrade Fairlead." : "Apply once with terraform-provider-argocd 7.";
    throw new FairleadError("refused", `The state of this ${type} has version ${version}. ${advice}`);
  }
  const stored: Fields = JSON.parse(raw.json.toString());
  return { state: pack(normalizeBlock(resource.block, resource.upgrade?.(stored) ?? stored)) };
}

function move(request: PluginRequest, call: ResourceCall): CallResult {
  if (RESOURCES.get(request.from) === call.resource) return upgrade(request, call);
  throw new FairleadError("refused", `A ${request.from} cannot be moved to a ${request.type}.`);
}

/** Makes a call, with all that it fetches, renders and waits for, end within a step's timeout. */
function runWithTimeout<T>(
  state: Fields,
  step: LifecycleStep,
  call: ResourceCall,
  work: (call: ResourceCall) => Promise<T>,
): Promise<T> {
  const timeout = parseTimeout(state, step) ?? call.resource.timeout;
  return withTimeout({ timeout, signal: call.signal }, (signal) => work({ ...call, signal }));
}

async function read(request: PluginRequest, call: ResourceCall): Promise<CallResult> {
  const state = call.open(request.state);
  if (!state || !call.isKnown) return { state: pack(state) };
  const fresh = await runWithTimeout(state, "update", call, (limited) => call.resource.read(state, limited));
  return { state: pack(fresh && normalizeBlock(call.resource.block, fresh)) };
}

async function plan(request: PluginRequest, call: ResourceCall): Promise<CallResult> {
  const [prior, config] = [call.open(request.prior), call.open(request.config)];
  if (!config) return { state: pack(undefined) };
  const step = prior ? "update" : "create";
  const planned = await runWithTimeout(config, step, call, (limited) => call.resource.plan(prior, config, limited));
  return { state: pack(planned.state), replacing: planned.replacing?.map(toAttributePath) };
}

async function apply(request: PluginRequest, call: ResourceCall): Promise<CallResult> {
  const [prior, planned] = [call.open(request.prior), call.open(request.planned)];
  if (!planned && prior) await runWithTimeout(prior, "delete", call, (limited) => call.resource.delete(prior, limited));
  // With a known outcome, only settings of the provider's own have changed.
  if (!planned || ("outcome" in planned && !isUnknown(planned.outcome))) return { state: pack(planned) };
  const step = prior ? "update" : "create";
  const applied = await runWithTimeout(planned, step, call, (limited) => call.resource.apply(prior, planned, limited));
  return { state: pack(applied.observed ?? prior), problem: applied.problem };
}

function describeSchemas(): object {
  const resources = [...RESOURCES].map(([type, { version, block }]) => [
    type,
    { version, block: toProtocolBlock(block) },
  ]);
  return {
    provider: { block: toProtocolBlock(PROVIDER) },
    resources: Object.fromEntries(resources),
    capabilities: { movesState: true, isSchemaOptional: true },
  };
}

/** Answers Terraform. Aborting `stopping` ends every wait, and each call then answers with what exists by then. */
export function createHandlers(stopping: AbortController): PluginHandlers {
  let connection = createConnection(normalizeBlock(PROVIDER, {}));
  const about =
    (work: (request: PluginRequest, call: ResourceCall) => CallResult | Promise<CallResult>) =>
    async (request: PluginRequest): Promise<object> => {
      const warnings = new Set<string>();
      const perform = async (): Promise<CallResult> => {
        const resource = RESOURCES.get(request.type);
        if (!resource) throw new FairleadError("input", `Fairlead has no resource ${request.type}.`);
        const open = (packed: DynamicValue): Fields | undefined =>
          unpack(packed) && normalizeBlock(resource.block, unpack(packed));
        const onWarning = (message: string) => warnings.add(message);
        return work(request, { ...connection, resource, open, signal: stopping.signal, taints: true, onWarning });
      };
      // An answer with no state would tell Terraform that the resource has gone.
      const { problem, ...answer } = await perform().catch((error) => ({ state: request.prior, problem: error }));
      const errors = problem === undefined ? [] : [toDiagnostic("error", problem)];
      return { ...answer, diagnostics: [...[...warnings].map((each) => toDiagnostic("warning", each)), ...errors] };
    };
  return {
    GetProviderSchema: describeSchemas,
    ValidateProviderConfig: () => ({}),
    ConfigureProvider: ({ config }) => {
      connection = createConnection(normalizeBlock(PROVIDER, unpack(config)));
      return {};
    },
    ValidateResourceConfig: about(({ config }, { resource, open }) => {
      resource.validate(open(config) ?? {});
      return {};
    }),
    UpgradeResourceState: about(upgrade),
    MoveResourceState: about(move),
    ReadResource: about(read),
    PlanResourceChange: about(plan),
    ApplyResourceChange: about(apply),
    ImportResourceState: about(({ type, id }, { resource }) => ({
      resources: [{ type, state: pack(normalizeBlock(resource.block, { id })) }],
    })),
    StopProvider: () => {
      stopping.abort(new FairleadError("failed", "The operation was interrupted."));
      return {};
    },
  };
}
