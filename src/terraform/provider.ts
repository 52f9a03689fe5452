import { FairleadError, withTimeout } from "../index.ts";
import { advising } from "../provision/attempt.ts";
import type { Fields, Path } from "../resource/json.ts";
import { applicationResource } from "./application.ts";
import { connectionOf, PROVIDER } from "./connection.ts";
import { snakeCase } from "./fields.ts";
import { type Calls, type Packed, type Request, SEVERITY } from "./plugin/protocol.ts";
import { completed, described } from "./plugin/schema.ts";
import { pack, unpack } from "./plugin/value.ts";
import { type Connection, type Context, type Resource, type Step, timeoutIn } from "./resource.ts";
import { syncResource } from "./sync.ts";

const RESOURCES: ReadonlyMap<string, Resource> = new Map([
  ["argocd_application", applicationResource],
  ["fairlead_application", applicationResource],
  ["fairlead_sync", syncResource],
]);

/** One call about one resource. */
interface Errand extends Context {
  readonly resource: Resource;
  open(packed: Packed): Fields | undefined;
}

/** The fields of a response, and what went wrong although there is one. */
type Answer = Readonly<Record<string, unknown>> & { readonly problem?: string };

function diagnosticOf(severity: keyof typeof SEVERITY, message: unknown): object {
  const [summary, ...rest] = advising(message, (flag) => `${snakeCase(flag)} = true`).split("\n");
  // Terraform wraps a line to the terminal's width unless it is indented, which would break up a chain of causes.
  return { severity: SEVERITY[severity], summary, detail: rest.map((line) => `  ${line}`).join("\n") };
}

function stepsOf(path: Path): object {
  return { steps: path.map((step) => (typeof step === "number" ? { index: step } : { name: step })) };
}

function upgrade({ type, version, raw }: Request, { resource }: Errand): Answer {
  if (version !== resource.version) {
    const advice = version > resource.version ? "Upgrade Fairlead." : "Apply once with terraform-provider-argocd 7.";
    throw new FairleadError("refused", `The state of this ${type} has version ${version}. ${advice}`);
  }
  return { state: pack(completed(resource.block, JSON.parse(raw.json.toString()))) };
}

function move(request: Request, errand: Errand): Answer {
  if (RESOURCES.get(request.from) === errand.resource) return upgrade(request, errand);
  throw new FairleadError("refused", `A ${request.from} cannot be moved to a ${request.type}.`);
}

/** Makes a call, with all that it fetches, renders and waits for, end within a step's timeout. */
function within<T>(state: Fields, step: Step, errand: Errand, work: (errand: Errand) => Promise<T>): Promise<T> {
  const timeout = timeoutIn(state, step) ?? errand.resource.timeout;
  return withTimeout({ timeout, signal: errand.signal }, (signal) => work({ ...errand, signal }));
}

async function read(request: Request, errand: Errand): Promise<Answer> {
  const { resource, connection } = errand;
  const state = errand.open(request.state);
  const fresh =
    state && connection.isKnown
      ? await within(state, "update", errand, (limited) => resource.read(state, limited))
      : state;
  return { state: pack(fresh && completed(resource.block, fresh)) };
}

async function plan(request: Request, errand: Errand): Promise<Answer> {
  const [prior, config] = [errand.open(request.prior), errand.open(request.config)];
  const planned =
    config &&
    (await within(config, prior ? "update" : "create", errand, (limited) =>
      errand.resource.plan(prior, config, limited),
    ));
  return { state: pack(planned?.state), replacing: planned?.replacing?.map(stepsOf) };
}

async function apply(request: Request, errand: Errand): Promise<Answer> {
  const [prior, planned] = [errand.open(request.prior), errand.open(request.planned)];
  if (!planned && prior) await within(prior, "delete", errand, (limited) => errand.resource.delete(prior, limited));
  const applied =
    planned &&
    (await within(planned, prior ? "update" : "create", errand, (limited) =>
      errand.resource.apply(prior, planned, limited),
    ));
  return { state: pack(applied?.state), problem: applied?.problem };
}

function schemas(): object {
  const resources = [...RESOURCES].map(([type, { version, block }]) => [type, { version, block: described(block) }]);
  return {
    provider: { block: described(PROVIDER) },
    resources: Object.fromEntries(resources),
    capabilities: { movesState: true },
  };
}

/** Answers Terraform. Aborting `stopping` ends every wait, and each call then answers with what exists by then. */
export function providerCalls(stopping: AbortController): Calls {
  let connection: Connection = connectionOf(completed(PROVIDER, {}));
  const about =
    (work: (request: Request, errand: Errand) => Answer | Promise<Answer>) =>
    async (request: Request): Promise<object> => {
      const warnings = new Set<string>();
      const perform = async (): Promise<Answer> => {
        const resource = RESOURCES.get(request.type);
        if (!resource) throw new FairleadError("input", `Fairlead has no resource ${request.type}.`);
        const open = (packed: Packed): Fields | undefined =>
          unpack(packed) && completed(resource.block, unpack(packed));
        return work(request, {
          resource,
          connection,
          open,
          signal: stopping.signal,
          onWarning: warnings.add.bind(warnings),
        });
      };
      // An answer with no state would tell Terraform that the resource has gone.
      const { problem, ...answer } = await perform().catch((error) => ({ state: request.prior, problem: error }));
      const errors = problem === undefined ? [] : [diagnosticOf("error", problem)];
      return { ...answer, diagnostics: [...[...warnings].map((each) => diagnosticOf("warning", each)), ...errors] };
    };
  return {
    GetProviderSchema: schemas,
    ValidateProviderConfig: () => ({}),
    ConfigureProvider: ({ config }) => {
      connection = connectionOf(completed(PROVIDER, unpack(config)));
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
      resources: [{ type, state: pack(completed(resource.block, { id })) }],
    })),
    StopProvider: () => {
      stopping.abort(new FairleadError("failed", "The operation was interrupted."));
      return {};
    },
  };
}
